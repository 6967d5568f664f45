"""What users can set, and how it is read."""

from tskstream_worker.settings.policy import Policy
from tskstream_worker.settings.schema import Settings
from tskstream_worker.settings.sources import load_settings

__all__ = ["Policy", "Settings", "load_settings"]
