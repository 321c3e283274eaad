"""Zarr arrays. Each chunk or shard that a call touches is one job, which hands Zarr the least that it can do itself."""

from __future__ import annotations

import asyncio
import concurrent.futures
import math
import queue
import threading
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.core.sync import _get_loop

from . import _chunked, _convert, _core, _progress
from ._chunked import Index, Operands
from ._update import Update

_Job = TypeVar("_Job")

#: Zarr takes about this many times as long for an element that it is given by coordinates as for one in a slice.
_COST_OF_A_POINT = 32
#: A local store takes a small chunk sooner than Zarr sets up a call. So a job may have this many of them, or of bytes.
_GROUP_CHUNKS, _GROUP_BYTES = 16, 1 << 20


def write(x: Any, index: Any, value: Any, update: Update) -> None:
    if x.read_only:
        raise ValueError("assignment destination is read-only")
    if not getattr(getattr(x, "config", None), "read_missing_chunks", True):
        # Zarr's own writes also start a missing chunk from the fill value.
        x = x.with_config({"read_missing_chunks": True})
    # A Zarr or Dask value is loaded here, so it may be any part of `x`.
    write = _chunked.prepare(x, index, value, update, is_lazy=False)
    operands = _chunked.without_repeats(write.operands)
    stored = _Stored(x, _chunked.is_basic(write.items) and write.op is None and operands.mask is None)

    async def write_chunk(job: _chunked.Job) -> None:
        pairs = zip(operands, job.parts, strict=True)
        parts = Operands(*(None if operand is None else _chunked.part_of(operand, part) for operand, part in pairs))
        items, overwrites = job.piece.index, job.overwrites
        if overwrites:
            parts = parts._replace(mask=None)
        elif stored.is_sharded and parts.mask is not None and _is_sparse(parts.mask):
            shape = _chunked.shape_of(job.piece.bounds)
            items = np.nonzero(_convert.broadcast(parts.mask, shape))
            parts, overwrites = Operands(_convert.broadcast(parts.value, shape)[items], None, None, None), True
        region = stored.region(job.piece, items, is_changed=not overwrites)
        if stored.is_sharded and overwrites and _chunked.is_basic(items):
            return await stored.save(region, _spread(parts, region, x.dtype))
        elements = np.empty(region.shape, x.dtype) if overwrites and region.is_covered else await stored.load(region)
        _chunked.apply(elements, region.items, parts, write.op)
        return await stored.save(region, elements)

    jobs, report = _chunked.split(stored.grid, write), _progress.current.get()
    if report is None:
        return _run_all(write_chunk, jobs)
    total = sum(1 for _ in _chunked.split(stored.grid, write))
    report(0, total)
    return _run_all(write_chunk, jobs, lambda done: report(done, total))


def _is_sparse(mask: NDArray[Any]) -> bool:
    return _COST_OF_A_POINT * int(np.count_nonzero(mask)) < mask.size


