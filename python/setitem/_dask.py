"""Dask arrays. A write adds a layer to the graph of `x`, with a task for each touched chunk."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import Alias, DataNode, List, Task, TaskRef
from dask.tokenize import tokenize
from numpy.typing import NDArray

from . import _chunked, _convert, _core
from ._chunked import Index, Operands
from ._libraries import is_dask
from ._update import Update

Tasks = dict[Any, Any]


def write(x: Any, index: Any, value: Any, update: Update) -> None:
    _check_chunks(x)
    write = _chunked.prepare(x, index, value, update, is_lazy=True)
    if _has_unknown_sizes(x):
        return _write_by_blocks(x, write)
    if any(is_dask(item) for item in (index if isinstance(index, tuple) else (index,))):
        # The index has been computed, and `x[mask] = f(x[mask])` needs the same for its value.
        write = write._replace(operands=Operands(*map(_with_known_sizes, write.operands)))
    for operand in filter(is_dask, write.operands):
        _grid_of(operand)
    jobs = _chunked.split(_grid_of(x), write)
    if (first := next(jobs, None)) is None:
        return None

    operands = [_own(operand) for operand in _chunked.without_repeats(write.operands)]
    name = f"setitem-{_token(x, *write.items, *operands, write.op, write.padded)}"
    builder = _Builder(name)
    for piece, parts, overwrites in itertools.chain([first], jobs):
        old = None if overwrites and piece.covers_chunk else TaskRef((x.name, *piece.chunk))
        taken = List(*map(builder.part, operands, parts))
        shape, items = _chunked.shape_of(piece.bounds), builder.shared(piece.index)
        builder.add(piece.chunk, _written, old, shape, x.dtype, items, taken, write.op)
    layer = _Overlay(name, x.name, x.numblocks, builder.tasks)
    aliased = [x.name] if len(builder.tasks) < x.npartitions else []
    return _replace(x, builder.graph(layer, [x, *filter(is_dask, operands)], aliased), name)


def _write_by_blocks(x: Any, write: _chunked.Write) -> None:
    """One value under a Dask mask of the same chunks is the only write that needs no positions."""
    value, _, _, mask = write.operands
    if not (is_dask(mask) and mask.numblocks == x.numblocks and value.ndim == 0):
        raise ValueError(_UNKNOWN_SIZES)
    written = da.map_blocks(_filled, x, mask, _in_graph(value), x.dtype, meta=x._meta)
    _replace(x, written.dask, written.name)


def _replace(x: Any, graph: HighLevelGraph, name: str) -> None:
    # Dask's own assignment also changes the array in this way.
    x.dask, x._name = graph, name


def read(x: Any, index: Any, padded: bool) -> Any:
    _chunked.check_dtype(x.dtype)
    grid, index = _grid_of(x), _core.numpy_index(index)
    split = grid.split(index, None, padded)
    shape, pieces = split.target_shape, list(split)
    if not pieces:
        return da.zeros(shape, dtype=x.dtype, chunks=-1 if 0 in shape else "auto")
    chunks = [_sizes([piece.part[axis] for piece in pieces], extent) for axis, extent in enumerate(shape)]
    chunks = da.core.normalize_chunks(tuple(chunks), shape, dtype=x.dtype)

    name = f"getitem-{_token(x, *index, padded)}"
    builder, out, blocks = _Builder(name), _core.Grid(shape, chunks), defaultdict(list)
    for piece in pieces:
        taken = builder.taken(TaskRef((x.name, *piece.chunk)), piece.index)
        # `out[piece.part] = taken` is itself a write to an array in chunks.
        for share in out.split(piece.part):
            blocks[share.chunk].append(List(builder.shared(share.index), builder.taken(taken, share.part)))
    for whole in out.split(()):
        assembled = _chunked.shape_of(whole.bounds), x.dtype, List(*blocks[whole.chunk])
        builder.add(whole.chunk, _assembled, *assembled)
    return da.Array(builder.graph(builder.tasks, [x]), name, chunks, meta=np.empty((0,) * len(shape), x.dtype))


def _sizes(items: list[Any], extent: int) -> tuple[int, ...] | str:
    """The chunks of one axis of a read, from what each piece has there. A slice keeps the cuts of `x`."""
    if not isinstance(items[0], slice):
        return "auto"
    starts = sorted({item.start for item in items})
    return tuple(end - start for start, end in itertools.pairwise([*starts, extent]))


def empty_like(array: Any, dtype: np.dtype[Any]) -> Any:
    return da.zeros(array.shape, dtype=dtype, chunks=array.chunks)


_UNKNOWN_SIZES = "a Dask array has chunks of unknown size; call compute_chunk_sizes() on it first"


def _has_unknown_sizes(array: Any) -> bool:
    return any(math.isnan(extent) for extent in array.shape)


def _with_known_sizes(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if is_dask(array) and _has_unknown_sizes(array) else array


def _grid_of(array: Any) -> _core.Grid:
    _check_chunks(array)
    if _has_unknown_sizes(array):
        raise ValueError(_UNKNOWN_SIZES)
    return _core.Grid(array.shape, array.chunks)


def _check_chunks(array: Any) -> None:
    if hasattr(array, "expr"):
        raise TypeError("Dask's array-expression back end is not supported; turn its setting array.query-planning off")
    _bare(array._meta)


def _token(*arguments: Any) -> str:
    """Dask's own token of a NumPy array is the same for its transpose, and for scalars whose bits differ."""

    def spelled_out(array: NDArray[Any]) -> Any:
        distinct = np.ascontiguousarray(_convert.without_repeats(array))
        return repr(array.dtype), array.shape, distinct.shape, distinct.reshape(-1).view(np.uint8)

    return str(tokenize(*(spelled_out(it) if isinstance(it, np.ndarray) else it for it in arguments)))


