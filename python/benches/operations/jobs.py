"""Seeded random jobs: every operation, kind of index, layout and dtype."""

import math
import random
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]

REDUCTIONS = ["add", "multiply", "minimum", "maximum"]
INTEGERS = [np.dtype(name) for name in ["u1", "i1", "i2", "u2", "i4", "u4", "i8", "u8"]]
FLOATS: list[DType] = [np.dtype(name) for name in ["f2", ml_dtypes.bfloat16, "f4", "f4", "f8"]]
FLOAT8: list[DType] = [np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)]
COMPLEX: list[DType] = [np.dtype("c8"), np.dtype("c16")]
POSITIONS = [np.dtype(name) for name in ["i8", "i8", "i8", "i4", "i4", "u4", "i2", "u1"]]


@dataclass
class Job:
    """`x[index] = value * scale + offset`, as `operation` says. A read has no value, and gives an array of `dtype`."""

    name: str
    operation: str
    form: str
    x: Array
    index: tuple[Any, ...]
    shape: tuple[int, ...]
    dtype: DType
    value: Array | None = None
    scale: Array | None = None
    offset: Array | None = None
    where: Array | None = None

    def __str__(self) -> str:
        def show(array: Array) -> str:
            strides = "" if array.flags.c_contiguous else f"/{[stride // array.itemsize for stride in array.strides]}"
            return f"{array.dtype}{list(array.shape)}{strides}".replace(" ", "")

        items = ", ".join(show(item) if isinstance(item, np.ndarray) else ":" for item in self.index)
        others = [
            f"{name} {show(array)}"
            for name in ["value", "scale", "offset", "where"]
            if (array := getattr(self, name)) is not None
        ]
        return (
            f"{self.operation} {self.form} {show(self.x)}[{items}] -> {self.dtype}{list(self.shape)} {' '.join(others)}"
        )


