"""NumPy's `__setitem__` as a subject. With ml_dtypes installed it also takes bfloat16."""

from __future__ import annotations

import importlib.util
from typing import Any

import numpy as np
from adapter import Array, Case, Json, KnownDifference, is_mask, item_axes, refusal, serve

DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
FEATURES = "attributes index arrays strides negative_strides aliasing casts errors large"


def check_index_quirks(index: tuple[Any, ...], shape: tuple[int, ...]) -> None:
    """For an index that NumPy has accepted."""
    for item, axis in zip(index, item_axes(index, len(shape)), strict=True):
        if is_mask(item):
            if item.size == 0 and item.shape != shape[axis : axis + item.ndim]:
                raise KnownDifference("an empty mask need not have the shape of its axes")
        elif isinstance(item, np.ndarray) and ((item < -shape[axis]) | (item >= shape[axis])).any():
            raise KnownDifference("positions are not checked where no element is selected")


def check_value_quirks(x: Array, index: tuple[Any, ...], value: Array, accepted: bool) -> None:
    has_arrays = any(isinstance(item, np.ndarray) for item in index)
    if accepted:
        if has_arrays and value.size == 0 and any(extent != 1 for extent in value.shape[: -x[index].ndim or None]):
            raise KnownDifference("an empty value may have surplus leading extents other than 1")
    elif len(index) == x.ndim and value.ndim > 0 and value.size == 1 and all(map(is_integer, index)):
        raise KnownDifference("an element takes no value of rank 1 or more")
    elif len(index) == 1 and is_mask(index[0]) and index[0].ndim == x.ndim and value.ndim > 1:
        raise KnownDifference("a mask over all of x takes no value of rank 2 or more")


def is_integer(item: Any) -> bool:
    return isinstance(item, int) or (isinstance(item, np.ndarray) and item.ndim == 0 and not is_mask(item))


def run(case: Case) -> list[Json]:
    x = case.x.over(case.memory, case.x.dtype)
    value = case.value.over(case.value_memory(), case.value.dtype)
    index, source = case.index(), case.source()
    try:
        # With the ellipsis, integers alone give a view and not a copy.
        value = value if source is None else value[source if any(item is ... for item in source) else (*source, ...)]
    except (IndexError, ValueError, OverflowError) as error:
        raise refusal(error) from error
    check_index_quirks(source or (), case.value.shape)
    try:
        x[index] = value
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        check_value_quirks(x, index, value, accepted=False)
        raise refusal(error) from error
    check_index_quirks(index, x.shape)
    check_value_quirks(x, index, value, accepted=True)
    return []


if importlib.util.find_spec("ml_dtypes"):
    importlib.import_module("ml_dtypes")
    DTYPES += " bfloat16"
serve(f"numpy {np.__version__}", DTYPES, 32, FEATURES, run, may_fork=True)