def _own(operand: Any) -> Any:
    """A NumPy array may change before the graph is computed, so that gets a copy. One number goes in each task."""
    if isinstance(operand, np.ndarray):
        return _in_graph(operand) if operand.ndim else operand.copy()
    return operand


def _in_graph(array: Any) -> Any:
    """A Dask array, which holds a copy if it is made from a NumPy array."""
    if is_dask(array):
        return array
    chunks = da.core.normalize_chunks("auto", array.shape, dtype=array.dtype)
    pieces = _core.Grid(array.shape, chunks).split(())
    blocks = {piece.chunk: _core.copy(array[(*piece.bounds, ...)]) for piece in pieces}
    name = f"array-{_token(chunks, *blocks.values())}"
    graph = {(name, *chunk): DataNode((name, *chunk), block) for chunk, block in blocks.items()}
    return da.Array(graph, name, chunks, meta=np.empty((0,) * array.ndim, array.dtype))


class _Builder:
    """A task for each chunk of an array, and those that take parts of other arrays for them. What they share is there once."""

    def __init__(self, name: str) -> None:
        self.name, self.tasks, self._takes = name, Tasks(), Tasks()
        self._grids: dict[str, _core.Grid] = {}
        self._parts: dict[Any, Any] = {}
        self._positions: dict[Any, NDArray[Any]] = {}

    def add(self, chunk: tuple[int, ...], function: Any, *arguments: Any) -> None:
        key = (self.name, *chunk)
        self.tasks[key] = Task(key, function, *arguments)

    def taken(self, block: TaskRef, index: Index) -> TaskRef:
        """In a task of its own, so that only the part travels between workers."""
        key = (f"take-{self.name}", len(self._takes))
        self._takes[key] = Task(key, _taken, block, self.shared(index))
        return TaskRef(key)

    def graph(self, layer: Any, arrays: Sequence[Any], also_needed: Sequence[str] = ()) -> HighLevelGraph:
        """With `layer` for the tasks. Dask wants exactly the dependencies that the tasks have."""

        def needed_by(tasks: Tasks) -> set[str]:
            return {key[0] for task in tasks.values() for key in task.dependencies}

        layers, needs = {self.name: layer}, {self.name: needed_by(self.tasks) | set(also_needed)}
        if self._takes:
            takes = f"take-{self.name}"
            layers[takes], needs[takes] = self._takes, needed_by(self._takes) - {takes}
        below = [array.dask for array in arrays if any(array.name in names for names in needs.values())]
        return HighLevelGraph.merge(*below, HighLevelGraph(layers, needs))

    def shared(self, index: Index) -> Index:
        """The same index. All chunks in a row have the same positions, and share one array of them."""

        def positions(array: NDArray[Any]) -> NDArray[Any]:
            entries = array.tobytes()
            return self._positions.setdefault((array.shape, entries), np.ndarray(array.shape, array.dtype, entries))

        return tuple(positions(item) if isinstance(item, np.ndarray) else item for item in index)

    def part(self, array: Any, index: Index) -> Any:
        """`array[index]`, as the argument of a task."""
        if not is_dask(array):
            return array
        key = array.name, *((it.shape, it.tobytes()) if isinstance(it, np.ndarray) else repr(it) for it in index)
        if key not in self._parts:
            if array.name not in self._grids:
                self._grids[array.name] = _grid_of(array)
            sources, blocks = self._grids[array.name].split(index), []
            for source in sources:
                block = TaskRef((array.name, *source.chunk))
                is_whole = source.covers_chunk and _chunked.is_basic(source.index)
                blocks.append(List(self.shared(source.part), block if is_whole else self.taken(block, source.index)))
            self._parts[key] = Task(None, _assembled, sources.target_shape, array.dtype, List(*blocks))
        return self._parts[key]


