"""A conformance suite for `x[index] = value`, as one call in a test.

`assert_scatter` checks one kernel for `cache[slots] = rows`, and `assert_conforms` a whole indexing front end.
"""

from __future__ import annotations

import functools
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _function, _scatter
from ._case import ML_DTYPES
from ._run import USUAL_BUDGET, check

__all__ = ["assert_conforms", "assert_scatter"]


def assert_scatter(
    store: Callable[..., object],
    *,
    padding: int | None = None,
    reduce: Literal["add", "multiply", "minimum", "maximum"] | None = None,
    repeats: bool | None = None,
    strided: bool | Literal["rows"] = False,
    scales: Literal["tensor", "row", "head", "column"] | None = None,
    dtypes: Iterable[DTypeLike] = ("float32",),
    value_dtypes: Iterable[DTypeLike] | None = None,
    slot_dtypes: Iterable[DTypeLike] = ("int64", "int32"),
    widths: Iterable[int] | None = None,
    saturates: bool = False,
    ordered: bool = False,
    arrays: Literal["numpy", "torch"] = "numpy",
    device: object = "cpu",
    known: str | os.PathLike[str] | None = None,
    count: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    options: Sequence[str] = (),
) -> None:
    """Runs generated tests on a kernel for `cache[slots] = value`, and raises `AssertionError` unless it is right.

    `store(cache, slots, value)` works in place. `cache` is `[rows, width]` and lies between guard rows, `slots` has one
    axis, and `value` is dense, with a row for each slot. They are NumPy arrays, or with `arrays="torch"` tensors on
    `device`. These describe the kernel:

    - `padding` is the slot whose row is skipped. It is negative, or at least 4096.
    - `reduce` combines a row with the one that is there. Sums and products of repeats are exact in any order, unless
      `ordered` says that the kernel takes them in the order of `slots`.
    - `repeats` says whether slots repeat. By default they do only with `reduce`. Without it, the last wins.
    - `strided` gives the cache any positive strides, or with `"rows"` only gaps between its rows.
    - `scales` adds a fourth argument, of float32, by which the value is multiplied. Its shape is `[1]` for `"tensor"`,
      `[len(slots), 1]` for `"row"`, `[width]` for `"column"` and `[heads, 1]` for `"head"`, where the cache is
      `[rows, heads, width]`. A product rounds to the nearest, ties to even.
    - `saturates` adds numbers that the cache cannot hold, which are to be clamped.
    - `dtypes` are those of the cache. The value has the same, or with `scales` float32 (float64 beside float64), unless
      `value_dtypes` lists others. `slot_dtypes` and `widths` narrow what else is drawn.

    The rest is as for `assert_conforms`, but there are 500 tests by default, and the first failure ends them.
    """
    __tracebackhide__ = True
    if arrays not in ("numpy", "torch"):
        raise ValueError(f'arrays is {arrays!r}, and not "numpy" or "torch"')
    if arrays == "numpy" and device != "cpu":
        raise ValueError('device is for arrays="torch"')
    slot_names = _dtype_names("slot_dtypes", slot_dtypes)
    if not set(slot_names) <= {"int32", "int64"}:
        raise ValueError(f"slot_dtypes is {slot_names}, and not int32, int64 or both")
    form = {
        "padding": None if padding is None else operator.index(padding),
        "reduce": reduce,
        "repeats": repeats,
        "strided": strided,
        "scales": scales,
        "value_dtypes": [] if value_dtypes is None else _dtype_names("value_dtypes", value_dtypes),
        "widths": [] if widths is None else [operator.index(width) for width in widths],
    }
    if padding is not None and any(not np.iinfo(own).min <= padding <= np.iinfo(own).max for own in slot_names):
        raise ValueError(f"padding is {padding}, which does not fit each of slot_dtypes, {slot_names}")
    adapt = functools.partial(
        _scatter.subject_of,
        form=form,
        dtypes=_dtype_names("dtypes", dtypes),
        slot_dtypes=slot_names,
        features=["saturation"] * saturates + ["ordered_updates"] * ordered,
        device=str(device) if arrays == "torch" else None,
    )
    wants_every_failure = any(option.startswith(("--draft-known", "--list-failures")) for option in options)
    if not wants_every_failure and "--fail-fast" not in options:
        options = [*options, "--fail-fast"]
    check(store, adapt, _flags(known, count, budget, seed, usual_count=500), options)


def assert_conforms(
    assign: Callable[[NDArray[Any], tuple[Any, ...], NDArray[Any]], Any],
    profile: Literal["numpy", "array-api", "paddle"] = "numpy",
    *,
    views: bool = False,
    dtypes: Iterable[DTypeLike] | None = None,
    known: str | os.PathLike[str] | None = None,
    count: int | None = None,
    budget: float | None = None,
    seed: int = 0,
    options: Sequence[str] = (),
) -> None:
    """Runs generated tests on `assign`, and raises `AssertionError` with the shrunk failures unless it conforms.

    `assign(x, index, value)` gets two fresh NumPy arrays and a tuple. It returns all of `x` after `x[index] = value`,
    or raises to refuse. It runs in another process, so a crash or a hang is a failure like any other. With `views`,
    the arrays are views with any strides, between guard elements, and the value may overlap `x`.

    `dtypes` are those that the library has, by default all of NumPy's that the suite knows. `known` is a file of known
    differences; a stale entry gives a warning. Testing stops after `count` tests or `budget` seconds, and with neither
    after 2,000 tests or 300 seconds. Progress goes to standard error. `options` are more arguments for
    `setitem-conformance run`, such as `["--draft-known", "new.toml"]`. `RuntimeError` means that the check could not run.
    """
    __tracebackhide__ = True
    names = _function.DTYPES if dtypes is None else _dtype_names("dtypes", dtypes)
    adapt = functools.partial(_function.subject_of, dtypes=names, views=views)
    check(assign, adapt, {"profile": profile, **_flags(known, count, budget, seed, usual_count=2000)}, options)


def _flags(
    known: str | os.PathLike[str] | None, count: int | None, budget: float | None, seed: int, usual_count: int
) -> dict[str, Any]:
    return {
        "known": None if known is None else os.fspath(known),
        "count": usual_count if count is None else count,
        "budget": USUAL_BUDGET if count is None and budget is None else budget,
        "seed": seed,
    }


def _dtype_names(argument: str, dtypes: Iterable[DTypeLike]) -> list[str]:
    def name(dtype: DTypeLike) -> str:
        # NumPy knows those of ml_dtypes only once that is imported, and PyTorch's not at all.
        spelt = str(dtype).removeprefix("torch.")
        return spelt if spelt in ML_DTYPES or spelt != str(dtype) else np.dtype(dtype).name

    names = [name(dtype) for dtype in (dtypes.split(",") if isinstance(dtypes, str) else dtypes)]
    if not names:
        raise ValueError(f"{argument} is empty")
    return names
