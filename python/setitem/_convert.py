"""The operands that `_core` does not take as they are. NumPy converts them, with its own errors."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._libraries import is_dask, is_masked, is_torch

Array = NDArray[Any]

_NUMBERS = {bool, int, float, complex, *np.sctypeDict.values()}


def check_subclass(x: Array, is_written: bool) -> None:
    if is_written and type(x).__setitem__ is not np.ndarray.__setitem__:
        raise TypeError(f"a {type(x).__name__} has an assignment of its own; np.asarray(x) gives its bare elements")
    if is_masked(x):
        raise TypeError("a read would lose the mask of a MaskedArray; np.asarray(x) gives its bare elements")


def value(given: Any, dtype_name: str, x: Any, is_checked: bool) -> Array:
    """A value for `x`, in a dtype that the crate has. An array keeps its own if it can, so that the crate converts it."""
    dtype = np.dtype(dtype_name)
    given = _loaded(given, takes_bytes=dtype == np.uint8 or not isinstance(x, np.ndarray))
    if is_checked and dtype.kind in "iu":
        return _integers(given, dtype)
    if isinstance(given, np.ndarray) or (isinstance(given, np.generic) and dtype.kind not in "iu"):
        array = _plain(np.asarray(given))
        if _core.knows(array.dtype):
            return array
    return converted(given, dtype)


def opaque_value(given: Any, dtype: np.dtype[Any], x: Any, is_checked: bool) -> Array:
    """A value in the dtype of `x`, which only NumPy converts to."""
    is_buffer = not isinstance(x, np.ndarray)
    given = _loaded(given, takes_bytes=is_buffer)
    if is_buffer and dtype.kind in "SU":
        given = _characters(given, dtype)
    elif is_checked and dtype.kind in "iu":
        given = _integers(given, dtype)
        check_fits((), dtype, None, given, None)
    return converted(given, dtype)


def _characters(given: Any, dtype: np.dtype[Any]) -> Array:
    """For a buffer of characters. NumPy would store the first character of the value's text in each."""
    array = np.asarray(list(given) if isinstance(given, str) else given)
    if dtype == "S1" and array.dtype.kind in "iu":
        check_fits((), np.uint8, None, array, None)
        return converted(array, np.uint8).view(dtype)
    if array.size and (array.dtype.kind != dtype.kind or array.itemsize > dtype.itemsize):
        raise TypeError(f"a buffer of {dtype} characters cannot hold a value of {array.dtype}")
    return array


def _integers(given: Any, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(given)
    if array.dtype.kind in "biu":
        return _plain(array)
    if isinstance(given, np.ndarray) and array.dtype != object:
        raise TypeError(f"x is {dtype}, so the value must be an integer too, not {array.dtype}")
    # They may be Python integers for which NumPy has no one dtype.
    entries = without_repeats(np.asarray(given, object))
    integers = np.fromiter(map(operator.index, entries.flat), dtype, entries.size)
    return np.broadcast_to(integers.reshape(entries.shape), array.shape)


def factor(given: Any) -> Array:
    """A scale or an offset. An array keeps its dtype, which the crate checks."""
    given = _loaded(given)
    array = _plain(np.asarray(given))
    # NumPy would parse text, and take None for NaN.
    if array.dtype.kind in "SUMm" or (array.dtype == object and not all(hasattr(it, "__float__") for it in array.flat)):
        raise TypeError(f"a scale or an offset must be real numbers, not {array.dtype}")
    is_kept = _core.knows(array.dtype) and (isinstance(given, np.ndarray) or array.dtype.kind == "c")
    return array if is_kept else converted(array, np.float64)


def mask(given: Any) -> Array:
    array = np.asarray(_loaded(given))
    if array.dtype != bool:
        raise TypeError(f"a mask holds bools, not {array.dtype}")
    return array


def index_array(item: Any) -> Array:
    array = np.asarray(_loaded(item))
    if array.size == 0 and not isinstance(item, np.ndarray) and array.dtype.kind == "f":
        return array.astype(np.intp)
    if array.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices, `...`, None, and integer or boolean arrays are valid indices, "
            f"not {type(item).__name__} of {array.dtype}"
        )
    return _plain(array)


