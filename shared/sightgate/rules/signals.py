"""What a revision tells the gate, and the people who handle a part that has moved on."""

from enum import StrEnum

from sightgate.rules.controller import Revision, awaits_person
from sightgate.rules.verdict import Outcome, Verdict


class Instruction(StrEnum):
    RELEASE = "release"
    FETCH_BACK = "fetch_back"
    SCRAP = "scrap"
    HOLD = "hold"
    PRESENT_AGAIN = "present_again"


def may_move_gate(revision: Revision, deadline: float, now: float) -> bool:
    """After the deadline, the part at the gate is another one."""
    return revision.number == 1 and revision.drives_gate and now < deadline


def gate_outcome(first: Outcome, standing: Outcome) -> Outcome:
    """A later revision can take a pass away on its way to the gate, but never gives one."""
    return standing if first is Outcome.PASS else first


def instruction(before: Outcome, after: Verdict) -> Instruction | None:
    """For a later revision. None if the part stays where it is."""
    if before is Outcome.PASS:
        return None if after.outcome is Outcome.PASS else Instruction.FETCH_BACK
    if after.outcome is Outcome.REVIEW and not awaits_person(after):
        return Instruction.PRESENT_AGAIN
    moves = {Outcome.PASS: Instruction.RELEASE, Outcome.REJECT: Instruction.SCRAP, Outcome.REVIEW: Instruction.HOLD}
    return None if after.outcome is before else moves[after.outcome]
