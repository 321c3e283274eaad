"""`x[index] = value` for NumPy, PyTorch, DLPack, Dask and Zarr arrays: exactly specified, and fast.

setitem.at(x)[:, ::-1] = v
y = setitem.at(x)[ids]
setitem.accumulate(x, np.s_[ids, :], v, "add")
"""

# `_core` calls into these. They are imported now, since a fork during an import leaves the child's copy locked.
from . import _convert, _dispatch, _libraries, _update  # noqa: F401
from ._core import (
    At,
    __version__,
    accumulate,
    assign_scaled,
    assign_where,
    assign_within,
    at,
    copy,
    gather,
    set_max_threads,
)
from ._progress import progress

__all__ = [
    "At",
    "__version__",
    "accumulate",
    "assign_scaled",
    "assign_where",
    "assign_within",
    "at",
    "copy",
    "gather",
    "progress",
    "set_max_threads",
]
