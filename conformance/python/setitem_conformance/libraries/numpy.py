"""NumPy's indexing, `ufunc.at` and `copyto`. With ml_dtypes installed it also takes bfloat16 and float8."""

from __future__ import annotations

import importlib.util
from typing import Any

import numpy as np

from .. import _reproducer as spell
from .._case import ML_DTYPES, Case, Json, as_view, output, refusal
from .._function import DTYPES
from .._protocol import Subject

FEATURES = ["attributes", "index", "arrays", "strides", "negative_strides", "aliasing", "casts", "errors", "large"]
FEATURES += ["accumulate", "ordered_updates", "assign_where", "assign_scaled", "take", "fill"]
FEATURES += ["assign_with", "masked_updates"]
# There `ufunc.at` reads outside its own memory.
SKIPS = ["U1 more axes than the target"]
POSITION_TYPES = ["int64", "int32", "int16", "int8", "uint64", "uint32", "uint16", "uint8"]


def indices(case: Case) -> tuple[tuple[Any, ...], tuple[Any, ...] | None]:
    """The index of x, in the integer type that the route chooses, and that of the value."""
    chosen = POSITION_TYPES[case.request["route"] % len(POSITION_TYPES)]

    def retyped(item: Any) -> Any:
        has_positions = isinstance(item, np.ndarray) and item.dtype != bool
        fits = has_positions and item.astype(chosen).tolist() == item.tolist()
        return item.astype(chosen) if fits else item

    index, source = tuple(map(retyped, case.index())), case.source()
    return as_view(index) if case.operation == "assign_where" else index, None if source is None else as_view(source)


def terms(case: Case) -> str:
    return spell.terms(case, "{}.astype('{}')".format, "np.float64({})".format)


def any_write(case: Case) -> list[str]:
    """No one call takes all of its parts, so the index is turned into places in a flat x."""
    lines = ["flat, places = x.flatten(), np.asarray(np.arange(x.size).reshape(x.shape)[{index}])"]
    lines += ["terms, kept = np.empty(places.shape, x.dtype), np.ones(places.shape, bool)"]
    lines += [f"terms[...] = np.asarray({terms(case)})", *(["kept[...] = mask"] if "mask" in case.options else [])]
    if reduction := case.options.get("reduction"):
        lines.append(f"np.{reduction}.at(flat, places[kept], terms[kept])")
    else:
        lines.append("flat[places[kept]] = terms[kept]")
    return [*lines, "x[...] = flat.reshape(x.shape)"]


def statements(case: Case) -> list[str]:
    match case.operation:
        case "accumulate":
            return [f"np.{case.request['reduction']}.at(x, np.s_[{{index}}], {{value}})"]
        case "assign_where":
            return ["np.copyto(x[{index}], {value}, where=mask)"]
        case "assign_scaled":
            return [f"x[{{index}}] = np.asarray({terms(case)})"]
        case "assign_with":
            return any_write(case)
        case "fill":
            return [f"x[{{index}}] = {spell.scalar(case.scalar())}"]
        case "take":
            return ["x = np.asarray(x[{index}])"]
        case _:
            return ["x[{index}] = {value}"]


def run(case: Case) -> list[Json]:
    index, source = indices(case)
    names = {"np": np, "x": case.x.over(case.memory), "index": index, "source": source}
    names |= {name: layout.over(memory) for name, (layout, memory) in case.tensors().items()}
    if "mask" in case.options:
        names["mask"] = case.mask()
    try:
        result = spell.execute(statements(case), names)
    except (IndexError, ValueError, TypeError, OverflowError, SystemError) as error:
        raise refusal(error) from error
    return [output(result.dtype.name, result.shape, result)] if case.operation == "take" else []


def reproduce(case: Case) -> list[str]:
    lines = spell.program(case, statements(case), indices(case), spell.view, spell.buffer)
    return [*spell.numpy_imports(lines), *lines]


def subject(device: str) -> Subject:
    has_more = importlib.util.find_spec("ml_dtypes") and importlib.import_module("ml_dtypes")
    dtypes = [*DTYPES, *ML_DTYPES] if has_more else DTYPES
    return Subject(f"numpy {np.__version__}", dtypes, 32, FEATURES, run, reproduce, SKIPS, may_fork=True)
