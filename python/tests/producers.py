"""DLPack producers that wrap an array, each with one oddity."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

#: Whether NumPy speaks DLPack 1.0, whose struct has a version and flags.
IS_VERSIONED = np.lib.NumpyVersion(np.__version__) >= "2.1.0"

_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# Places in `DLManagedTensorVersioned`, in words of 64 bits.
VERSION, FLAGS, DATA, DEVICE, STRIDES, BYTE_OFFSET = 0, 3, 4, 5, 8, 9


def words_of(capsule: object) -> Any:
    return (ctypes.c_uint64 * 10).from_address(_pointer(capsule, b"dltensor_versioned"))


class Producer:
    """It has nothing but DLPack."""

    def __init__(self, array: Any) -> None:
        self.array = array

    def __dlpack_device__(self) -> Any:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        return self.array.__dlpack__(**options)


class Legacy(Producer):
    """Older than DLPack 1.0."""

    def __dlpack__(self, stream: int | None = None) -> Any:  # type: ignore[override]
        return self.array.__dlpack__(stream=stream)


class Edited(Producer):
    """It adds these numbers to the words of its struct."""

    def __init__(self, array: Any, additions: dict[int, int]) -> None:
        self.array, self.additions = array, additions

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self.array.__dlpack__(**options)
        for place, addition in self.additions.items():
            words_of(capsule)[place] += addition
        return capsule


def offset(array: Any) -> Edited:
    """The same elements, with part of their address in `byte_offset`, which NumPy itself leaves at 0."""
    return Edited(array, {DATA: -40, BYTE_OFFSET: 40})
