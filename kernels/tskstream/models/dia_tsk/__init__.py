"""DIA-TSK: fixed Gaussian rules whose conclusions are always the exact ridge solution."""

from tskstream.models.dia_tsk.model import DiaTsk, DiaTskOptions

__all__ = ["DiaTsk", "DiaTskOptions"]
