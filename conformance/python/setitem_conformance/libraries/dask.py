"""Dask's `__setitem__`, with each axis in two chunks."""

from __future__ import annotations

from typing import Any

import dask
import dask.array as da

from .._case import Array
from .._function import library
from .._protocol import Subject


def assign(x: Array, index: tuple[Any, ...], value: Array) -> Any:
    array = da.from_array(x, chunks=[max(1, (extent + 1) // 2) for extent in x.shape])
    array[index] = value
    return array.compute(scheduler="synchronous")


def subject(device: str) -> Subject:
    return library(assign, f"dask {dask.__version__}", "import dask.array as da")
