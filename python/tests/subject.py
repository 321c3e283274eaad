"""The package as a subject of the conformance suite: `--subject-command "python subject.py numpy"`, or torch, dask, zarr."""

from __future__ import annotations

import importlib
import random
import sys
from collections.abc import Callable
from typing import Any

import ml_dtypes  # noqa: F401  (it registers its dtypes' names)
import numpy as np

import setitem
from setitem_conformance._case import FACTORS, ML_DTYPES, Array, Case, Json, Layout, output, refusal
from setitem_conformance._function import DTYPES
from setitem_conformance._protocol import Subject, serve, take_standard_output

FEATURES = ["attributes", "index", "arrays", "strides", "aliasing", "casts", "saturation", "errors", "take"]
FEATURES += ["padded", "accumulate", "ordered_updates", "ordered_zeros", "assign_where", "assign_scaled"]
FEATURES += ["assign_with", "fill"]


def as_torch(array: Array) -> Any:
    """A tensor on the same memory."""
    torch = importlib.import_module("torch")
    bits = array.view(ML_DTYPES.get(array.dtype.name, array.dtype))
    return torch.from_numpy(bits).view(getattr(torch, array.dtype.name))


def as_numpy(array: Any, dtype: str) -> Array:
    if type(array).__module__ == "torch":
        return np.asarray(array.view(getattr(sys.modules["torch"], ML_DTYPES.get(dtype, dtype)))).view(dtype)
    return np.asarray(array)


def as_dask(array: Array) -> Any:
    def sizes(extent: int) -> tuple[int, ...]:
        cuts = sorted(random.choices(range(extent + 1), k=random.randrange(3) if array.ndim <= 4 else extent > 1))
        return tuple(np.diff([0, *cuts, extent]).tolist())

    return importlib.import_module("dask.array").from_array(array.copy(), chunks=tuple(map(sizes, array.shape)))


def as_zarr(array: Array) -> Any:
    chunks = tuple(random.randint(extent // 3 + 1, extent + 1) for extent in array.shape)
    # Zarr leaves out a chunk that equals its fill value, and with it the bits of a -0 or a NaN.
    options = {"chunks": chunks, "compressors": None, "config": {"write_empty_chunks": True}}
    if array.ndim and random.random() < 0.5:
        options["shards"] = tuple(size * random.randint(1, 2) for size in chunks)
    stored = importlib.import_module("zarr").create_array({}, shape=array.shape, dtype=array.dtype, **options)
    stored[...] = array
    return stored


WRAPPERS: dict[str, Callable[[Array], Any]] = {"numpy": np.asarray, "torch": as_torch, "dask": as_dask, "zarr": as_zarr}


def run(library: str, case: Case) -> list[Json]:
    random.seed(case.request["route"])
    wrap, padded = WRAPPERS[library], case.request.get("padded", False)
    elements = case.x.over(case.memory)
    x = wrap(elements)

    def sometimes_wrapped(array: Array) -> Any:
        return wrap(array) if random.random() < 0.5 and (library != "zarr" or array.size) else array

    def accepted(array: Any, index: tuple[Any, ...]) -> tuple[Any, ...]:
        """A tensor refuses an index to which PyTorch gives another meaning. After a leading `True`, both agree."""
        try:
            if library == "torch":
                setitem.at(array)[index]
        except (IndexError, ValueError) as error:
            return (True, *index) if "selects differently" in str(error) else index
        return index

    def tensor(layout: Layout, memory: Array) -> Any:
        return x if memory is case.memory and layout == case.x else sometimes_wrapped(layout.over(memory))

    def write_with_options() -> None:
        given, op = {name: case.factor(name) for name in FACTORS}, case.options.get("reduction")
        factors = {name: tensor(*factor) if isinstance(factor, tuple) else factor for name, factor in given.items()}
        is_scaled = any(factor is not None for factor in factors.values())
        if op is None and is_read_into_x():
            value = tensor(case.value, case.value_memory())
            setitem.gather(value, accepted(value, case.source() or ()), out=x, padded=padded, **factors)
        elif op is None:
            setitem.assign_scaled(x, index, value_of(case.value), padded=padded, **factors)
        elif is_scaled or elements.dtype.kind not in "iu" or np.can_cast(case.value.dtype, elements.dtype):
            setitem.accumulate(x, index, value_of(case.value), op, padded=padded, **factors)
        else:
            # Python refuses to truncate or wrap a term unless it is asked to.
            setitem.accumulate(x, index, setitem.copy(value_of(case.value), case.x.dtype), op, padded=padded)

    def is_read_into_x() -> bool:
        return all(item is ... for item in index[:1]) and len(index) < 2 and value_of(case.value).shape == x.shape

    def value_of(layout: Layout) -> Any:
        value, source = tensor(layout, case.value_memory()), case.source()
        return value if source is None else setitem.at(value, padded=padded)[accepted(value, source)]

    index = tuple(sometimes_wrapped(item) if isinstance(item, np.ndarray) else item for item in case.index())
    index = accepted(x, index)
    try:
        if case.operation == "take":
            result = setitem.at(x, padded=padded)[index]
        elif case.operation == "fill":
            # As in NumPy, a real dtype takes no Python complex, even one whose imaginary part is 0.
            number = case.scalar()
            setitem.at(x, padded=padded)[index] = (
                number.real if number.imag == 0 and elements.dtype.kind != "c" else number
            )
        elif case.operation in ("accumulate", "assign_scaled", "assign_with"):
            write_with_options()
        elif case.operation == "assign_where":
            # The call has no index, so it works on a copy of the selection.
            part = setitem.at(x)[index if ... in index else (*index, ...)]
            whole = part.shape == x.shape and not index
            setitem.assign_where(x if whole else part, sometimes_wrapped(case.mask()), value_of(case.value))
            if not whole:
                setitem.at(x)[index] = part
        elif case.value_in_x and case.value == case.x and not padded and random.random() < 0.5:
            setitem.assign_within(x, index, accepted(x, case.source() or ()))
        else:
            setitem.at(x, padded=padded)[index] = value_of(case.value)
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        raise refusal(error) from error
    finally:
        if library in ("dask", "zarr"):
            elements[...] = np.asarray(x)
    if case.operation != "take":
        return []
    result = as_numpy(result, case.x.dtype)
    return [output(result.dtype.name, result.shape, result)]


if __name__ == "__main__":
    replies, library = take_standard_output(), sys.argv[1]
    importlib.import_module(library)
    if library == "dask":
        sys.modules["dask"].config.set(scheduler="synchronous")
    dtypes = DTYPES if library == "zarr" else [*DTYPES, *ML_DTYPES]
    features = FEATURES if library == "torch" else [*FEATURES, "negative_strides"]
    name = f"setitem {setitem.__version__} on {library}"
    serve(Subject(name, dtypes, 16, features, lambda case: run(library, case), lambda _: ["", ""]), replies)