def _spread(parts: Operands, region: _Region, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What assigning `parts` to all of a region of slices gives, as a view. A shard is too large to fill for nothing."""
    value, scale, offset, _ = parts
    if value.dtype != dtype or scale is not None or offset is not None:
        shape = np.broadcast_shapes(*(part.shape for part in parts if part is not None))
        value = _core.copy(np.broadcast_to(value, shape), dtype, scale=scale, offset=offset)
    target_shape = _chunked.part_of(np.broadcast_to(False, region.shape), region.items).shape
    directions = [item if isinstance(item, slice) else slice(None) for item in region.items if item not in (None, ...)]
    return _chunked.part_of(_convert.broadcast(value, target_shape).reshape(region.shape), tuple(directions))


def read(x: Any, index: Any, padded: bool) -> NDArray[Any]:
    _chunked.check_dtype(x.dtype)
    index = _core.numpy_index(index)
    stored = _Stored(x, _chunked.is_basic(index))
    pieces = stored.grid.split(index, None, padded)
    out = np.zeros(pieces.target_shape, x.dtype)

    async def read_chunk(piece: _core.Piece) -> None:
        region = stored.region(piece, piece.index, is_changed=False)
        _core.at(out)[piece.part] = _chunked.part_of(await stored.load(region), region.items)

    _run_all(read_chunk, pieces)
    return out


class _Region(NamedTuple):
    """Elements of one chunk or shard that Zarr can select, among them all that a piece does."""

    #: For each axis of the whole array, a slice with a positive step. Or the coordinates of points.
    selection: Index
    shape: tuple[int, ...]
    #: The piece's index, into the region.
    items: Index
    #: Whether that selects all of it.
    is_covered: bool


class _Stored:
    """An array, cut where its store is. Two jobs must not write to one shard, which is one object there."""

    def __init__(self, x: Any, is_one_call: bool) -> None:
        """`is_one_call` says that Zarr can do all of a job in one call, however many chunks it has."""
        self.x, self.is_sharded = x, True
        try:
            self.is_sharded = x.shards is not None
            sizes = x.shards or x.chunks
            self.count = math.prod(-(-extent // max(size, 1)) for extent, size in zip(x.shape, sizes, strict=True))
            if (
                is_one_call
                and not self.is_sharded
                and type(x.store) in (zarr.storage.LocalStore, zarr.storage.MemoryStore)
            ):
                sizes = _grouped(sizes, x.shape, x.dtype.itemsize)
        except NotImplementedError:
            # The grid is rectilinear.
            sizes = x.write_chunk_sizes
            self.count = math.prod(map(len, sizes))
        self.grid = _core.Grid(x.shape, sizes)

    def region(self, piece: _core.Piece, items: Index, is_changed: bool) -> _Region:
        """`is_changed` says that it will be loaded and then saved."""
        is_basic = _chunked.is_basic(items)
        if not self.is_sharded and (is_changed or not is_basic):
            # Saving less would make Zarr load the chunk again.
            return _Region(piece.bounds, _chunked.shape_of(piece.bounds), items, piece.covers_chunk)
        box = _box(piece.bounds, items)
        if is_basic:
            return box
        # For points, Zarr also makes a table of all shards.
        count = np.broadcast_to(False, box.shape)[box.items].size
        if _COST_OF_A_POINT * count + self.count < math.prod(box.shape):
            return _points(box)
        return box._replace(is_covered=piece.covers_chunk and items is piece.index)

    async def load(self, region: _Region) -> NDArray[Any]:
        if _chunked.is_basic(region.selection):
            # At rank 0, Zarr gives a scalar.
            return np.asarray(await self.x._async_array.getitem(region.selection), self.x.dtype)
        return np.asarray(await _on_a_thread(self.x.get_coordinate_selection, region.selection))

    async def save(self, region: _Region, elements: NDArray[Any]) -> None:
        if _chunked.is_basic(region.selection):
            await self.x._async_array.setitem(region.selection, elements)
        else:
            await _on_a_thread(self.x.set_coordinate_selection, region.selection, elements)


def _grouped(chunk: tuple[int, ...], shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """The size of a block of whole chunks, which is longest along the last axes."""
    left, block = min(_GROUP_CHUNKS, _GROUP_BYTES // max(itemsize * math.prod(chunk), 1)), list(chunk)
    for axis in reversed(range(len(chunk))):
        count = max(min(left, shape[axis] // max(chunk[axis], 1)), 1)
        block[axis], left = count * chunk[axis], left // count
    return tuple(block)


def _box(bounds: tuple[slice, ...], items: Index) -> _Region:
    """The least slices around the selection of `items`, in a chunk that has these bounds."""
    selection, axes = [], iter(bounds)
    inside: list[Any] = []
    for item in items:
        if item is None or item is ... or item is True:
            inside.append(item)
            continue
        axis = next(axes)
        positions = range(axis.start, axis.stop)
        if isinstance(item, slice):
            inside.append(slice(None, None, 1 if item.step > 0 else -1))
            positions = positions[item][inside[-1]]
        else:
            least, most = (item, item) if isinstance(item, int) else (int(item.min()), int(item.max()))
            inside.append(item - least)
            positions = positions[least : most + 1]
        selection.append(slice(positions[0], positions[-1] + 1, positions.step))
    return _Region(tuple(selection), _chunked.shape_of(selection), tuple(inside), True)


def _points(box: _Region) -> _Region:
    """The selected elements of a box, each once."""
    along = [np.broadcast_to(it, box.shape)[box.items] for it in np.indices(box.shape, sparse=True)]
    numbers, inside = np.unique(np.ravel_multi_index(along, box.shape), return_inverse=True)
    coordinates = zip(box.selection, np.unravel_index(numbers, box.shape), strict=True)
    selection = tuple(axis.start + axis.step * positions for axis, positions in coordinates)
    return _Region(selection, numbers.shape, (inside.reshape(along[0].shape),), True)


async def _on_a_thread(call: Callable[..., Any], *arguments: Any) -> Any:
    """For what Zarr has no coroutine for. It must not take one of the loop's own threads, which Zarr then waits for."""
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return await asyncio.wrap_future(thread.submit(call, *arguments))


def _run_all(
    work: Callable[[_Job], Awaitable[None]], jobs: Iterator[_Job], report: Callable[[int], object] | None = None
) -> None:
    """Runs jobs in Zarr's event loop, as many at once as Zarr would, and takes the next only when one has ended.

    After an error or an interrupt, those that have started finish and no other starts. So nothing outlasts the call.
    """
    stop, ended = threading.Event(), queue.SimpleQueue[bool]()
    errors: list[BaseException] = []

    async def work_through() -> None:
        try:
            while not stop.is_set() and (job := next(jobs, None)) is not None:
                await work(job)
                if report:
                    ended.put(False)
        except BaseException as error:  # noqa: BLE001  (it is raised again on the caller's thread)
            errors.append(error)
            stop.set()

    async def run() -> None:
        before = asyncio.all_tasks()
        # With no limit, memory would grow with the number of chunks.
        await asyncio.gather(*(work_through() for _ in range(zarr.config.get("async.concurrency") or 64)))
        # Zarr raises for one chunk of a group while it still writes the others. The timeout is for tasks that are not ours.
        if errors and (others := asyncio.all_tasks() - before):
            await asyncio.wait(others, timeout=2)

    done, started = 0, []
    try:
        started.append(asyncio.run_coroutine_threadsafe(run(), _get_loop()))
        started[0].add_done_callback(lambda _: ended.put(True))
        while not ended.get() and report:
            report(done := done + 1)
    finally:
        stop.set()
        concurrent.futures.wait(started)
    if errors:
        raise errors[0]
    started[0].result()
