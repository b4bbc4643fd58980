"""A part that is presented again. Retrying must not wear the check down."""

from collections.abc import Sequence
from dataclasses import dataclass

from sightgate.rules.verdict import Outcome, Reason, Verdict

SEEN_BEFORE = "seen_before"
# Doubts of the part itself, which the luck of another picture could remove. A fault of the equipment is not one.
_SUSPICIONS = {"borderline", "novel", "layout", "uncertain", "disagreement", "undone", SEEN_BEFORE}


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """How an earlier inspection of the part stands."""

    inspection: str
    verdict: Verdict
    is_by_person: bool
    decided_at: float
    has_rejected_frame: bool

    @property
    def is_cleared(self) -> bool:
        return self.is_by_person and self.verdict.outcome is Outcome.PASS

    @property
    def is_suspect(self) -> bool:
        is_doubted = any(reason.code in _SUSPICIONS for reason in self.verdict.reasons)
        return not self.is_cleared and (self.verdict.outcome is Outcome.REJECT or self.has_rejected_frame or is_doubted)


def barring(earlier: Sequence[Sighting]) -> str:
    """The inspection that leaves the part to a person, or "". `earlier` is newest first.

    A person who passes the part lifts what was known of it by then, and nothing that came after.
    """
    cleared_at = float("-inf")
    for sighting in earlier:
        if sighting.is_cleared:
            cleared_at = max(cleared_at, sighting.decided_at)
        elif sighting.is_suspect and sighting.decided_at > cleared_at:
            return sighting.inspection
    return ""


def seen_before(inspection: str) -> Reason:
    return Reason(
        SEEN_BEFORE,
        f"this part id was rejected or doubted before (inspection {inspection}), so only a person can pass it. "
        "If different parts share ids on this line, lower the recipe's same_part_hours.",
    )
