"""Paddle's `set_value` through setitem. Importing this builds the operator, against the library that pkg-config finds.

After `x` and the value, each function takes Paddle's six lists: starts, ends, steps, axes, decrease_axes and none_axes.
The value may have another dtype than `x`, and may overlap it. Bad input raises `ValueError`, and changes nothing.
"""

import contextlib
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import paddle
from paddle.utils.cpp_extension import load


def _flags(kind: str) -> list[str]:
    return subprocess.check_output(["pkg-config", kind, "setitem"], text=True).split()


with contextlib.redirect_stdout(sys.stderr):
    _extension = load(
        "setitem_set_value",
        [str(Path(__file__).with_name("set_value.cc"))],
        extra_cxx_cflags=_flags("--cflags"),
        extra_ldflags=_flags("--libs"),
    )

#: The operator. It gives a new tensor, has a gradient, and works under `paddle.jit.to_static`.
set_value = _extension.setitem_set_value

#: `from_scalars(x, shape, scalars)` makes a value for `x` from Python's numbers, for Paddle's form with a scalar list.
from_scalars = _extension.from_scalars


def set_value_(x: Any, value: Any, *lists: Sequence[int]) -> Any:
    """In place, in dynamic mode. It goes through the operator, and so copies `x`, only if a gradient is recorded."""
    if (x.stop_gradient and value.stop_gradient) or not paddle.is_grad_enabled():
        _extension.in_place(x, value, *lists)
    elif x.is_leaf and not x.stop_gradient:
        raise ValueError("a leaf that needs a gradient is written in place only under no_grad")
    else:
        # The backward pass keeps the value, which may be a view of `x`.
        paddle.assign(set_value(x, value.clone(), *lists), x)
    return x
