"""The plain loop for each job, in C, compiled for this processor.

It visits the selection in row-major order, and checks each position. Like a loop that a person writes, it knows its dtypes
and which strides are 0 or 1, and is given its extents and other strides when it runs.
"""

import ctypes
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from .jobs import Array, Job

COMPILER = "cc -O3 -march=native -ffp-contract=off -fno-math-errno -shared -fPIC -xc - -o"
PRELUDE = """
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
typedef union { float number; uint32_t bits; } Float;
static inline float widen(uint16_t half) { return (Float){.bits = (uint32_t)half << 16}.number; }
static inline uint16_t narrow(float number) {
    uint32_t bits = (Float){number}.bits;
    return number != number ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
static inline long wrap(long position, long extent) {
    position += position < 0 ? extent : 0;
    if ((unsigned long)position >= (unsigned long)extent) abort();
    return position;
}
static inline float clamp(float number, float low, float high) { return number < low ? low : number > high ? high : number; }
"""
TYPES = {f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ["", "u"] for bits in [8, 16, 32, 64]} | {
    "bool": "uint8_t",
    "float16": "_Float16",
    "bfloat16": "uint16_t",
    "float32": "float",
    "float64": "double",
    "complex64": "float complex",
    "complex128": "double complex",
}
COMBINE = {
    "add": "a + b",
    "multiply": "a * b",
    "minimum": "a < b || a != a ? a : b",
    "maximum": "a > b || a != a ? a : b",
}


class Loop:
    """The text of one job's function, with its arguments."""

    def __init__(self, job: Job) -> None:
        self.job, self.arrays, self.numbers = job, list[Array](), list[int]()
        self.result = np.empty(job.shape, job.dtype)
        self.counters = [f"i{axis}" for axis in range(len(job.shape))]
        opening, positions, closing = self.nest()
        selected = self.element(job.x, positions)
        dst, src = selected, self.element(self.result if job.value is None else job.value, self.counters)
        if job.value is None:
            dst, src = src, dst
        body = f"{opening} {self.statement(dst, src)} {closing}"
        parameters = ", ".join(
            f"{TYPES.get(array.dtype.name, 'uint8_t')} *restrict p{at}" for at, array in enumerate(self.arrays)
        )
        numbers = "".join(f"const long n{at} = n[{at}]; " for at in range(len(self.numbers)))
        self.text = f"(const long *n, {parameters}) {{ {numbers}{body} }}"

    def number(self, number: int) -> str:
        if number in (0, 1):
            return str(number)
        self.numbers.append(number)
        return f"n{len(self.numbers) - 1}"

    def element(self, array: Array, positions: list[str]) -> str:
        self.arrays.append(array)
        steps = [
            0 if extent == 1 else stride // array.itemsize
            for extent, stride in zip(array.shape, array.strides, strict=True)
        ]
        terms = [f"{at} * {self.number(step)}" for at, step in zip(positions[::-1], steps[::-1], strict=False)]
        return f"p{len(self.arrays) - 1}[{' + '.join(terms) or 0}]"

    def loops(self, counters: list[str], extents: tuple[int, ...]) -> str:
        return "".join(
            f"for (long {at} = 0; {at} < {self.number(extent)}; {at}++) "
            for at, extent in zip(counters, extents, strict=True)
        )

    def nest(self) -> tuple[str, list[str], str]:
        """What goes before the statement, the position in each axis of `x`, and what goes after."""
        job, counters = self.job, self.counters
        if job.form == "mask":
            [mask] = job.index
            outer = [f"m{axis}" for axis in range(mask.ndim)]
            opening = f"long i0 = 0; {self.loops(outer, mask.shape)} if ({self.element(mask, outer)}) {{"
            return opening + self.loops(counters[1:], job.shape[1:]), outer + counters[1:], "i0++; }"
        outside = {"slices": 0, "points": 1}.get(job.form, len(job.index))
        opening, positions = self.loops(counters[:outside], job.shape[:outside]) + "{", []
        for axis, item in enumerate(job.index):
            if isinstance(item, slice) or (job.form, axis) == ("along", 0):
                positions.append(counters[axis])
            else:
                opening += f"long at{axis} = wrap({self.element(item, counters[:outside])}, {self.number(job.x.shape[axis])}); "
                positions.append(f"at{axis}")
        return opening + self.loops(counters[outside:], job.shape[outside:]), positions + counters[outside:], "}"

    def statement(self, dst: str, src: str) -> str:
        job = self.job
        source = (job.x if job.value is None else job.value).dtype
        widen, narrow = ("widen", "narrow") if job.dtype.name == "bfloat16" else ("", "")
        if source != job.dtype or job.scale is not None:
            src = f"widen({src})" if source.name == "bfloat16" else src
            if job.scale is not None:
                src = f"({'double' if np.dtype('f8') in (source, job.dtype) else 'float'}){src} * {self.element(job.scale, self.counters)}"
                src += "" if job.offset is None else f" + {self.element(job.offset, self.counters)}"
                if job.dtype.kind in "iu":
                    src = f"rintf(clamp({src}, {np.iinfo(job.dtype).min}, {np.iinfo(job.dtype).max}))"
            src = f"{narrow}({src})"
        if job.operation in COMBINE:
            kind = "float" if widen else TYPES[job.dtype.name]
            return f"{{ {kind} a = {widen}({dst}), b = {widen}({src}); {dst} = {narrow}({COMBINE[job.operation]}); }}"
        condition = "" if job.where is None else f"if ({self.element(job.where, self.counters)}) "
        return f"{condition}{dst} = {src};"


def compiled(job: Job) -> Callable[[], Array | None] | None:
    """`None` for arithmetic on float8, which C lacks."""
    dtypes = {job.dtype, job.x.dtype, job.dtype if job.value is None else job.value.dtype}
    if any(dtype.name not in TYPES for dtype in dtypes) and (len(dtypes) > 1 or job.scale is not None):
        return None
    loop = Loop(job)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, f"{job.name}.so")
        command = [*COMPILER.split(), str(library)]
        subprocess.run(command, input=f"{PRELUDE}void run{loop.text}", text=True, check=True)
        run = ctypes.CDLL(str(library)).run
    numbers = (ctypes.c_long * len(loop.numbers))(*loop.numbers)
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in loop.arrays]

    if job.value is not None:
        return partial(run, numbers, *pointers)
    place = [array is loop.result for array in loop.arrays].index(True)

    def read() -> Array:
        result = np.empty(job.shape, job.dtype)
        pointers[place].value = result.ctypes.data
        run(numbers, *pointers)
        return result

    return read
