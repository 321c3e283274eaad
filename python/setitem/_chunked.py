"""What Dask and Zarr arrays have in common: one write, as one write to each chunk that it touches."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _convert, _core
from ._libraries import is_dask, is_xarray
from ._update import Update

Index = tuple[Any, ...]


class Operands(NamedTuple):
    """What broadcasts to the selection. Each is a NumPy array, a Dask array or None, or stands for one."""

    value: Any
    scale: Any
    offset: Any
    mask: Any


class Write(NamedTuple):
    """A write whose dtypes are checked, and whose index holds only Python's own objects and NumPy arrays."""

    items: Index
    operands: Operands
    op: str | None
    padded: bool


def check_dtype(dtype: np.dtype[Any]) -> None:
    _core.copy(np.empty(0, dtype))


def prepare(x: Any, index: Any, value: Any, update: Update, *, is_lazy: bool) -> Write:
    """If `is_lazy`, operands that are Dask arrays stay so. Those in the index decide which chunks are touched."""
    nothing = np.empty(0, x.dtype)

    def held(given: Any, to_numpy: Any, *arguments: Any) -> Any:
        given = given.data if is_xarray(given) else given
        return given if given is None or (is_lazy and is_dask(given)) else to_numpy(given, *arguments)

    if value is None:
        value = np.array(None)
    operands = Operands(
        held(value, _core.numpy_value, nothing, update.is_checked, update.is_scaled),
        held(update.scale, _core.numpy_factor),
        held(update.offset, _core.numpy_factor),
        held(update.mask, _core.numpy_mask),
    )
    # A write of nothing raises what any chunk's would for these dtypes.
    samples = Operands(*(None if it is None else np.zeros([0] * min(it.ndim, 1), it.dtype) for it in operands))
    apply(nothing, (), samples._replace(value=np.empty(0, samples.value.dtype)), update.op)

    if (
        _is_plain(update)
        and math.prod(operands.value.shape) == 1
        and (mask := _lone_mask(x, index, is_lazy)) is not None
    ):
        element = _core.gather(operands.value, (*[0] * operands.value.ndim, ...), dtype=x.dtype)
        return Write((), Operands(element, None, None, mask), None, False)

    items, (value, _, _, mask) = _core.numpy_index(index), operands
    if update.is_checked and x.dtype.kind in "iu" and not (is_dask(value) or is_dask(mask)):
        _convert.check_fits(x.shape, x.dtype, items if update.padded else None, value, mask)
    return Write(items, operands, update.op, update.padded)


def _is_plain(update: Update) -> bool:
    return not (update.is_scaled or update.is_checked)


def _lone_mask(x: Any, index: Any, is_lazy: bool) -> Any:
    """The index as a mask that broadcasts to `x`, if listing its positions would compute it, or take more room."""
    mask = index[0] if isinstance(index, tuple) and len(index) == 1 else index
    mask = mask.data if is_xarray(mask) else mask
    if not (type(mask) is np.ndarray or (is_lazy and is_dask(mask))) or mask.dtype != bool or mask.ndim > x.ndim:
        return None
    if any(ours != its and not math.isnan(ours) for ours, its in zip(x.shape, mask.shape, strict=False)):
        return None
    if not is_dask(mask) and 8 * int(np.count_nonzero(mask)) <= mask.size:
        return None
    return mask[(..., *[None] * (x.ndim - mask.ndim))]


def apply(chunk: NDArray[Any], index: Any, parts: Operands, op: str | None) -> None:
    _core.write(chunk, index, parts.value, op, parts.scale, parts.offset, parts.mask)


class Job(NamedTuple):
    """The write to one chunk."""

    piece: _core.Piece
    #: For each operand, the index of its part.
    parts: Operands
    #: Whether every selected element gets a value that does not depend on its old one.
    overwrites: bool


def without_repeats(operands: Operands) -> Operands:
    return Operands(*(_convert.without_repeats(it) if isinstance(it, np.ndarray) else it for it in operands))


def split(grid: _core.Grid, write: Write) -> Iterator[Job]:
    """The jobs of a write, with parts of its operands `without_repeats`. Every error is raised before the first."""
    operands = without_repeats(write.operands)
    pieces = grid.split(write.items, operands.value.shape, write.padded)
    target = _core.Grid(pieces.target_shape, [1] * len(pieces.target_shape))
    for operand in write.operands:
        # An axis of repeats must have the right extent too.
        target.split((), () if operand is None else operand.shape)
    others = [
        itertools.repeat(())
        if operand is None or operand.ndim == 0
        else (piece.part for piece in grid.split(write.items, operand.shape, write.padded))
        for operand in operands[1:]
    ]
    return _jobs(zip(pieces, *others, strict=False), operands.mask, write.op)


def _jobs(pieces: Iterator[tuple[Any, ...]], mask: Any, op: str | None) -> Iterator[Job]:
    for piece, *others in pieces:
        parts = Operands(piece.part, *others)
        if not isinstance(mask, np.ndarray):
            yield Job(piece, parts, op is None and mask is None)
        elif (part := part_of(mask, parts.mask)).any():
            yield Job(piece, parts, op is None and bool(part.all()))


def shape_of(bounds: Sequence[slice]) -> tuple[int, ...]:
    return tuple(len(range(it.start, it.stop, it.step)) for it in bounds)


def is_basic(index: Index) -> bool:
    """Whether a piece's index selects a view."""
    return not any(item is True or isinstance(item, np.ndarray) for item in index)


def part_of(array: NDArray[Any], index: Index) -> NDArray[Any]:
    """`array[index]` for a piece's index: a view if there is one, and never a scalar."""
    if not is_basic(index):
        return np.asarray(_core.gather(array, index), array.dtype)
    view: NDArray[Any] = array[index if ... in index else (*index, ...)]
    return view
