"""A workload's index as Python objects."""

from typing import Any


def parse(text: str, arrays: dict[str, Any]) -> tuple[Any, ...]:
    known = {"...": ..., "None": None} | arrays

    def item(part: str) -> Any:
        if part in known:
            return known[part]
        numbers = [int(number) if number.strip() else None for number in part.split(":")]
        return slice(*numbers) if ":" in part else numbers[0]

    return tuple(item(part.strip()) for part in text.split(","))


def forwards(index: tuple[Any, ...], shape: list[int]) -> tuple[tuple[Any, ...], list[int]]:
    """The same selection with positive steps, and the axes of it that are then reversed."""
    if not any(isinstance(item, slice) and (item.step or 1) < 0 for item in index):
        return index, []
    named = sum(item is not None and item is not ... for item in index)
    extents, whole = iter(shape), [slice(None)] * (len(shape) - named)
    items: list[Any] = []
    flips = []
    for item in [one for given in index for one in (whole if given is ... else [given])]:
        extent = 1 if item is None else next(extents)
        if isinstance(item, slice) and (item.step or 1) < 0:
            flips.append(sum(not isinstance(earlier, int) for earlier in items))
            taken = range(extent)[item]
            item = slice(taken[-1], taken[0] + 1, -taken.step)
        items.append(item)
    return tuple(items), flips
