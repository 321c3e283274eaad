from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar

Report = Callable[[int, int], object]

current: ContextVar[Report | None] = ContextVar("setitem.progress", default=None)


@contextlib.contextmanager
def progress(report: Report) -> Iterator[None]:
    """Inside this block, each write to a Zarr array calls `report(done, total)`, which count its parts.

    A part is a shard, a chunk, or a few small chunks. `report` is called on the writing thread, before the first part and
    after each. If it raises, the write stops.
    """
    token = current.set(report)
    try:
        yield
    finally:
        current.reset(token)
