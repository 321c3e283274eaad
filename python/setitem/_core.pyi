from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "At",
    "Grid",
    "Piece",
    "Pieces",
    "Tensor",
    "__version__",
    "accumulate",
    "assign_scaled",
    "assign_where",
    "assign_within",
    "at",
    "copy",
    "gather",
    "knows",
    "numpy_factor",
    "numpy_index",
    "numpy_mask",
    "numpy_value",
    "set_max_threads",
    "write",
]
__version__: str

_Index: TypeAlias = tuple[Any, ...]
_Op: TypeAlias = Literal["add", "multiply", "minimum", "maximum"] | np.ufunc

@final
class At:
    def __setitem__(self, index: Any, value: Any, /) -> None: ...
    def __getitem__(self, index: Any, /) -> Any: ...
    def __delitem__(self, index: Any, /) -> None: ...

def at(x: Any, /, *, padded: bool = False) -> At:
    """`at(x)[index] = value` writes to `x` in place, and `at(x)[index]` reads a copy."""

def accumulate(
    x: Any, index: Any, value: Any, op: _Op = "add", *, scale: Any = None, offset: Any = None, padded: bool = False
) -> None:
    """Sets each element of `x[index]` to `element op (value * scale + offset)`. Repeated positions all apply."""

def assign_scaled(x: Any, index: Any, value: Any, scale: Any, offset: Any = None, *, padded: bool = False) -> None:
    """`x[index] = value * scale + offset`, in one pass."""

def assign_where(x: Any, mask: Any, value: Any) -> None:
    """`np.copyto(x, value, where=mask)`."""

def assign_within(x: Any, index: Any, source: Any) -> None:
    """`x[index] = x[source]`, without the copy that a read would make."""

def gather(
    x: Any,
    index: Any,
    *,
    out: Any = None,
    dtype: Any = None,
    scale: Any = None,
    offset: Any = None,
    padded: bool = False,
) -> Any:
    """Returns `x[index] * scale + offset`, in `out` or in a new row-major array of `dtype`."""

def copy(value: Any, dtype: Any = None, *, out: Any = None, scale: Any = None, offset: Any = None) -> Any:
    """Returns all of `value`, as `gather` would."""

def set_max_threads(count: int) -> None:
    """Limits each call of this process to `count` threads, the caller's included. 0 lifts the limit."""

# The rest is for the Python half.

def write(
    x: Any,
    index: Any,
    value: Any,
    op: str | None = None,
    scale: Any = None,
    offset: Any = None,
    mask: Any = None,
    padded: bool = False,
) -> None: ...
def knows(dtype: np.dtype[Any]) -> bool: ...
def numpy_value(given: Any, x: NDArray[Any], is_checked: bool, is_scaled: bool) -> NDArray[Any]: ...
def numpy_factor(given: Any) -> NDArray[Any]: ...
def numpy_mask(given: Any) -> NDArray[Any]: ...
def numpy_index(given: Any) -> _Index: ...

@final
class Tensor:
    def __new__(cls, shape: Sequence[int], dtype: str, cuda: int | None = None) -> Tensor: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...

@final
class Grid:
    def __new__(cls, shape: Sequence[int], sizes: Sequence[int | Sequence[int]]) -> Grid: ...
    def split(self, index: Any, value_shape: Sequence[int] | None = None, padded: bool = False) -> Pieces: ...

@final
class Pieces:
    @property
    def target_shape(self) -> tuple[int, ...]: ...
    def __iter__(self) -> Pieces: ...
    def __next__(self) -> Piece: ...

@final
class Piece:
    @property
    def chunk(self) -> tuple[int, ...]: ...
    @property
    def bounds(self) -> tuple[slice, ...]: ...
    @property
    def index(self) -> _Index: ...
    @property
    def part(self) -> _Index: ...
    @property
    def covers_chunk(self) -> bool: ...
