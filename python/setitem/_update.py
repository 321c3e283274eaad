from typing import Any, NamedTuple


class Update(NamedTuple):
    """What happens to each element on its way. The fields are the last arguments of `_core.write`."""

    op: str | None = None
    scale: Any = None
    offset: Any = None
    mask: Any = None
    padded: bool = False

    @property
    def is_scaled(self) -> bool:
        return self.scale is not None or self.offset is not None

    @property
    def is_checked(self) -> bool:
        """Whether an integer `x` takes only integers that fit."""
        return not self.is_scaled and (self.op is not None or self.mask is not None)