def as_array(given: Any) -> Array:
    return np.asarray(_loaded(given))


def _loaded(given: Any, takes_bytes: bool = False) -> Any:
    """A NumPy array if `given` is any kind of array, and otherwise itself. It raises where NumPy would lose a meaning."""
    if isinstance(given, bytes) and takes_bytes:
        return np.frombuffer(given, np.uint8)
    if isinstance(given, np.generic | bytes):
        return given
    if is_dask(given):
        given = given.compute()
    _check_entries(given)
    if hasattr(given, "__array__"):
        _check_entries(given := np.asanyarray(given))
        return np.asarray(given)
    try:
        array = np.asarray(memoryview(given))
    except TypeError:
        return given
    return array.view(np.uint8) if takes_bytes and array.dtype == "S1" else array


def _check_entries(given: Any) -> None:
    pending, seen = [given], set()
    while pending:
        entry = pending.pop()
        if isinstance(entry, Sequence) and not isinstance(entry, str | bytes | bytearray | memoryview | range):
            if id(entry) not in seen and not _NUMBERS.issuperset(map(type, entry)):
                seen.add(id(entry))
                pending.extend(entry)
        elif is_masked(entry) and entry.mask.any():
            raise ValueError("an operand has masked elements, which have no value; fill them with its filled() method")
        elif is_torch(entry):
            # A read of nothing makes every check of a tensor.
            _core.gather(entry, False)


def _plain(array: Array) -> Array:
    """The same values in this machine's byte order, at whole strides."""
    return array if array.dtype.isnative and _has_whole_strides(array) else converted(array, _native(array.dtype))


def _native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def _has_whole_strides(array: Array) -> bool:
    axes = zip(array.shape, array.strides, strict=True)
    return array.flags.forc or all(extent <= 1 or stride % array.itemsize == 0 for extent, stride in axes)


def converted(given: Any, dtype: DTypeLike) -> Array:
    """What NumPy's assignment would store, at whole strides. What is broadcast stays so."""
    if isinstance(given, np.generic):
        # An assignment checks the range of a NumPy scalar, and `asarray` does not.
        element = np.empty((), dtype)
        element[()] = given
        return element
    if not isinstance(given, np.ndarray):
        return np.asarray(given, dtype)
    if given.dtype == dtype and _has_whole_strides(given):
        return given
    return np.broadcast_to(without_repeats(given).astype(dtype), given.shape)


def without_repeats(array: Array) -> Array:
    """A view with one position left of each axis that is broadcast."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


def broadcast(array: Array, shape: Sequence[int]) -> Array:
    """`np.broadcast_to`, which also drops surplus leading extents of 1."""
    surplus = (1,) * (array.ndim - len(shape))
    return np.broadcast_to(array, (*surplus, *shape)).reshape(shape)


def check_fits(shape: Sequence[int], dtype: DTypeLike, padded_index: Any, value: Array, mask: Array | None) -> None:
    """Raises if an integer of `value` is out of range for `x`, unless the mask or the padding of an index skips it."""
    limits = np.iinfo(_native(np.dtype(dtype)))

    def misfits(array: Array, used: Any) -> list[int]:
        extremes = int(array.min(where=used, initial=0)), int(array.max(where=used, initial=0))
        return [extreme for extreme in extremes if not limits.min <= extreme <= limits.max]

    found = misfits(without_repeats(value), True)
    if found and mask is not None:
        found = misfits(broadcast(value, shape), broadcast(mask, shape))
    elif found and padded_index is not None:
        kept = _core.gather(np.broadcast_to(True, shape), padded_index, padded=True)
        found = misfits(broadcast(value, kept.shape), kept)
    if found:
        raise OverflowError(f"integer {found[0]} out of bounds for {limits.dtype}")


def warn_of_complex() -> None:
    message = "Casting complex values to real discards the imaginary part"
    warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
