"""The operator as a subject of the conformance suite: `--subject-command "python subject.py"`."""

import ctypes
from typing import Any

import numpy as np
import paddle
from setitem_paddle import from_scalars, set_value, set_value_

from setitem_conformance._case import Array, Case, Json, Layout, output, refusal
from setitem_conformance._protocol import Subject, serve, take_standard_output

# What Paddle's tensors cannot hold: uint16, which it takes for bfloat16; more than 9 axes; and gradients of integers.
DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"]
DTYPES += ["float16", "bfloat16", "float32", "float64", "complex64", "complex128"]
MAX_RANK = 9
SKIPS = ["G2 gradient of integers"]
FEATURES = ["attributes", "strides", "negative_strides", "aliasing", "scalars", "casts", "saturation", "bool_bytes"]
FEATURES += ["out_of_place", "gradients", "errors"]


def upload(memory: Array) -> Any:
    """A tensor with these bytes, and with more up to a whole number of any elements."""
    return paddle.to_tensor(np.concatenate([memory, np.zeros(16 - len(memory) % 16, np.uint8)]))


def download(tensor: Any, size: int) -> Array:
    return np.frombuffer(ctypes.string_at(tensor.data_ptr(), size) if size else b"", np.uint8)


def view(buffer: Any, layout: Layout) -> Any:
    # `as_strided` is not built for the wide unsigned integers.
    flat = buffer.view(getattr(paddle, {"uint32": "int32", "uint64": "int64"}.get(layout.dtype, layout.dtype)))
    tensor = paddle.as_strided(flat, list(layout.shape), list(layout.strides), layout.offset * flat.element_size())
    dtype = getattr(paddle, layout.dtype)
    return tensor if tensor.dtype == dtype else tensor.view(dtype)


def value_of(case: Case, buffer: Any, x: Any) -> Any:
    if (scalars := case.scalars()) is not None:
        return from_scalars(x, case.value_shape, scalars)
    return view(buffer if case.value_in_x else upload(case.value_memory()), case.value)


def gradients(case: Case, out_grad: Any) -> Any:
    x, value = (paddle.zeros(shape, out_grad.dtype) for shape in (case.x.shape, case.value_shape))
    x.stop_gradient = value.stop_gradient = False
    return paddle.grad([set_value_(x.clone(), value, *case.attributes())], [x, value], [out_grad])


def run(case: Case) -> list[Json]:
    buffer = upload(case.memory)
    x, results = view(buffer, case.x), []
    try:
        if case.operation == "gradient":
            results = gradients(case, x)
        elif case.operation == "out_of_place":
            results = [set_value(x, value_of(case, buffer, x), *case.attributes())]
        else:
            set_value_(x, value_of(case, buffer, x), *case.attributes())
    except ValueError as error:
        raise refusal(error) from error
    finally:
        case.memory[:] = download(buffer, len(case.memory))
    return [output(case.x.dtype, own.shape, download(own, own.size * own.element_size())) for own in results]


paddle.disable_signal_handler()
subject = Subject(f"setitem in paddle {paddle.__version__}", DTYPES, MAX_RANK, FEATURES, run, skips=SKIPS)
serve(subject, take_standard_output())
