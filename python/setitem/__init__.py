"""`x[index] = value` for NumPy, PyTorch, DLPack, Dask and Zarr arrays: exactly specified, and fast.

setitem.at(x)[:, ::-1] = v
y = setitem.at(x)[ids]
setitem.accumulate(x, np.s_[ids, :], v, "add")
"""

from __future__ import annotations

from typing import Any, Literal, get_args

from . import _dispatch
from ._core import At, __version__, at
from ._update import Update

__all__ = ["At", "__version__", "accumulate", "assign_scaled", "assign_where", "assign_within", "at"]

_Reduction = Literal["add", "multiply", "minimum", "maximum"]
_REDUCTIONS = get_args(_Reduction)


def accumulate(x: Any, index: Any, value: Any, op: _Reduction = "add", *, padded: bool = False) -> None:
    """Sets each element of `x[index]` to `element op value`, in place.

    Repeated positions all apply, in order, as in `np.add.at`. The value is converted to the dtype of `x` first.
    """
    if op not in _REDUCTIONS:
        raise ValueError(f"op must be one of {_REDUCTIONS}, not {op!r}")
    _dispatch.write(x, index, value, Update(op, padded=padded))


def assign_where(x: Any, mask: Any, value: Any) -> None:
    """`x[...] = value` where `mask` is true, as `np.copyto(x, value, where=mask)`. Both broadcast to `x`."""
    _dispatch.write(x, mask, value, Update("where"))


def assign_within(x: Any, index: Any, source: Any) -> None:
    """`x[index] = x[source]`, without the copy that a read would make: how a cache is reordered in place."""
    _dispatch.write_within(x, index, source)


def assign_scaled(x: Any, index: Any, value: Any, scale: float, *, padded: bool = False) -> None:
    """`x[index] = value * scale`, in one pass: how a float8 cache is written.

    It works in float32, unless `x` or the value is float64. Into an integer, the product rounds to the nearest.
    """
    _dispatch.write(x, index, value, Update("scaled", float(scale), padded))
