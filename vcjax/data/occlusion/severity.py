"""How much to hide."""

import dataclasses

from vcjax.errors import InputError

MAX_COUNT = 20


@dataclasses.dataclass(frozen=True)
class Severity:
    """`count` occluders for each object, which together hide from `low` to `high` of it."""

    count: int
    low: float
    high: float

    def __post_init__(self) -> None:
        if self.count not in range(1, MAX_COUNT + 1):
            raise InputError(f"The count of occluders must be a whole number from 1 to {MAX_COUNT}, not {self.count}.")
        if not 0 <= self.low < self.high <= 1:
            raise InputError(f"The hidden range needs 0 <= LOW < HIGH <= 1, as in 0.2 0.4, not {self.low} {self.high}.")

    @classmethod
    def of(cls, level: int | None, count: int | None, hidden: tuple[float, float] | None) -> "Severity":
        """One of the paper's levels, whose count or range may be overridden; or else both of those."""
        if level is not None:
            if level not in LEVELS:
                raise InputError(f"The level must be 1, 5 or 9, not {level!r}.")
            count = LEVELS[level].count if count is None else count
            hidden = hidden or (LEVELS[level].low, LEVELS[level].high)
        if count is None or hidden is None:
            raise InputError("Say how much to hide: give a level (1, 5 or 9), or both a count and a hidden range.")
        return cls(count, *hidden)

    def allows(self, hidden: float) -> bool:
        return self.low <= hidden <= self.high


LEVELS = {1: Severity(2, 0.2, 0.4), 5: Severity(3, 0.4, 0.6), 9: Severity(4, 0.6, 0.8)}  # Fig. 4
