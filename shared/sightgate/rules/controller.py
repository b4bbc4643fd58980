"""The safe-output controller: when an inspection gets a revision, and what it says."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sightgate.rules.judge import Policy, apply_policy, judge_part
from sightgate.rules.products import DOUBTS
from sightgate.rules.repeats import seen_before
from sightgate.rules.verdict import GOOD, Outcome, Reason, Risk, Verdict, hold

REINSPECT = "reinspect"
NO_MODEL = Reason("no_model", "the line has no model yet.")


@dataclass(frozen=True, kw_only=True)
class Report:
    view: str
    recipe: str
    # None while the frame is being scored.
    verdict: Verdict | None


@dataclass(frozen=True, kw_only=True)
class Revision:
    number: int
    verdict: Verdict
    decided_by: str | None = None
    drives_gate: bool = False


@dataclass(frozen=True, kw_only=True)
class Inspection:
    # Empty if the recipe cannot be read.
    views: Sequence[str]
    # None if the line has no model.
    policy: Policy | None
    deadline: float
    reports: Sequence[Report]
    standing: Revision | None
    # Why the line is stopped, which may be empty. None while it runs.
    stop_note: str | None = None
    # Uploaded for decision support.
    is_case: bool = False
    # The earlier inspection of this part that leaves it to a person, if there is one.
    barred_by: str = ""
    # An earlier inspection of this part is still being scored, and may turn out to bar it.
    awaits_earlier: bool = False


def advance(inspection: Inspection, now: float, fresh: Sequence[Verdict]) -> Revision | None:
    """The revision that the evidence calls for now, if any. `fresh` are the verdicts that have just come in."""
    verdict, standing = _weigh(inspection), inspection.standing
    if standing is None:
        return _first_revision(inspection, verdict, now)
    # Late evidence may reject, or cast doubt on a pass. It never lifts a hold. A person is overruled only by a
    # defect that they have not seen.
    news = [frame for frame in fresh if frame.outcome is Outcome.REJECT or not standing.decided_by]
    if not news or verdict.outcome in (Outcome.PASS, standing.verdict.outcome):
        return None
    if verdict.outcome is Outcome.REJECT or standing.verdict.outcome is Outcome.PASS:
        return Revision(number=standing.number + 1, verdict=verdict)
    return None


def apply_review(
    standing: Revision,
    *,
    saw: int,
    reviewer: str,
    outcome: Outcome,
    label: str | None,
    seconded_by: str = "",
    reinspect: bool = False,
) -> Revision | None:
    """A person's answer is the next revision, unless they were looking at an older one."""
    if saw != standing.number or not reviewer:
        return None
    reason = Reason("reviewed", f"{' and '.join(filter(None, (seconded_by, reviewer)))} answered {outcome}.")
    if outcome is Outcome.REVIEW:
        undone = Reason("undone", f"{reviewer} took an answer back.")
        reason = Reason(REINSPECT, f"{reviewer} asks for the part to be presented again.") if reinspect else undone
    verdict = Verdict(outcome, GOOD if outcome is Outcome.PASS else label, (reason,))
    return Revision(number=standing.number + 1, verdict=verdict, decided_by=reviewer)


def awaits_person(verdict: Verdict) -> bool:
    return verdict.outcome is Outcome.REVIEW and all(reason.code != REINSPECT for reason in verdict.reasons)


def needs_recall(before: Revision | None, after: Revision) -> bool:
    return before is not None and before.verdict.outcome is Outcome.PASS and after.verdict.outcome is not Outcome.PASS


def _weigh(inspection: Inspection) -> Verdict:
    if not inspection.views:
        return hold(Reason("error", "the recipe or its model cannot be read from the store."))
    if inspection.policy is None:
        found = (reason for report in inspection.reports if report.verdict for reason in report.verdict.reasons)
        return hold(next((reason for reason in found if reason.code in DOUBTS), NO_MODEL))
    if len({report.recipe for report in inspection.reports}) > 1:
        return hold(Reason("mixed_recipes", "the part's frames were taken under different recipes."))
    scored = [(report.view, report.verdict) for report in inspection.reports if report.verdict]
    policy = replace(inspection.policy, risk=Risk.ASSIST) if inspection.is_case else inspection.policy
    verdict = apply_policy(judge_part(scored, inspection.views), policy)
    if inspection.barred_by and verdict.outcome is not Outcome.REJECT:
        verdict = hold(*verdict.reasons, seen_before(inspection.barred_by), label=verdict.label)
    if inspection.stop_note is not None and not inspection.is_case:
        return hold(
            Reason("stopped", f"the line is stopped. {inspection.stop_note}".strip()),
            *verdict.reasons,
            label=verdict.label,
        )
    return verdict


def _first_revision(inspection: Inspection, verdict: Verdict, now: float) -> Revision | None:
    reports = inspection.reports
    complete = all(report.verdict for report in reports) and {r.view for r in reports} >= set(inspection.views)
    if now <= inspection.deadline:
        must_wait = inspection.awaits_earlier and verdict.outcome is Outcome.PASS
        decided = (complete and not must_wait) or verdict.outcome is Outcome.REJECT
        return Revision(number=1, verdict=verdict, drives_gate=not inspection.is_case) if decided else None
    if verdict.outcome is not Outcome.REJECT:
        late = Reason("late", "the part was not decided by its deadline.")
        verdict = hold(late, *verdict.reasons, label=verdict.label)
    return Revision(number=1, verdict=verdict)
