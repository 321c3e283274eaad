"""Python's side of the DLPack example: assigns to any library's arrays in Rust, and lends Rust's tensors to them.

Build the library with `cargo build -p example-dlpack`, and name it in RUST_TENSORS if it is not in target/debug.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import byref, c_bool, c_char_p, c_float, c_int32, c_size_t, c_uint16, c_uint32, c_void_p, py_object
from pathlib import Path
from typing import Any

CPU, CUDA = 1, 2
NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
USED_NAMES = {True: b"used_dltensor_versioned", False: b"used_dltensor"}

FILE = {"darwin": "libexample_dlpack.dylib", "win32": "example_dlpack.dll"}.get(sys.platform, "libexample_dlpack.so")
library = ctypes.CDLL(
    os.environ.get("RUST_TENSORS") or str(Path(__file__).resolve().parents[2] / "target/debug" / FILE)
)


class Capsule(ctypes.Structure):
    _fields_ = [("managed", c_void_p), ("is_versioned", c_bool)]


def _python(name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


# Capsules go by address, since one that is being destroyed must not gain a reference.
_new_capsule = _python("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
_has_name = _python("PyCapsule_IsValid", ctypes.c_int, c_void_p, c_char_p)
_pointer = _python("PyCapsule_GetPointer", c_void_p, c_void_p, c_char_p)
_rename = _python("PyCapsule_SetName", ctypes.c_int, c_void_p, c_char_p)


def _call(name: str, *arguments: Any) -> None:
    function = library[name]
    function.restype = c_char_p
    if message := function(*arguments):
        raise ValueError(message.decode())


def contents(address: int) -> Capsule | None:
    """What the capsule at this address holds, unless a consumer has taken it."""
    for is_versioned, name in NAMES.items():
        if _has_name(address, name):
            return Capsule(_pointer(address, name), is_versioned)
    return None


def _export(array: Any) -> object:
    kind, ordinal = array.__dlpack_device__()
    if kind != CUDA:
        return array.__dlpack__(max_version=(1, 0))
    stream = c_size_t()
    _call("cuda_stream", c_uint32(ordinal), byref(stream))
    return array.__dlpack__(max_version=(1, 0), stream=stream.value)


def _take(capsule: object) -> Capsule:
    taken = contents(id(capsule))
    if taken is None:
        raise TypeError("__dlpack__ did not return a DLPack capsule")
    _rename(id(capsule), USED_NAMES[taken.is_versioned])
    return taken


def assign(x: Any, index: str, value: Any) -> None:
    """`x[index] = value`, for any two arrays that speak DLPack."""
    target, source, text = _export(x), _export(value), index.encode()
    _call("assign", _take(target), text, _take(source))


def _discard_if_unused(address: int) -> None:
    if unused := contents(address):
        library.discard(unused)


_destructor = ctypes.CFUNCTYPE(None, c_void_p)(_discard_if_unused)


class Counting:
    """A float32 matrix that Rust owns. Pass it to `numpy.from_dlpack` or `torch.from_dlpack`."""

    def __init__(self, rows: int, columns: int, *, cuda: int | None = None, read_only: bool = False) -> None:
        self._tensor, self._cuda, self._read_only = c_void_p(), cuda, read_only
        _call("counting", c_uint16(rows), c_uint16(columns), c_int32(-1 if cuda is None else cuda), byref(self._tensor))

    def __del__(self) -> None:
        if self._tensor:
            library.release(self._tensor)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CPU, 0) if self._cuda is None else (CUDA, self._cuda)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,  # Rust waits for its own stream, so the tensor is ready on any.
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("this tensor is lent where it is, and never copied")
        is_versioned, managed = max_version is not None and max_version[0] >= 1, c_void_p()
        _call("export", self._tensor, c_bool(is_versioned), c_bool(self._read_only), byref(managed))
        return _new_capsule(managed, NAMES[is_versioned], _destructor)

    def sum(self) -> float:
        """Summed in Rust. An error while a consumer may write to the tensor."""
        total = c_float()
        _call("sum", self._tensor, byref(total))
        return total.value
