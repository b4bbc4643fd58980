"""What the test campaign found: how held-out frames fared as each fault grew."""

from dataclasses import dataclass

MOST_HELD = 0.2


@dataclass(frozen=True, kw_only=True)
class Step:
    """Counts of frames that the model decided rightly while they were clean, judged with no domain checks."""

    level: float
    right: int
    held: int
    wrong: int
    # Those that the domain checks, as finally set, hold at this level.
    outside: int = 0

    @property
    def frames(self) -> int:
        return self.right + self.held + self.wrong

    @property
    def is_worse(self) -> bool:
        return self.wrong > 0 or self.held > MOST_HELD * self.frames


@dataclass(frozen=True, kw_only=True)
class Curve:
    fault: str
    # What a level counts.
    unit: str
    steps: tuple[Step, ...]

    @property
    def borne(self) -> int:
        """How many steps come before the decisions first get worse."""
        return next((number for number, step in enumerate(self.steps) if step.is_worse), len(self.steps))
