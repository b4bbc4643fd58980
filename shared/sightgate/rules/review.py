"""Which queue a held part joins, when people's answers settle it, and which automatic decisions are audited."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

from sightgate.rules.draw import steady_draw
from sightgate.rules.verdict import Outcome, Reason, Risk

# A person answers these by looking at the part. Any other reason lies with the equipment.
_ABOUT_THE_PART = {
    "borderline",
    "novel",
    "layout",
    "seen_before",
    "disagreement",
    "uncertain",
    "defect",
    "assist",
    "bound_not_met",
    "undone",
}
_RISK_LEVELS = {Risk.STANDARD: 0, Risk.HIGH: 1, Risk.ASSIST: 2}
_RAISED_AUDIT_FACTOR, _LEAST_RAISED_AUDIT_RATE = 5, 0.1


class Cause(NamedTuple):
    code: str
    # Empty where no one camera is at fault.
    view: str


def equipment_cause(of_part: Sequence[Reason], by_view: Mapping[str, Sequence[Reason]]) -> Cause | None:
    """`by_view` has every view that the line expects, with no reasons where its frame came and raised none."""
    candidates = [Cause(reason.code, view) for view, reasons in by_view.items() for reason in reasons]
    candidates += [Cause(reason.code, "") for reason in of_part]
    return next((cause for cause in candidates if cause.code not in _ABOUT_THE_PART), None)


class Rank(NamedTuple):
    """The lowest is reviewed first: by deadline, and within one minute by risk."""

    due: float
    calm: float


def rank(due: float, risk: Risk, defect_score: float) -> Rank:
    return Rank(60.0 * math.ceil(due / 60), -(_RISK_LEVELS[risk] + 0.5 + math.atan(defect_score) / math.pi))


class Step(StrEnum):
    DECIDED = "decided"
    AWAITS_SECOND = "awaits_second"
    ESCALATED = "escalated"


def settle(reviewer: str, outcome: Outcome, earlier: Mapping[str, str], needed: int) -> tuple[Step, str | None]:
    """What follows from an answer, and who seconds it. `earlier` are outcomes by reviewer. Review means escalate."""
    if outcome is Outcome.REVIEW:
        return Step.ESCALATED, None
    if needed == 1:
        return Step.DECIDED, None
    others = {name: said for name, said in earlier.items() if name != reviewer}
    if seconder := next((name for name, said in others.items() if said == outcome), None):
        return Step.DECIDED, seconder
    return Step.ESCALATED if others else Step.AWAITS_SECOND, None


def audit_chance(rate: float, *, is_raised: bool, is_below_minimum: bool) -> float:
    """It depends only on the past, so its inverse is a fair weight."""
    if is_below_minimum:
        return 1.0
    return min(1.0, max(_RAISED_AUDIT_FACTOR * rate, _LEAST_RAISED_AUDIT_RATE)) if is_raised else rate


def audit_draw(inspection: str) -> float:
    """Uniform from 0 to 1, and the same on every delivery."""
    return steady_draw(f"audit/{inspection}")
