"""Classifiers, their models and their encoders.

A model's migration takes and returns its classifier's whole state, options included. The layouts
here are those of past versions, so they are spelt out and never imported.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tskstream.numerics.arrays import Floats, Ints, State

Step = Callable[[State], State]


def _of_model(step: Step) -> Step:
    """For a step that changes only the model's own state, which is None before the first label."""
    return lambda state: state | {"model": state["model"] and step(state["model"])}


def _encoder_2(state: State) -> State:
    """Names the columns of its tables, and drops the limits, which come from its options."""
    seen, window, array_length = state["tally"][:3].tolist()
    return {
        "names": state["names"],
        "features": {
            "fields": "hash type number_column first_category",
            "values": state["features"],
        },
        "columns": {"fields": "hash next_category sightings", "values": state["columns"]},
        "candidates": {"fields": "key sightings", "values": state["candidates"]},
        "seen": seen,
        "window": window,
        "array_length": array_length,
    }


def _anticipating_2(model: State) -> State:
    """Version 1 kept its points in tiles of 32, and padded its regressors to whole tiles."""

    def untiled(array: NDArray[Any]) -> NDArray[Any]:
        return array.reshape(*array.shape[:-2], array.shape[-2] * 32)

    def numbers(part: str, *names: str) -> State:
        return {name: model[part][name].item() for name in names}

    space, recent, conclusions = model["space"], model["recent"], model["conclusions"]
    n = conclusions["prior"].shape[1]
    kept = min(n + 1, conclusions["A"].shape[2])
    return model | {
        "space": {
            "points": untiled(space["points"].swapaxes(0, 1)),
            **{name: untiled(space[name]) for name in ("padding", "norms", "labels", "masses")},
            **{name: space[name] for name in ("weights", "log_weights", "steps")},
        },
        "recent": numbers("recent", "seen")
        | {name: untiled(recent[name]) for name in ("targets", "errors")},
        "rules": model["rules"] | numbers("rules", "born", "credit"),
        "memory": {
            "first_place": 32 * model["memory"]["first_tile"].item(),
            **numbers("memory", "cursor", "credit"),
            "held": model["memory"]["held"],
        },
        "conclusions": conclusions
        | {
            "P": [conclusions["P"][:, at : at + 192, : kept - at] for at in range(0, n, 192)],
            "A": conclusions["A"][:, :, :kept],
            "G": conclusions["G"][:, :n],
        },
    }


def _dia_tsk_2(model: State) -> State:
    """Names the rows of the scaling. Version 1 did not note the weight that it once held."""
    names = ("low", "inverse_range", "mean")
    return model | {"scaling": dict(zip(names, model["scaling"], strict=True)), "peak_weight": 0.0}


def _parafis_2(model: State) -> State:
    """Version 1 padded its regressors to eights, and kept matrices as their lower 8 × 8 tiles."""

    def entries(tiles: Floats, rows: Ints, columns: Ints) -> Floats:
        tile = rows // 8 * (rows // 8 + 1) // 2 + columns // 8
        return tiles.take(64 * tile + 8 * (rows % 8) + columns % 8, -1)

    rules, (origins, gains) = model["rules"], model["frame"]
    used = 1 + len(origins)
    triangle, spares = np.tril_indices(used), np.arange(used, rules["centres"].shape[2])
    sharpness, lead = model["gauges"].tolist()
    return {
        **{name: model[name] for name in ("indicators", "held", "seen", "next_id")},
        "origins": origins,
        "gains": gains,
        "sharpness": sharpness,
        "lead": lead,
        "recent": {"raw": model["recent"]["raw"], "scaled": model["recent"]["scaled"][:, :used]},
        "rules": rules
        | {
            "centres": rules["centres"][..., :used],
            "conclusions": rules["conclusions"][..., :used],
            "precisions": entries(rules["precisions"], *triangle),
            "spare_precisions": entries(rules["precisions"], spares, spares),
            "correlations": entries(rules["correlations"], *triangle),
        },
    }


STEPS: dict[str, tuple[Step, ...]] = {
    "classifier": (),
    "encoder": (_encoder_2,),
    "anticipating": (_of_model(_anticipating_2),),
    "dia-tsk": (_of_model(_dia_tsk_2),),
    "parafis": (_of_model(_parafis_2),),
}
