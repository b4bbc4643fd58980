"""What a monitor reports, and what keeps it from reporting one condition twice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

# A condition is over once there has been no sign of it for this many frames.
CALM_FRAMES = 1000
# One that lasts for this many has become what is usual.
ACCEPTED_FRAMES = 10_000


class Kind(StrEnum):
    FROZEN = "frozen"
    SILENT = "silent"
    REJECT_RATE = "reject_rate"
    REVIEW_RATE = "review_rate"
    INPUT_SHIFT = "input_shift"
    FEATURE_SHIFT = "feature_shift"
    SCORE_SHIFT = "score_shift"
    OSCILLATION = "oscillation"
    FORECAST = "forecast"


@dataclass(frozen=True)
class Chart:
    title: str
    values: Sequence[float]
    limits: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Finding:
    kind: Kind
    text: str
    chart: Chart


@dataclass
class Latch:
    # Frames since the condition began, or None while there is none.
    lasted: int | None = None
    calm: int = 0

    def trips(self, frames: int, *, alarming: bool, lingering: bool = False) -> bool:
        """Has a new condition begun? `lingering` is a weaker sign, which only keeps one from ending."""
        self.calm = 0 if alarming or lingering else self.calm + frames
        if self.lasted is None:
            self.lasted = 0 if alarming else None
            return alarming
        self.lasted = None if self.calm >= CALM_FRAMES else self.lasted + frames
        return False


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{max(2, seconds):.0f} seconds"
