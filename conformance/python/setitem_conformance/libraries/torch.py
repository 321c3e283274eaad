"""PyTorch's indexing and its gradient, `index_put_`, `scatter_reduce_` and `where`."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from .. import _reproducer as spell
from .._case import ML_DTYPES, Array, Case, Json, Layout, Unsupported, item_axes, output, refusal
from .._protocol import Subject

DTYPES = [
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
    *ML_DTYPES,
]
FEATURES = ["attributes", "index", "arrays", "strides", "aliasing", "casts", "gradients", "errors"]
FEATURES += ["accumulate", "assign_where", "assign_scaled", "take", "array_gradients", "assign_with", "masked_updates"]
REDUCTIONS = {"multiply": "prod", "minimum": "amin", "maximum": "amax"}
ERRORS = (IndexError, ValueError, TypeError, RuntimeError, OverflowError, SystemError)


def upload(memory: Array, dtype: str) -> Any:
    # One spare element, since an empty tensor cannot be viewed as another dtype.
    spare = np.zeros(getattr(torch, dtype).itemsize, np.uint8)
    return torch.tensor(np.concatenate([memory, spare])).view(getattr(torch, dtype))


def to_bytes(tensor: Any) -> Any:
    dense = torch.empty(tensor.numel() + 1, dtype=tensor.dtype, device="cpu")
    dense[:-1] = tensor.detach().reshape(-1).cpu()
    return dense.view(torch.uint8).numpy()[: -tensor.element_size()]


def view(buffer: Any, layout: Layout) -> Any:
    return buffer.as_strided(layout.shape, layout.strides, layout.offset)


def on_device(index: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(torch.tensor(item) if isinstance(item, np.ndarray) else item for item in index)


def terms(case: Case) -> str:
    return spell.terms(case, "{}.to(torch.{})".format, "torch.tensor({}, dtype=torch.float64)".format)


def any_write(case: Case) -> list[str]:
    """The calls that accumulate take no slices and no mask, so the index is turned into places in a flat x."""
    lines = ["flat, places = x.flatten().clone(), torch.arange(x.numel()).view(x.shape)[{index}]"]
    lines += ["terms = x.new_empty(places.shape)", f"terms[...] = {terms(case)}"]
    if "mask" in case.options:
        lines += ["kept = torch.empty(places.shape, dtype=torch.bool)", "kept[...] = mask"]
        lines.append("places, terms = places[kept], terms[kept]")
    reduction = case.options.get("reduction")
    if reduction in REDUCTIONS:
        lines.append(f"flat.scatter_reduce_(0, places.flatten(), terms.flatten(), '{REDUCTIONS[reduction]}')")
    else:
        lines.append(f"flat.index_put_((places,), terms, accumulate={reduction == 'add'})")
    return [*lines, "x[...] = flat.view(x.shape)"]


def statements(case: Case) -> list[str]:
    match case.operation:
        case "accumulate" | "assign_with":
            return any_write(case)
        case "assign_where":
            return ["x[{index}] = torch.where(mask, {value}, x[{index}])"]
        case "assign_scaled":
            return [f"x[{{index}}] = {terms(case)}.to(x.dtype)"]
        case "take":
            return ["x = x[{index}]"]
        case _:
            return ["x[{index}] = {value}"]


def apply(case: Case) -> list[Json]:
    buffer, source = upload(case.memory, case.x.dtype), case.source()
    names = {"torch": torch, "x": view(buffer, case.x), "index": on_device(case.index())}
    names["source"] = None if source is None else on_device(source)
    for name, (layout, memory) in case.tensors().items():
        names[name] = view(buffer if memory is case.memory else upload(memory, layout.dtype), layout)
    if "mask" in case.options:
        names["mask"] = torch.tensor(case.mask())
    try:
        result = spell.execute(statements(case), names)
    except ERRORS as error:
        if "not implemented for" in str(error):
            raise Unsupported("a dtype that the kernel is not built for") from error
        raise refusal(error) from error
    finally:
        case.memory[:] = to_bytes(buffer)[: case.memory.size]
    return [output(case.x.dtype, result.shape, to_bytes(result))] if case.operation == "take" else []


def forwards(index: tuple[Any, ...], shape: tuple[int, ...]) -> tuple[tuple[Any, ...], list[int]]:
    """An index with small positive steps for the same elements, and the target axes, from the end, that it reverses."""
    if any(isinstance(item, np.ndarray) for item in index):
        return index, []
    items: list[Any] = []
    reversed_axes, target_rank = [], 0
    axes = item_axes(index, len(shape))
    used = sum(item is not None and item is not ... for item in index)
    for item, axis in zip(index, axes, strict=True):
        if isinstance(item, slice) and axis < len(shape) and item.step != 0:
            chosen = range(shape[axis])[item]
            if chosen.step < 0:
                chosen = chosen[::-1]
                reversed_axes.append(target_rank)
            item = slice(chosen[0], chosen[-1] + 1, min(chosen.step, shape[axis])) if chosen else slice(0)
        target_rank += len(shape) - used if item is ... else not isinstance(item, int)
        items.append(item)
    if not any(item is ... for item in index):
        target_rank += len(shape) - used
    return tuple(items), [axis - target_rank for axis in reversed_axes]


def gradient(case: Case) -> list[Json]:
    dtype = getattr(torch, case.x.dtype)
    if not (dtype.is_floating_point or dtype.is_complex):
        raise Unsupported("gradients of integers")
    x, value = (torch.zeros(shape, dtype=dtype, requires_grad=True) for shape in (case.x.shape, case.value_shape))
    output_gradient = view(upload(case.memory, case.x.dtype), case.x)
    index, reversed_axes = forwards(case.index(), case.x.shape)
    index = on_device(index)
    try:
        y = x.clone()
        y[index] = value.flip([axis for axis in reversed_axes if axis >= -value.ndim])
        gradients = torch.autograd.grad(y, [x, value], output_gradient, materialize_grads=True)
    except ERRORS as error:
        raise refusal(error) from error
    return [output(case.x.dtype, found.shape, to_bytes(found)) for found in gradients]


def run(case: Case) -> list[Json]:
    return gradient(case) if case.operation == "gradient" else apply(case)


def spell_tensor(array: str, dtype: str = "") -> str:
    return f"torch.tensor({array})" + (f".view(torch.{dtype})" if dtype in ML_DTYPES else "")


def spell_buffer(layout: Layout, memory: Array) -> str:
    return spell_tensor(spell.buffer(layout, memory), layout.dtype)


def spell_view(layout: Layout, memory: Array, name: str | None = None) -> str:
    if name is None and spell.fills(layout, memory):
        return spell_tensor(spell.dense(layout, memory), layout.dtype)
    return f"{name or spell_buffer(layout, memory)}.as_strided({layout.shape}, {layout.strides}, {layout.offset})"


def reproduce(case: Case) -> list[str]:
    device = torch.get_default_device()
    lines = ["import numpy as np", "import torch"]
    lines += [] if device.type == "cpu" else [f"torch.set_default_device('{device}')"]
    if case.operation != "gradient":
        indices = case.index(), case.source()
        return lines + spell.program(case, statements(case), indices, spell_view, spell_buffer, spell_tensor)
    index, reversed_axes = forwards(case.index(), case.x.shape)
    flips = [axis for axis in reversed_axes if axis >= -len(case.value_shape)]
    for name, shape in (("x", case.x.shape), ("value", case.value_shape)):
        lines.append(f"{name} = torch.zeros({shape}, dtype=torch.{case.x.dtype}, requires_grad=True)")
    return [
        *lines,
        "y = x.clone()",
        f"y[{spell.subscript(index, spell_tensor)}] = value.flip({flips})",
        f"gradients = torch.autograd.grad(y, [x, value], {spell_view(case.x, case.memory)}, materialize_grads=True)",
        "print(*gradients)",
    ]


def subject(device: str) -> Subject:
    if device != "cpu":
        torch.set_default_device(device)
    # The first gradient imports more of PyTorch, which would count against one case's time.
    leaf = torch.zeros(1, requires_grad=True)
    torch.autograd.grad(leaf.clone(), [leaf], torch.ones_like(leaf))
    name = f"torch {torch.__version__} on {device}"
    return Subject(name, DTYPES, 25, FEATURES, run, reproduce, ["G2 gradient of integers"])
