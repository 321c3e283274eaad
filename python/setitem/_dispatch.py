"""The calls that `_core` hands over: those on Dask, Zarr and xarray arrays, and reads that take two steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from . import _convert, _core
from ._libraries import is_dask, is_torch, is_xarray, is_zarr, load
from ._update import Update


def write(x: Any, index: Any, value: Any, update: Update) -> None:
    if is_xarray(x):
        _core.write(_data_to_write(x), index, value, *update)
    else:
        _module_for(x).write(x, index, value, update)


def write_within(x: Any, index: Any, source: Any) -> None:
    if is_xarray(x):
        _core.assign_within(_data_to_write(x), index, source)
    else:
        _module_for(x).write(x, index, _core.gather(x, source), Update())


def read(x: Any, index: Any, out: Any, dtype: Any, update: Update) -> Any:
    _, scale, offset, _, padded = update
    if is_xarray(x):
        return _core.gather(x.data, index, out=out, dtype=dtype, scale=scale, offset=offset, padded=padded)
    if out is None and dtype is None and not update.is_scaled:
        return _scalar_for_integers(_module_for(x).read(x, index, padded), index)
    return read_and_write(x, index, out, dtype, update)


def read_and_write(x: Any, index: Any, out: Any, dtype: Any, update: Update) -> Any:
    """A read in the dtype of `x`, and then a write of that."""
    taken = x if index is ... and isinstance(x, np.ndarray) else _core.gather(x, index, padded=update.padded)
    result = _room_for(taken, out, dtype, update)
    _core.write(result, ..., taken, None, update.scale, update.offset)
    return _scalar_for_integers(result, index) if out is None else out


def copy_numbers(value: Any, dtype: Any, out: Any, scale: Any, offset: Any) -> Any:
    """`copy` of a number or a list, which converts as the value of a write does."""
    result = _room_for(_convert.as_array(value), out, dtype, Update(None, scale, offset))
    _core.write(result, ..., value, None, scale, offset)
    return result


def _room_for(taken: Any, out: Any, dtype: Any, update: Update) -> Any:
    shape = tuple(taken.shape)
    if out is not None:
        own = out if hasattr(out, "dtype") else np.asarray(memoryview(out))
        if tuple(own.shape) != shape:
            raise ValueError(f"out has shape {tuple(own.shape)}, but the result has shape {shape}")
        if dtype is not None and own.dtype != dtype:
            raise TypeError(f"out is {own.dtype}, but dtype is {dtype}")
        return out
    if is_torch(taken):
        return taken.new_empty(shape, dtype=dtype)
    dtype = _result_dtype(taken.dtype, dtype, update)
    return load("_dask").empty_like(taken, dtype) if is_dask(taken) else np.empty(shape, dtype)


def _result_dtype(own: np.dtype[Any], wanted: Any, update: Update) -> np.dtype[Any]:
    if wanted is not None:
        # A conversion gives "U" its length, and "M8" its unit.
        return np.empty(0, own).astype(wanted).dtype if np.dtype(wanted).kind in "SUMm" else np.dtype(wanted)
    if update.is_scaled and _core.knows(native := own.newbyteorder("=")):
        own = _core.copy(np.empty(0, native), scale=1).dtype
    return own


def _scalar_for_integers(result: Any, index: Any) -> Any:
    """As in NumPy, integers alone give a scalar."""
    if type(result) is not np.ndarray or result.ndim > 0:
        return result
    items = index if isinstance(index, tuple) else (index,)
    return result if any(item is ... for item in items) else result[()]


def _module_for(x: Any) -> Any:
    if is_dask(x):
        return load("_dask")
    if is_zarr(x):
        return load("_zarr")
    raise TypeError(f"x must be an array, a buffer or have __dlpack__, not {type(x).__name__}")


def _data_to_write(x: Any) -> Any:
    """The array inside a `DataArray`. One that is read from a file on demand is loaded, as by its own assignment."""
    variable = getattr(x, "variable", x)
    if type(variable).__name__ == "IndexVariable":
        raise TypeError("the values of an xarray index cannot be changed; use assign_coords")
    return (variable if variable.chunks is not None else variable.load()).data
