"""The ways to do a job with setitem, NumPy and PyTorch. A read returns a new array."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

import setitem

from .jobs import REDUCTIONS, Array, Job

Call = Callable[[], Any]


def ours(job: Job) -> Call:
    x, index, value = job.x, job.index, job.value
    if value is None:
        return partial(setitem.gather, x, index, dtype=job.dtype, scale=job.scale, offset=job.offset)
    if job.operation in REDUCTIONS:
        return partial(
            setitem.accumulate, x, index, value, getattr(np, job.operation), scale=job.scale, offset=job.offset
        )
    if job.where is not None:
        return partial(setitem.assign_where, x, job.where, value)
    if job.scale is not None:
        return partial(setitem.assign_scaled, x, index, value, job.scale, job.offset)
    return partial(setitem.at(x).__setitem__, index, value)


def working_type(job: Job) -> str:
    return "float64" if np.dtype("f8") in (job.dtype, (job.x if job.value is None else job.value).dtype) else "float32"


def in_numpy(job: Job) -> Iterator[Call]:
    x, index, value, axis, working = job.x, job.index, job.value, len(job.index) - 1, working_type(job)

    def scaled(source: Array) -> Array:
        if job.scale is None:
            return source
        source = np.asarray(np.multiply(source, job.scale, dtype=working))
        if job.offset is not None:
            source += job.offset
        if job.dtype.kind in "iu":
            np.rint(source, out=source).clip(np.iinfo(job.dtype).min, np.iinfo(job.dtype).max, out=source)
        return source

    def converted(source: Array) -> Array:
        return scaled(source).astype(job.dtype, copy=False)

    if value is None:
        yield lambda: converted(x[index])
        if job.form in ("rows", "columns"):
            yield lambda: converted(x.take(index[-1], axis))
        elif job.form == "mask" and index[0].ndim == 1:
            yield lambda: converted(x.compress(index[0], 0))
    elif job.where is not None:
        yield partial(np.copyto, x, value, "unsafe", job.where)
    elif job.operation == "assign":
        yield lambda: x.__setitem__(index, scaled(value))
    else:
        function = getattr(np, job.operation)
        if job.form == "slices":
            yield lambda: function(x, converted(value), out=x)
        elif job.form == "mask":
            yield lambda: x.__setitem__(index, function(x[index], converted(value)))
        else:
            yield lambda: function.at(x, index, converted(value))


def tensor(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    return torch.from_numpy(array.view(f"u{array.itemsize}") if array.itemsize <= 2 else array).view(
        getattr(torch, array.dtype.name)
    )


def in_torch(job: Job) -> Iterator[Call]:
    """A call raises where PyTorch lacks the dtype, or the stride."""
    x, value, scale, offset, where = map(tensor, [job.x, job.value, job.scale, job.offset, job.where])
    # It takes positions of other types only as masks, or not at all.
    arrays = [
        item.astype("i8")
        if isinstance(item, np.ndarray) and item.dtype.name not in ("bool", "int32", "int64")
        else item
        for item in job.index
    ]
    index, axis, dtype, working = (
        tuple(map(tensor, arrays)),
        len(arrays) - 1,
        getattr(torch, job.dtype.name),
        getattr(torch, working_type(job)),
    )
    is_list = job.form in ("rows", "columns")

    def converted(source: Any) -> Any:
        if scale is not None:
            source = source.to(working) * scale if offset is None else torch.addcmul(offset, source.to(working), scale)
            if job.dtype.kind in "iu":
                source.round_().clamp_(np.iinfo(job.dtype).min, np.iinfo(job.dtype).max)
        return source.to(dtype)

    def whole() -> Any:
        return converted(value).expand(job.shape)

    if value is None:
        yield lambda: converted(x[index])
        if is_list or job.form == "along":
            yield lambda: converted((x.index_select if is_list else x.gather)(axis, index[-1]))
    elif where is not None:
        yield lambda: torch.where(where, converted(value), x, out=x)
        if value.ndim == 0:
            yield lambda: x.masked_fill_(where, value)
    elif job.operation == "assign":
        yield lambda: x.__setitem__(index, converted(value))
        if is_list or job.form == "along":
            yield lambda: (x.index_copy_ if is_list else x.scatter_)(axis, index[-1], whole())
    else:
        function, name = {
            "add": (torch.add, "sum"),
            "multiply": (torch.mul, "prod"),
            "minimum": (torch.minimum, "amin"),
            "maximum": (torch.maximum, "amax"),
        }[job.operation]
        if job.form == "slices":
            yield lambda: function(x, converted(value), out=x)
        elif job.form == "mask":
            yield lambda: x.__setitem__(index, function(x[index], converted(value)))
        elif job.form == "along":
            yield lambda: x.scatter_reduce_(axis, index[-1], whole(), name)
        elif is_list:
            yield (
                lambda: (
                    x.index_add_(axis, index[-1], whole())
                    if name == "sum"
                    else x.index_reduce_(axis, index[-1], whole(), name)
                )
            )
        elif name == "sum":
            yield lambda: x.index_put_(index, whole(), accumulate=True)
