"""Zarr's `__setitem__` in memory, with each axis in two chunks."""

from __future__ import annotations

from typing import Any

import zarr

from .._case import Array
from .._function import library
from .._protocol import Subject


def assign(x: Array, index: tuple[Any, ...], value: Array) -> Any:
    array = zarr.create_array({}, data=x, chunks=tuple(max(1, (extent + 1) // 2) for extent in x.shape))
    array[index] = value
    return array[...]


def subject(device: str) -> Subject:
    return library(assign, f"zarr {zarr.__version__}", "import zarr")
