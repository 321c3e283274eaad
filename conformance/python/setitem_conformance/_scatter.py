"""A subject that is one kernel, `store(cache, slots, value)`, on NumPy arrays or PyTorch tensors."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence

import numpy as np

from . import _reproducer as spell
from ._case import ML_DTYPES, Array, Case, Crashed, Json, Layout, refusal, storage
from ._function import Call
from ._protocol import Subject

# Bytes on both sides of each buffer. A block that is not masked runs into them, and so damages nothing else.
MARGIN, MARGIN_BYTE = 1 << 16, 0x5A
# That of each operand's first element, as of a new tensor on a GPU.
ALIGNMENT = 256


class Operand:
    """A tensor in a copy of its buffer, with margins. It is a NumPy array, unless there is a `device`."""

    def __init__(self, layout: Layout, memory: Array, device: str | None) -> None:
        size = np.dtype(storage(layout.dtype)).itemsize
        whole = np.full(memory.size + 2 * MARGIN + ALIGNMENT, MARGIN_BYTE, np.uint8)
        if device is None:
            self._whole, address = whole, whole.ctypes.data
        else:
            torch = importlib.import_module("torch")
            self._whole = torch.tensor(whole, device=device)
            address = self._whole.data_ptr()
        start = MARGIN + -(address + layout.offset * size) % ALIGNMENT
        self._span = slice(start, start + memory.size)
        buffer = self._whole[self._span]
        if device is None:
            buffer[...] = memory
            self.view = layout.over(buffer)
        else:
            buffer[...] = torch.tensor(memory)
            elements = buffer.view(getattr(torch, layout.dtype))
            self.view = elements.as_strided(layout.shape, layout.strides, start // size + layout.offset)

    def after(self) -> tuple[Array, bool]:
        """Its buffer as it is now, and whether the margins are whole. An error of the device is raised here."""
        whole: Array = self._whole if isinstance(self._whole, np.ndarray) else self._whole.cpu().numpy()
        margins = whole[: self._span.start], whole[self._span.stop :]
        return whole[self._span], all((margin == MARGIN_BYTE).all() for margin in margins)


def guards(layout: Layout, memory: Array) -> Array:
    """The elements of a buffer, with its first in the place of each that is the tensor's."""
    elements = memory.copy().view(storage(layout.dtype))
    layout.over(elements.view(np.uint8), elements.dtype)[...] = elements[0]
    return elements


def subject_of(
    store: Callable[..., object],
    call: Call,
    *,
    form: Json,
    dtypes: Sequence[str],
    slot_dtypes: Sequence[str],
    features: Sequence[str],
    device: str | None,
) -> Subject:
    if device is not None:
        # A device that is not there is no fault of the kernel.
        importlib.import_module("torch").zeros(1, device=device).cpu()
    elif ML_DTYPES.keys() & {*dtypes, *form["value_dtypes"]}:
        importlib.import_module("ml_dtypes")

    def inputs(case: Case) -> dict[str, tuple[Layout, Array]]:
        (slots,), dtype = case.index(), slot_dtypes[case.request["route"] % len(slot_dtypes)]
        return {"slots": (Layout(dtype, slots.shape, (1,), 0), slots.astype(dtype).view(np.uint8)), **case.tensors()}

    def run(case: Case) -> list[Json]:
        cache = Operand(case.x, case.memory, device)
        others = [Operand(layout, memory, device) for layout, memory in inputs(case).values()]
        try:
            store(cache.view, *(operand.view for operand in others))
        except Exception as error:
            raise refusal(error) from error
        finally:
            before = guards(case.x, case.memory).tobytes()
            case.memory[...], has_margins = cache.after()
            # The suite sees a write that has also reached a guard row.
            if not has_margins and guards(case.x, case.memory).tobytes() == before:
                raise Crashed("it wrote outside x, and beyond the guard rows")
        return []

    def tensor(array: str, dtype: str) -> str:
        if device is None:
            return spell.typed(array, dtype)
        return f"torch.tensor({array}, device='{device}')" + f".view(torch.{dtype})" * (dtype in ML_DTYPES)

    def reproduce(case: Case) -> list[str]:
        x, guarded = case.x, guards(case.x, case.memory)
        size = guarded.itemsize
        view = f"memory.as_strided({x.shape}, {x.strides}, {x.offset})"
        if device is None:
            view = (
                f"np.ndarray({x.shape}, memory.dtype, memory, {x.offset * size}, {tuple(n * size for n in x.strides)})"
            )
        lines = [f"memory = {tensor(spell.array(guarded), x.dtype)}", f"x = {view}  # the cache"]
        lines.append(f"x[...] = {tensor(spell.dense(x, case.memory), x.dtype)}")
        named = inputs(case)
        lines += [f"{name} = {tensor(spell.dense(*own), own[0].dtype)}" for name, own in named.items()]
        imports = [*spell.numpy_imports(lines), *["import torch"] * (device is not None), *call.imports]
        return [*imports, *lines, call.spelt(", ".join(["x", *named])), "print(x, memory)"]

    return Subject(call.name, dtypes, 3, features, run, reproduce, scatter=form)
