"""Tells whose an array is, without importing a library that the program has not."""

import importlib
import os
import sys
import threading
from typing import Any

# A fork waits for this, since a child would inherit the lock of a module that is half imported.
_importing = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
    )


def load(name: str) -> Any:
    """A module of this package that imports another library."""
    with _importing:
        return importlib.import_module(f".{name}", __package__)


def _is_instance(array: object, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def is_masked(array: object) -> bool:
    return _is_instance(array, "numpy.ma", "MaskedArray")


def is_torch(array: object) -> bool:
    return _is_instance(array, "torch", "Tensor")


def is_dask(array: object) -> bool:
    """Under the array-expression back end, the public class is another than the core's."""
    return _is_instance(array, "dask.array", "Array") or _is_instance(array, "dask.array.core", "Array")


def is_zarr(array: object) -> bool:
    return _is_instance(array, "zarr", "Array")


def is_xarray(array: object) -> bool:
    return _is_instance(array, "xarray", "DataArray") or _is_instance(array, "xarray", "Variable")
