from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Report = Callable[[int, int], object]

current: ContextVar[Report | None] = ContextVar("setitem.progress", default=None)


@contextlib.contextmanager
def progress(report: Report) -> Iterator[None]:
    """Inside this block, each write to a Zarr array calls `report(done, total)`, which count chunks or shards.

    It is called on the writing thread, before the first chunk and after each. If it raises, the write stops.
    """
    token = current.set(report)
    try:
        yield
    finally:
        current.reset(token)