class _Overlay(Layer):  # type: ignore[misc, unused-ignore]
    """`tasks`, and for every other chunk an alias of the one below. Aliases are made only when they are asked for."""

    has_legacy_tasks = False

    def __init__(self, name: str, below: str, numblocks: tuple[int, ...], tasks: Tasks) -> None:
        super().__init__()
        self.name, self.below, self.numblocks, self.tasks = name, below, numblocks, tasks

    def __contains__(self, key: Any) -> bool:
        if not (isinstance(key, tuple) and len(key) == 1 + len(self.numblocks) and key[0] == self.name):
            return False
        return all(0 <= number < count for number, count in zip(key[1:], self.numblocks, strict=True))

    def __getitem__(self, key: Any) -> Any:
        if key not in self.tasks and key in self:
            return Alias(key, (self.below, *key[1:]))
        return self.tasks[key]

    def __iter__(self) -> Iterator[Any]:
        return itertools.product([self.name], *map(range, self.numblocks))

    def __len__(self) -> int:
        return math.prod(self.numblocks)

    def is_materialized(self) -> bool:
        return False

    def get_output_keys(self) -> Any:
        return self.keys()

    def cull(self, keys: set[Any], all_hlg_keys: Collection[Any]) -> tuple[Any, dict[Any, set[Any]]]:
        kept = {key: self[key] for key in keys if key in self}
        dependencies = {key: set(task.dependencies) for key, task in kept.items()}
        return MaterializedLayer(kept, annotations=self.annotations), dependencies


# What the workers run. None of it changes its inputs, which other tasks may share.


def _bare(block: Any) -> NDArray[Any]:
    """A Dask array does not always know what its chunks are, so each task checks its own."""
    if np.isscalar(block) or getattr(type(block), "__setitem__", None) is np.ndarray.__setitem__:
        return np.asarray(block)
    raise TypeError(f"the chunks of a Dask array must be plain NumPy arrays, not {type(block).__name__}")


def _written(
    old: Any, shape: Sequence[int], dtype: np.dtype[Any], index: Any, parts: list[Any], op: str | None
) -> NDArray[Any]:
    chunk = np.empty(shape, dtype) if old is None else np.array(_bare(old), dtype)
    _chunked.apply(chunk, index, Operands(*parts), op)
    return chunk


def _filled(old: Any, mask: Any, value: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    return _written(old, (), dtype, _bare(mask), [_bare(value), None, None, None], None)


def _taken(block: Any, index: Index) -> NDArray[Any]:
    block = _bare(block)
    part = _chunked.part_of(block, index) if _core.knows(block.dtype) else np.asarray(block[index], block.dtype)
    # A small view would keep all of the block in memory.
    return part.copy() if part.base is not None and 2 * part.size < block.size else part


def _assembled(shape: Sequence[int], dtype: np.dtype[Any], blocks: list[tuple[Index, Any]]) -> NDArray[Any]:
    """Zeros, with each block written at its index."""
    if len(blocks) == 1 and _chunked.is_basic(blocks[0][0]) and np.shape(blocks[0][1]) == tuple(shape):
        return _bare(blocks[0][1])
    out = np.zeros(shape, dtype)
    for index, block in blocks:
        (_core.at(out) if _core.knows(dtype) else out)[index] = _bare(block)
    return out
