"""One request of the protocol, as NumPy arrays and a Python index."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

ATTRIBUTES = ("starts", "ends", "steps", "axes", "decrease_axes", "none_axes")
FACTORS = ("scale", "offset")
OPTIONS = ("scale", "mask", "reduction")

# NumPy has these only through ml_dtypes, so their bits travel as unsigned integers.
ML_DTYPES = {"bfloat16": "uint16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}

Json = dict[str, Any]
Array = np.ndarray[Any, Any]


class Unsupported(Exception):
    """The library does not do this."""


class Refused(Exception):
    """The library calls the input invalid. Any other exception is a fault of the adapter."""


class Crashed(Exception):
    """The library did what could have ended the process."""


@dataclass(frozen=True)
class Layout:
    """Where a tensor lies in its buffer. Strides and offset count elements."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def read(request: Json, prefix: str = "") -> Layout:
        shape = tuple(map(int, request[prefix + "shape"]))
        dense = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        if 0 in shape:
            return Layout(request[prefix + "dtype"], shape, tuple(dense), 0)
        # The stride of an extent of 1 means nothing, and may not fit the library's integers.
        given = zip(shape, request[prefix + "strides"], dense, strict=True)
        strides = tuple(int(own) if extent > 1 else usual for extent, own, usual in given)
        return Layout(request[prefix + "dtype"], shape, strides, int(request[prefix + "offset"]))

    def over(self, memory: Array, dtype: Any = None) -> Array:
        """A NumPy view of the bytes in `memory`."""
        dtype = dtype or self.dtype
        size = np.dtype(dtype).itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, dtype, memory.data, self.offset * size, strides)


class Case:
    """One request. `memory` holds the bytes of x, and is sent back as the library leaves it."""

    def __init__(self, request: Json) -> None:
        self.request = request
        self.operation: str = request["operation"]
        self.x = Layout.read(request)
        self.memory = np.tile(_bytes(request["memory"]), request.get("repeat", 1))
        self.value_shape = tuple(map(int, request.get("value_shape", ())))
        self.value_in_x: bool = request.get("value_in_x", False)
        self.has_tensor = "value_dtype" in request
        # The operations of format 2 have their one option beside their other fields.
        self.options: Json = request.get("options") or {name: request[name] for name in OPTIONS if name in request}
        self.has_attributes = "axes" in request

    @property
    def value(self) -> Layout:
        return Layout.read(self.request, "value_")

    def value_memory(self) -> Array:
        return self.memory if self.value_in_x else _bytes(self.request["value_memory"])

    def scalars(self) -> list[Any] | None:
        scalars = self.request.get("scalars")
        return None if scalars is None else [_scalar(scalar) for scalar in scalars]

    def scalar(self) -> Any:
        """That of a fill."""
        return _scalar(self.request["scalars"][0])

    def mask(self) -> Array:
        return np.asarray(_item({"mask": self.options["mask"]}))

    def factor(self, name: str) -> float | tuple[Layout, Array] | None:
        """The "scale" or the "offset", if there is one: a number, or a tensor and the bytes that it lies in."""
        given = self.options.get(name)
        if not isinstance(given, dict):
            return None if given is None else float(given)
        return Layout.read(given), self.memory if given["in_x"] else _bytes(given["memory"])

    def tensors(self) -> dict[str, tuple[Layout, Array]]:
        """Those of the value, the scale and the offset that are tensors. One inside x has `memory` itself for its bytes."""
        found = {"value": (self.value, self.value_memory())} if self.has_tensor else {}
        return found | {name: own for name in FACTORS if isinstance(own := self.factor(name), tuple)}

    def working_dtype(self) -> str:
        """That in which a scaled write multiplies and adds."""
        return "float64" if "float64" in (self.x.dtype, self.value.dtype) else "float32"

    def attributes(self) -> list[list[int]]:
        return [list(map(int, self.request[name])) for name in ATTRIBUTES]

    def index(self) -> tuple[Any, ...]:
        """The selection as Python's index. Valid attributes are spelt as one."""
        if self.has_attributes:
            return _as_index(self.x.shape, *self.attributes())
        return tuple(map(_item, self.request["items"]))

    def source(self) -> tuple[Any, ...] | None:
        """The index through which the value is read, if it has one."""
        items = self.request.get("source_items")
        return None if items is None else tuple(map(_item, items))


def _bytes(digits: str) -> Array:
    return np.frombuffer(bytes.fromhex(digits), np.uint8).copy()


def _scalar(scalar: Json) -> Any:
    def from_bits(digits: str) -> Any:
        return struct.unpack("<d", bytes.fromhex(digits))[0]

    ((kind, content),) = scalar.items()
    if kind == "complex":
        return complex(*map(from_bits, content))
    return from_bits(content) if kind == "float" else int(content) if kind == "int" else content


def _item(item: Json | str) -> Any:
    if isinstance(item, str):
        return {"new_axis": None, "ellipsis": ...}[item]
    ((kind, content),) = item.items()
    if kind == "int":
        return int(content)
    if kind == "slice":
        return slice(*(None if part is None else int(part) for part in content))
    entries = np.array(list(map(int, content["entries"])), bool if kind == "mask" else np.int64)
    return entries.reshape(content["shape"])


def _as_index(shape: Sequence[int], *lists: list[int]) -> tuple[Any, ...]:
    starts, ends, steps, axes, decrease_axes, none_axes = lists
    invalid = Unsupported("invalid attribute lists, which no index can spell")
    for named in (axes, decrease_axes):
        if len(set(named) & set(range(len(shape)))) != len(named):
            raise invalid
    if {len(starts), len(ends), len(steps)} != {len(axes)} or 0 in steps:
        raise invalid
    if sorted([0, *none_axes]) != [0, *none_axes]:
        raise invalid
    slices = dict(zip(axes, map(slice, starts, ends, steps), strict=True))
    index: list[Any] = []
    for axis, extent in enumerate(shape):
        index += [None] * none_axes.count(axis)
        item = slices.get(axis, slice(None))
        if axis in decrease_axes and len(range(extent)[item]) != 1:
            raise invalid
        index.append(range(extent)[item][0] if axis in decrease_axes else item)
    # With the ellipsis, integers alone still select a tensor and not an element.
    return (*index, ..., *[None for axis in none_axes if axis >= len(shape)])


def storage(dtype: str) -> str:
    return ML_DTYPES.get(dtype, dtype)


def as_view(index: tuple[Any, ...]) -> tuple[Any, ...]:
    """With the ellipsis, integers alone give a view and not a copy."""
    return index if any(item is ... for item in index) else (*index, ...)


def is_mask(item: Any) -> bool:
    return isinstance(item, np.ndarray) and item.dtype == bool


def item_axes(index: Sequence[Any], rank: int) -> list[int]:
    """The first axis of x that each item stands on."""
    counts = [0 if item is None or item is ... else item.ndim if is_mask(item) else 1 for item in index]
    skipped = max(rank - sum(counts), 0)
    counts = [skipped if item is ... else count for item, count in zip(index, counts, strict=True)]
    return [sum(counts[:k]) for k in range(len(counts))]


def refusal(error: Exception) -> Refused:
    return Refused(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def output(dtype: str, shape: Sequence[int], content: Array) -> Json:
    """A dense tensor as an entry of `outputs`."""
    return {"dtype": dtype, "shape": list(shape), "memory": content.tobytes().hex()}
