"""What the thresholds are asked to achieve, and what they were shown to achieve."""

import math
from dataclasses import dataclass

from sightgate.errors import SightgateError
from sightgate.rules.verdict import Risk

CONFIDENCE = 0.95


@dataclass(frozen=True, kw_only=True)
class Aim:
    """State at most one of `recall`, `cost_ratio` and `fence`. With none, the risk level sets the recall."""

    risk: Risk = Risk.STANDARD
    recall: float | None = None
    cost_ratio: float | None = None
    fence: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "risk", Risk(self.risk))
        if (self.recall is not None) + (self.cost_ratio is not None) + self.fence > 1:
            raise SightgateError("State only one of a recall, a cost ratio and the fence rule.")
        if self.recall is not None and not 0 < self.recall < 1:
            raise SightgateError(f"The recall is {self.recall:g}, but must be above 0 and below 1, such as 0.99.")
        if self.cost_ratio is not None and not 0 < self.cost_ratio < math.inf:
            raise SightgateError(f"The cost ratio is {self.cost_ratio:g}, but must be a positive number, such as 50.")

    @property
    def max_escape_rate(self) -> float:
        if self.recall is not None:
            return 1 - self.recall
        return 0.05 if self.risk is Risk.STANDARD else 0.01

    @property
    def parts_needed(self) -> int:
        """Defective parts that, if none escapes, show the aim to be met."""
        return math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - self.max_escape_rate))

    def __str__(self) -> str:
        if self.cost_ratio is not None:
            return f"least cost, with an escape costing {self.cost_ratio:g} stopped good parts"
        if self.fence:
            return "box-plot fence on the uncertainty"
        return f"escape rate of {100 * self.max_escape_rate:.3g}% or less ({self.risk} risk)"


@dataclass(frozen=True, kw_only=True)
class EscapeBound:
    """A one-sided 95% upper bound on the share of defective parts, of known kinds, that pass."""

    upper: float | None
    escapes: int = 0
    parts: int = 0
    approximate: bool = False

    def meets(self, max_escape_rate: float) -> bool:
        return self.upper is not None and self.upper <= max_escape_rate

    def __str__(self) -> str:
        if self.upper is None:
            return "unknown (no defective parts were measured)"
        if self.parts == 0:
            return "0% (the model has no good class, so it passes nothing)"
        kind = "approximate, cross-fitted" if self.approximate else "held out"
        return f"at most {self.upper:.1%} with 95% confidence ({self.escapes} of {self.parts} defective parts; {kind})"
