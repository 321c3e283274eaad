"""MLX's `__setitem__`, on its default device."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from .._case import Array
from .._function import DTYPES, library
from .._protocol import Subject

# MLX checks no bounds, and calls a position outside them undefined behaviour.
SKIPS = ["I2 invalid input", "F2 invalid input"]


def assign(x: Array, index: tuple[Any, ...], value: Array) -> Any:
    items = tuple(mx.array(item) if isinstance(item, np.ndarray) else item for item in index)
    array = mx.array(x)
    array[items[0] if len(items) == 1 else items] = mx.array(value)
    return np.array(array)


def subject(device: str) -> Subject:
    # MLX narrows the other two on the way in.
    dtypes = [dtype for dtype in DTYPES if dtype not in ("float64", "complex128")]
    return library(assign, f"mlx {mx.__version__}", "import mlx.core as mx", dtypes, SKIPS)
