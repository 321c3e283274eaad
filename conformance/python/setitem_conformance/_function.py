"""A subject that is one function: NumPy arrays go in, and the result comes out."""

from __future__ import annotations

import contextlib
import importlib
import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _reproducer as spell
from ._case import ML_DTYPES, Array, Case, Json, Unsupported, as_view, output, refusal
from ._protocol import Subject

Assign = Callable[[Array, tuple[Any, ...], Array], Any]

DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@dataclass(frozen=True)
class Call:
    """How a reproducer calls a user's function."""

    name: str
    #: There are none for a function that cannot be imported.
    imports: Sequence[str]

    def spelt(self, arguments: str) -> str:
        return f"{self.name}({arguments})" if self.imports else f"function({arguments})  # your {self.name}"


def subject_of(assign: Assign, call: Call, *, dtypes: Sequence[str], views: bool) -> Subject:
    return _subject(assign, call.name, call.imports, [f"x = {call.spelt('x, index, value')}"], dtypes, (), views)


def library(
    assign: Assign, name: str, imported: str, dtypes: Sequence[str] = DTYPES, skips: Sequence[str] = ()
) -> Subject:
    """Its reproducers have the function's own lines, so that they cannot drift from what is tested."""
    *lines, last = textwrap.dedent("".join(inspect.getsourcelines(assign)[0][1:])).splitlines()
    return _subject(assign, name, [imported], [*lines, last.replace("return ", "x = ", 1)], dtypes, skips, False)


def _value(case: Case) -> Array:
    """As a view. `x[a] = x[b]` is a test of overlap only if NumPy gives a view for `x[b]`."""
    value, source = case.value.over(case.value_memory()), case.source()
    if source is None:
        return value
    if not any(isinstance(item, np.ndarray) for item in source):
        with contextlib.suppress(IndexError, ValueError):
            return np.asarray(value[as_view(source)])
    raise Unsupported("a value that is read through an index, and is no view")


def _subject(
    assign: Assign,
    name: str,
    imports: Sequence[str],
    statements: Sequence[str],
    dtypes: Sequence[str],
    skips: Sequence[str],
    views: bool,
) -> Subject:
    """`statements` do what `assign` does, and leave the result in `x`."""
    if ML_DTYPES.keys() & dtypes:
        importlib.import_module("ml_dtypes")

    def run(case: Case) -> list[Json]:
        if case.source() is not None and not case.value_in_x:
            raise Unsupported("a value that is read through an index")
        target, value = case.x.over(case.memory), _value(case)
        x, value = (target.view(), value) if views else (target.copy(), value.copy())
        try:
            result = assign(x, case.index(), value)
            # A lazy library does its work here.
            result = None if result is None else np.asarray(result)
        except Exception as error:
            # A function that works in place may have written already.
            target[...] = x
            raise refusal(error) from error
        if result is None:
            raise refusal(TypeError("the function returned None, and not the result"))
        if (result.dtype, result.shape) == (target.dtype, target.shape):
            # With a copy, the result is right even if it overlaps `target` in another layout.
            target[...] = result.copy()
            return []
        if result.dtype.name not in [*DTYPES, *ML_DTYPES]:
            raise refusal(TypeError(f"the function returned an array of {result.dtype}"))
        return [output(result.dtype.name, result.shape, result)]

    def reproduce(case: Case) -> list[str]:
        if views:
            source = case.source()
            indices = case.index(), None if source is None else as_view(source)
            *lines, _ = spell.program(case, ["value = {value}"], indices, spell.view, spell.buffer)
            lines = [line for line in lines if line != "value = value"]
        else:
            tensors = {"x": (case.x, case.memory), **case.tensors()}
            lines = [f"{name} = {spell.typed(spell.dense(*own), own[0].dtype)}" for name, own in tensors.items()]
        lines.append(f"index = np.s_[{spell.subscript(case.index())}]")
        return [*spell.numpy_imports(lines), *imports, *lines, *statements, "print(x)"]

    features = ["index", "arrays", "casts", "errors", *["strides", "negative_strides", "aliasing"] * views]
    # Reading the value through an index (I4) would test NumPy, not the function.
    return Subject(name, dtypes, 32, features, run, reproduce, ["I4", *skips])
