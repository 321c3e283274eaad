"""h5py's `Dataset.__setitem__`, on a file in memory."""

from __future__ import annotations

from typing import Any

import h5py

from .._case import Array
from .._function import library
from .._protocol import Subject


def assign(x: Array, index: tuple[Any, ...], value: Array) -> Any:
    dataset = h5py.File.in_memory().create_dataset("x", data=x)
    dataset[index] = value
    return dataset[...]


def subject(device: str) -> Subject:
    return library(assign, f"h5py {h5py.__version__}", "import h5py")
