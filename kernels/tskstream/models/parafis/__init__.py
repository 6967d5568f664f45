"""ParaFIS: first-order rules, each shadowed by two sub-rules that forget and may replace it."""

from tskstream.models.parafis.model import ParaFis
from tskstream.models.parafis.options import ParaFisOptions

__all__ = ["ParaFis", "ParaFisOptions"]
