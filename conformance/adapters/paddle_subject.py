"""Paddle as a subject: `__setitem__` for an index, the `set_value` operators for attributes.

The argument is the device, which may be a plug-in's.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from adapter import Array, Case, Json, Layout, Unsupported, output, refusal, serve

import paddle  # isort: skip (`adapter` first takes standard output away)

DTYPES = "bool int8 int16 int32 int64 uint8 float16 bfloat16 float32 float64 complex64 complex128"
FEATURES = "attributes index arrays aliasing scalars casts out_of_place gradients errors"
ERRORS = (
    IndexError,
    ValueError,
    TypeError,
    RuntimeError,
    OverflowError,
    OSError,
    AssertionError,
    MemoryError,
    SystemError,
)
OPERATORS: Any = paddle._C_ops


def host_view(layout: Layout, memory: Array) -> Array:
    # Paddle reads and writes bfloat16 as NumPy's uint16.
    return layout.over(memory, "uint16" if layout.dtype == "bfloat16" else layout.dtype)


def upload(array: Array) -> Any:
    return paddle.to_tensor(array.copy())


def on_device(index: tuple[Any, ...]) -> Any:
    return tuple(upload(item) if isinstance(item, np.ndarray) else item for item in index) or ...


def read_value(case: Case, x: Any) -> Any:
    if case.value_in_x and case.value != case.x:
        raise Unsupported("a value in the memory of x that is no selection of x")
    value = x if case.value_in_x else upload(host_view(case.value, case.value_memory()))
    source = case.source()
    return value if source is None else value[on_device(source)]


def apply(case: Case, x: Any) -> Any:
    """Gives the result, which is `x` unless the case is out of place."""
    in_place, scalars = case.operation != "out_of_place", case.scalars()
    if not case.has_attributes:
        if not in_place or (scalars is not None and (case.value_shape or len(scalars) != 1)):
            raise Unsupported("what only the operator does, with an index")
        x[on_device(case.index())] = read_value(case, x) if scalars is None else scalars[0]
        return x
    if case.operation == "assign_cast":
        raise Unsupported("a cast in the operator")
    if scalars is None:
        operator = OPERATORS.set_value_with_tensor_ if in_place else OPERATORS.set_value_with_tensor
        return operator(x, read_value(case, x), *case.attributes())
    operator = OPERATORS.set_value_ if in_place else OPERATORS.set_value
    return operator(x, *case.attributes(), list(case.value_shape), scalars)


def gradient(case: Case, output_gradient: Any) -> list[Any]:
    if not case.x.dtype.startswith(("float", "bfloat", "complex")):
        raise Unsupported("gradients of integers")
    dtype = host_view(case.x, case.memory).dtype
    x, value = (upload(np.zeros(shape, dtype)) for shape in (case.x.shape, case.value_shape))
    x.stop_gradient = value.stop_gradient = False
    if case.has_attributes:
        y = OPERATORS.set_value_with_tensor(x, value, *case.attributes())
    else:
        y = x.clone()
        y[on_device(case.index())] = value
    found = paddle.grad([y], [x, value], [output_gradient], allow_unused=True)
    return [own if own is not None else unused for own, unused in zip(found, (x, value), strict=True)]


def run(case: Case) -> list[Json]:
    if any(isinstance(scalar, int) and scalar >= 2**63 for scalar in case.scalars() or ()):
        raise Unsupported("integer scalars outside int64")
    host = host_view(case.x, case.memory)
    x = upload(host)
    try:
        results = gradient(case, x) if case.operation == "gradient" else [apply(case, x)]
    except ERRORS as error:
        if "is not registered" in str(error) or "fail to fallback" in str(error):
            raise Unsupported("a dtype that the kernel is not built for") from error
        raise refusal(error) from error
    finally:
        after = x.numpy()
        if after.shape == host.shape:
            host[...] = after
    # An operator in place that changes the shape of x shows as a surplus output.
    outputs = results if case.operation in ("gradient", "out_of_place") or after.shape != host.shape else []
    return [output(case.x.dtype, tensor.shape, tensor.numpy()) for tensor in outputs]


paddle.set_device(sys.argv[1])
serve(f"paddle {paddle.__version__} on {sys.argv[1]}", DTYPES, 6, FEATURES, run, may_fork=sys.argv[1] == "cpu")
