"""Outcomes and the reasons for them."""

from dataclasses import dataclass
from enum import StrEnum

GOOD = "good"


class Outcome(StrEnum):
    PASS = "pass"
    REJECT = "reject"
    REVIEW = "review"


class Risk(StrEnum):
    STANDARD = "standard"
    HIGH = "high"
    ASSIST = "assist"


@dataclass(frozen=True)
class Reason:
    """`code` is stable, for programs; `text` is for people."""

    code: str
    text: str

    def __str__(self) -> str:
        return f"{self.code}: {self.text}"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    label: str | None = None
    reasons: tuple[Reason, ...] = ()


def hold(*reasons: Reason, label: str | None = None) -> Verdict:
    return Verdict(Outcome.REVIEW, label, reasons)
