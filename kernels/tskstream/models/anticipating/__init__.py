"""The default model: a fixed budget of moving rules, with conclusions that forget."""

from tskstream.models.anticipating.model import Anticipating, AnticipatingOptions

__all__ = ["Anticipating", "AnticipatingOptions"]
