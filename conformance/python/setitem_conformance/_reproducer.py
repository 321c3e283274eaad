"""Python source for the parts of a case. Each gives exactly what the adapter hands to the library."""

from __future__ import annotations

import cmath
import functools
from collections.abc import Callable
from types import CodeType
from typing import Any

import numpy as np

from ._case import FACTORS, ML_DTYPES, Array, Case, Layout, storage

# Longer data is written as its bytes.
MOST_LISTED = 64


def array(data: Array) -> str:
    """A dense NumPy array with the same bits."""
    dtype, flat = data.dtype.name, data.ravel()
    if data.size == 0:
        return f"np.zeros({data.shape}, '{dtype}')"
    reshape = "" if data.ndim == 1 else f".reshape({data.shape})"
    for start in (0, 1, 1000) if data.size > 2 and dtype != "bool" else ():
        if np.arange(start, start + data.size).astype(dtype).tobytes() == flat.tobytes():
            return f"np.arange({f'{start}, ' if start else ''}{start + data.size}).astype('{dtype}'){reshape}"
    if data.size > 2 and flat.tobytes() == flat[:1].tobytes() * flat.size and _survives_as_text(flat[:1]):
        return f"np.full({data.shape}, {flat[0].tolist()}, '{dtype}')"
    if data.size <= MOST_LISTED and _survives_as_text(flat):
        is_default = np.array(data.tolist()).dtype == data.dtype
        return f"np.array({data.tolist()})" if is_default else f"np.array({data.tolist()}, '{dtype}')"
    return f"np.frombuffer(bytearray.fromhex('{flat.tobytes().hex()}'), '{dtype}'){reshape}"


def _survives_as_text(flat: Array) -> bool:
    """A NaN has no literal, and that of a complex number or a bool may lose bits."""
    if flat.dtype == bool:
        return bool(flat.view(np.uint8).max() <= 1)
    parts = np.concatenate([flat.real, flat.imag]) if flat.dtype.kind == "c" else np.ones(1)
    return all(map(cmath.isfinite, flat.tolist())) and not np.signbit(parts[parts == 0]).any()


def dense(layout: Layout, memory: Array) -> str:
    """The elements of a tensor, without the rest of its buffer."""
    return array(layout.over(memory, storage(layout.dtype)))


def buffer(layout: Layout, memory: Array) -> str:
    return array(memory.view(storage(layout.dtype)))


def fills(layout: Layout, memory: Array) -> bool:
    """Whether the tensor is its whole buffer, in row-major order."""
    view = layout.over(memory, storage(layout.dtype))
    return bool(view.flags.c_contiguous and view.nbytes == memory.size)


def typed(source: str, dtype: str) -> str:
    """For a library that takes the types of ml_dtypes."""
    return f"{source}.view(ml_dtypes.{dtype})" if dtype in ML_DTYPES else source


def view(layout: Layout, memory: Array, name: str | None = None) -> str:
    """A NumPy view, over a buffer of its own or the named one."""
    if name is None and fills(layout, memory):
        return typed(dense(layout, memory), layout.dtype)
    own, size = layout.over(memory), np.dtype(layout.dtype).itemsize
    dtype = f"ml_dtypes.{layout.dtype}" if layout.dtype in ML_DTYPES else repr(layout.dtype)
    return f"np.ndarray({own.shape}, {dtype}, {name or buffer(layout, memory)}, {layout.offset * size}, {own.strides})"


def numpy_imports(lines: list[str]) -> list[str]:
    return ["import numpy as np", *(["import ml_dtypes"] if "ml_dtypes" in "".join(lines) else [])]


def scalar(number: Any) -> str:
    if isinstance(number, complex):
        return f"complex({scalar(number.real)}, {scalar(number.imag)})"
    return repr(number) if not isinstance(number, float) or cmath.isfinite(number) else f"float('{number}')"


def terms(case: Case, convert: Callable[[str, str], str], number: Callable[[str], str]) -> str:
    """C6 as separate steps in the working type, or the value itself if there is no scale and no offset.

    `convert` spells a tensor as another dtype, and `number` a float as a float64 tensor. Both libraries have `round`.
    """
    source, working = "{value}", case.working_dtype()
    factors = {name: own for name in FACTORS if (own := case.factor(name)) is not None}
    if not factors:
        return source
    source = convert(source, working)
    for name, own in factors.items():
        operand = number(scalar(own)) if isinstance(own, float) else name
        source += f" {'*' if name == 'scale' else '+'} {convert(operand, working)}"
    return f"({source})" + (".round()" if "int" in case.x.dtype else "")


def subscript(index: tuple[Any, ...], convert: Callable[[str], str] = str) -> str:
    """What stands between the brackets. It is a tuple even if it has one item, since some libraries tell."""

    def item(entry: Any) -> str:
        if isinstance(entry, np.ndarray):
            return convert(array(entry))
        if isinstance(entry, slice):
            parts = [entry.start, entry.stop] + ([] if entry.step is None else [entry.step])
            return ":".join("" if part is None else str(part) for part in parts)
        return "..." if entry is ... else repr(entry)

    return ", ".join(map(item, index)) + ("," if len(index) == 1 else "") or "()"


def program(
    case: Case,
    statements: list[str],
    indices: tuple[tuple[Any, ...], tuple[Any, ...] | None],
    view: Callable[[Layout, Array, str | None], str],
    whole: Callable[[Layout, Array], str],
    convert: Callable[[str], str] = str,
) -> list[str]:
    """For a library with strided views. `view` lays one over a new buffer or a named one, which `whole` makes.

    In `statements`, `{index}` and `{value}` stand for those operands, and `indices` are that of x and that of the value.
    """
    index, source = indices
    tensors = case.tensors()
    value = "x" if case.value_in_x and case.value == case.x else "value"
    if value == "x":
        del tensors["value"]
    shared = "memory" if any(memory is case.memory for _, memory in tensors.values()) else None
    lines = [f"memory = {whole(case.x, case.memory)}"] if shared else []
    lines.append(f"x = {view(case.x, case.memory, shared)}")
    for name, (layout, memory) in tensors.items():
        lines.append(f"{name} = {view(layout, memory, shared if memory is case.memory else None)}")
    if "mask" in case.options:
        lines.append(f"mask = {convert(array(case.mask()))}")
    value += "" if source is None else f"[{subscript(source, convert)}]"
    return [*lines, *(line.format(index=subscript(index, convert), value=value) for line in statements), "print(x)"]


def execute(statements: list[str], names: dict[str, Any]) -> Any:
    """Runs the statements that `program` prints, so that a reproducer cannot drift from what is tested. Gives `x`."""
    value = "value" if names["source"] is None else "value[source]"
    exec(_compiled("\n".join(statements).format(index="index", value=value)), names)  # noqa: S102
    return names["x"]


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> CodeType:
    return compile(source, "<case>", "exec")