class Drawer:
    def __init__(self, seed: int, number: int) -> None:
        self.name = f"{seed}.{number}"
        self.random, self.arrays = random.Random(self.name), np.random.default_rng([seed, number])

    def extents(self, rank: int, elements: float) -> tuple[int, ...]:
        """Extents of 2 or more, each with a random share of the logarithm of `elements`."""
        weights = [0.1 + self.random.random() for _ in range(rank)]
        return tuple(max(2, round(elements ** (weight / sum(weights)))) for weight in weights)

    def laid_out(self, dense: Array) -> Array:
        """The same elements: dense in half of all cases, or else cropped, transposed, stepped or reversed."""
        layout = self.random.choice(["dense"] * 5 + ["cropped", "cropped", "transposed", "stepped", "reversed"])
        if layout == "dense" or dense.ndim == 0:
            return dense
        order, steps, margin = list(range(dense.ndim)), [1] * dense.ndim, 3 * (layout == "cropped")
        if layout == "transposed":
            self.random.shuffle(order)
        steps[self.random.randrange(dense.ndim)] = {"stepped": 2, "reversed": -1}.get(layout, 1)
        room = [extent * abs(step) for extent, step in zip(dense.shape, steps, strict=True)]
        room[-1] += margin
        whole = np.zeros([room[axis] for axis in order], dense.dtype).transpose(np.argsort(order))
        view: Array = whole[tuple(slice(None, None, step) for step in steps)][..., : dense.shape[-1]]
        view[...] = dense
        return view

    def numbers(self, shape: tuple[int, ...], dtype: DType, choices: list[float]) -> Array:
        stretch = np.array(choices).astype(dtype)[self.arrays.integers(len(choices), size=min(math.prod(shape), 65521))]
        return self.laid_out(np.resize(stretch, shape))

    def broadcast(self, shape: tuple[int, ...], chance: float) -> tuple[int, ...]:
        return tuple(1 if self.random.random() < chance else extent for extent in shape)

    def positions(self, dense: Array, extent: int) -> Array:
        dtypes = [dtype for dtype in POSITIONS if extent <= np.iinfo(dtype).max]
        return self.laid_out(dense.astype(self.random.choice(dtypes)))

    def mask(self, shape: tuple[int, ...]) -> Array:
        density, run = self.random.choice([0.001, 0.02, 0.2, 0.5, 0.8, 0.999]), self.random.choice([1, 1, 50])
        drawn = (self.arrays.random(math.prod(shape) // run + 1) < density).repeat(run)[: math.prod(shape)]
        drawn[0] = True
        return self.laid_out(drawn.reshape(shape))

    def selection(
        self, form: str, elements: float, repeats: bool
    ) -> tuple[tuple[int, ...], tuple[Any, ...], tuple[int, ...]]:
        """The shape of `x`, an index, and the shape that it selects."""
        rank = 2 if form == "along" else self.random.randint(2 if form == "columns" else 1, 3)
        shape = self.extents(rank, elements)
        if form == "slices":
            return shape, (), shape
        if form == "mask":
            mask = self.mask(shape[: self.random.choice([rank, self.random.randint(1, rank)])])
            return shape, (mask,), (int(mask.sum()), *shape[mask.ndim :])
        axis = self.random.randint(1, rank - 1) if form in ("columns", "along") else 0
        extent = max(2, round(shape[axis] * self.random.choice([1, 2, 4] + [0.01, 0.1, 0.5] * repeats)))
        lists = shape[0] if form == "along" else 1
        if repeats:
            drawn = self.arrays.integers(extent, size=(lists, shape[axis]))
        else:
            drawn = self.arrays.permuted(np.tile(np.arange(extent), (lists, 1)), axis=1)[:, : shape[axis]]
        if self.random.random() < 0.25:
            drawn = np.sort(drawn)
        if form == "along":
            return (lists, extent), (np.arange(lists)[:, None], self.positions(drawn, extent)), shape
        if form == "points":
            side = math.isqrt(extent) + 1
            return (side, side, *shape[1:]), tuple(self.positions(part, side) for part in divmod(drawn[0], side)), shape
        return (
            (*shape[:axis], extent, *shape[axis + 1 :]),
            (*[slice(None)] * axis, self.positions(drawn[0], extent)),
            shape,
        )

    def dtypes(self, operation: str, scales: bool) -> tuple[DType, DType]:
        """Those of the destination and the source."""
        pick = self.random.choice
        pairs: list[tuple[DType, DType]]
        if scales:
            narrow = FLOAT8 + INTEGERS[:2]
            pairs = [(pick(FLOATS), pick(FLOATS + narrow))]
            return pick(pairs + [(pick(narrow), pick(FLOATS))] * (operation not in REDUCTIONS))
        if self.random.random() < 0.25:
            pairs = [(pick(FLOATS), pick(FLOATS + INTEGERS))]
            return pick(pairs + [(pick(INTEGERS), pick(INTEGERS))] * (operation in ("assign", "read")))
        others: list[DType] = [] if operation in REDUCTIONS[1:] else COMPLEX
        if operation not in REDUCTIONS:
            others = [*others, np.dtype(bool), FLOAT8[0]]
        dtype = pick(pick([FLOATS, INTEGERS + others]))
        return dtype, dtype

    def job(self, powers: tuple[float, float]) -> Job:
        pick = self.random.choice
        operation = pick(["assign", "assign", "read", "read", "where", "add", pick(REDUCTIONS[1:])])
        scales = operation not in ("where", "multiply") and self.random.random() < 0.2
        # Plain copies between slices have a sweep of their own.
        forms = ["rows", "rows", "columns", "points", "along", "mask"] + ["slices"] * 2 * (
            scales or operation in REDUCTIONS
        )
        form = "slices" if operation == "where" else pick(forms)
        room, index, shape = self.selection(form, 10 ** self.random.uniform(*powers), operation != "assign")
        to, source = self.dtypes(operation, scales)
        # Products of ones stay ones, however often a job is repeated.
        values: list[float] = [1] if operation == "multiply" else [0, 0, 1, 2]
        job = Job(
            self.name,
            operation,
            form,
            self.numbers(room, source if operation == "read" else to, [0, 1, 3]),
            index,
            shape,
            to,
        )
        if operation != "read":
            job.value = self.numbers(pick([shape] * 3 + [self.broadcast(shape, 0.5), ()]), source, values)
        if operation == "where":
            job.where = self.mask(pick([shape, self.broadcast(shape, 0.3)]))
        if scales:
            job.scale = self.numbers(self.broadcast(shape, 0.6), np.dtype("f4"), [0.5, 2, 3])
            job.offset = self.numbers(job.scale.shape, np.dtype("f4"), [0, 1]) if self.random.random() < 0.4 else None
        return job
