"""JAX's `x.at[index].set(value)`, with 64-bit types."""

from __future__ import annotations

from typing import Any

import jax

from .._case import Array
from .._function import DTYPES, library
from .._protocol import Subject


def assign(x: Array, index: tuple[Any, ...], value: Array) -> Any:
    jax.config.update("jax_enable_x64", True)
    return jax.numpy.asarray(x).at[index].set(value)


def subject(device: str) -> Subject:
    return library(assign, f"jax {jax.__version__}", "import jax", [*DTYPES, "bfloat16"])
