"""The models by name. Each is imported on first use, since a worker runs only one."""

from importlib import import_module
from typing import Any

from tskstream.models.base import Model

# A model is one line here: its kind and its class. Its module or folder is named after its kind.
_CLASS_NAMES = {
    "anticipating": "Anticipating",
    "dia-tsk": "DiaTsk",
    "parafis": "ParaFis",
}
KINDS = tuple(_CLASS_NAMES)
DEFAULT_KIND = "anticipating"


def model_type(kind: str) -> type[Model]:
    if kind not in KINDS:
        raise ValueError(f"unknown model {kind!r}: choose from {', '.join(KINDS)}")
    module = import_module(f"tskstream.models.{kind.replace('-', '_')}")
    found: type[Model] = getattr(module, _CLASS_NAMES[kind])
    return found


def new_model(kind: str = DEFAULT_KIND, **options: Any) -> Model:
    chosen = model_type(kind)
    return chosen(chosen.options_type(**options))
