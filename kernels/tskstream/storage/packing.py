"""Nested state as safetensors bytes: arrays become tensors, and the rest JSON metadata."""

from typing import Any

import numpy as np
import orjson
import safetensors.numpy

from tskstream.numerics.arrays import State

# An array's place in the JSON is held by [_TENSOR, name]. No other list may start with it.
_TENSOR = {"tensor": None}
_LARGEST_IN_HEADER = 1 << 20  # safetensors limits its header, so more JSON goes in a tensor


def pack(state: State, **metadata: str) -> bytes:
    tensors: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError
        name = str(len(tensors))
        tensors[name] = np.ascontiguousarray(value)
        return [_TENSOR, name]

    layout = orjson.dumps(state, default=set_aside)
    if len(layout) > _LARGEST_IN_HEADER:
        tensors["state"] = np.frombuffer(layout, np.uint8)
    else:
        metadata["state"] = layout.decode()
    return safetensors.numpy.save(tensors, metadata)


def read_header(packed: bytes) -> dict[str, str]:
    header = orjson.loads(packed[8 : 8 + int.from_bytes(packed[:8], "little")])
    metadata: dict[str, str] = header["__metadata__"]
    return metadata


def unpack(packed: bytes) -> State:
    tensors = safetensors.numpy.load(packed)

    def put_back(node: Any) -> Any:
        if isinstance(node, dict):
            return {name: put_back(child) for name, child in node.items()}
        if isinstance(node, list) and node:
            return tensors[node[1]] if node[0] == _TENSOR else list(map(put_back, node))
        return node

    layout = tensors["state"].data if "state" in tensors else read_header(packed)["state"]
    state: State = put_back(orjson.loads(layout))
    return state
