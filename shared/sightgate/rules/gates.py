"""What a candidate must show before it replaces the model in use."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum

from sightgate.rules.judge import Policy
from sightgate.rules.verdict import GOOD, Outcome, Risk

# With a smaller effective sample, a share says nothing.
FEWEST_SAMPLED = 20
# Of a class that the model in use rejects, the share that a candidate may hold instead.
_MOST_LOST = 0.2
_MOST_EXTRA_REJECTS = 0.02


@dataclass(frozen=True)
class Answer:
    outcome: Outcome
    label: str | None = None


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One presentation of a part to both models."""

    id: str
    part: str
    # What a person saw. None if nobody has looked.
    label: str | None
    # How many of the line's parts it stands for. 0 unless it was drawn at random.
    weight: float = 0
    # None on a line with no model.
    current: Answer | None
    candidate: Answer

    @property
    def is_defective(self) -> bool:
        return self.label not in (None, GOOD)


@dataclass(frozen=True, kw_only=True)
class Showing:
    # Parts that the candidate never learnt from.
    gate_set: Sequence[Trial]
    # These may have been learnt, so they enter no rate.
    past_escapes: Sequence[Trial]
    # Classes of the model in use that the candidate was not taught.
    untaught: Sequence[str]
    # Otherwise the candidate only names defects.
    knows_good: bool = True


class Status(StrEnum):
    MET = "met"
    FAILED = "failed"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Gate:
    name: str
    status: Status
    text: str


def check_gates(
    showing: Showing, shadow: Sequence[Trial], waived: Collection[str], *, max_escape_rate: float, review_budget: float
) -> list[Gate]:
    """`shadow` are consecutive live parts. Those that a person has labelled count like the gate set's."""
    labelled = [trial for trial in (*showing.gate_set, *shadow) if trial.label]
    return [
        _escapes([trial for trial in labelled if trial.is_defective], max_escape_rate),
        _classes(labelled, showing.untaught),
        _past_escapes(showing.past_escapes, waived),
        _false_rejects([trial for trial in labelled if trial.label == GOOD or not showing.knows_good]),
        _review_share(showing.gate_set, shadow, review_budget),
    ]


def may_release_alone(gates: Sequence[Gate], policy: Policy) -> bool:
    """For a recipe that asks for it."""
    is_shown = policy.bound.upper is not None and all(gate.status is Status.MET for gate in gates)
    return policy.risk is Risk.STANDARD and is_shown


def still_escaping(past_escapes: Sequence[Trial], waived: Collection[str]) -> list[Trial]:
    return [trial for trial in past_escapes if trial.candidate.outcome is Outcome.PASS and trial.id not in waived]


def _by_candidate(outcome: Outcome) -> Callable[[Trial], bool]:
    return lambda trial: trial.candidate.outcome is outcome


def _by_current(outcome: Outcome) -> Callable[[Trial], bool]:
    return lambda trial: trial.current is not None and trial.current.outcome is outcome


def _counts(trials: Sequence[Trial], outcome: Outcome) -> tuple[int, int]:
    """By the candidate, and by the model in use."""
    return sum(map(_by_candidate(outcome), trials)), sum(map(_by_current(outcome), trials))


def _weighted(trials: Sequence[Trial], happened: Callable[[Trial], bool]) -> float:
    return sum(trial.weight for trial in trials if happened(trial)) / (sum(trial.weight for trial in trials) or 1)


def _gate(name: str, is_met: bool, text: str) -> Gate:
    return Gate(name, Status.MET if is_met else Status.FAILED, text)


def _escapes(defective: Sequence[Trial], max_escape_rate: float) -> Gate:
    if not defective:
        return Gate("escapes", Status.UNKNOWN, "A person has seen no defective part that the candidate did not learn.")
    new, old = _counts(defective, Outcome.PASS)
    text = f"The candidate passes {new} of {len(defective)} defective parts"
    if defective[0].current is None:
        return _gate("escapes", new <= max_escape_rate * len(defective), f"{text}; the aim is {max_escape_rate:.1%}.")
    new_rate, old_rate = (_weighted(defective, by(Outcome.PASS)) for by in (_by_candidate, _by_current))
    rates = f" Weighted, among those drawn at random: {new_rate:.1%} against {old_rate:.1%}."
    text += f", and the model in use {old}." + (rates if any(trial.weight for trial in defective) else "")
    return _gate("escapes", new <= old and new_rate <= old_rate, text)


def _classes(labelled: Sequence[Trial], untaught: Sequence[str]) -> Gate:
    if untaught:
        text = f"The data set has no {', '.join(untaught)}. Import what the model in use was trained on."
        return Gate("classes", Status.FAILED, text)
    names = sorted({str(trial.label) for trial in labelled if trial.is_defective and trial.current})
    if lost := [name for name in names if _is_forgotten([trial for trial in labelled if trial.label == name])]:
        return Gate("classes", Status.FAILED, f"The candidate does worse than the model in use on {', '.join(lost)}.")
    compared = f" It does as well on {', '.join(names)}." if names else ""
    return Gate("classes", Status.MET, f"The candidate knows every class that the line's model does.{compared}")


def _is_forgotten(of_class: Sequence[Trial]) -> bool:
    known = Answer(Outcome.REJECT, of_class[0].label)
    new, old = sum(trial.candidate == known for trial in of_class), sum(trial.current == known for trial in of_class)
    passed, passed_before = _counts(of_class, Outcome.PASS)
    return passed > passed_before or old - new > max(1, _MOST_LOST * old)


def _past_escapes(past: Sequence[Trial], waived: Collection[str]) -> Gate:
    left, passed = len(still_escaping(past, waived)), len(still_escaping(past, ()))
    text = (
        f"Of {len(past)} past escapes, {len(past) - passed} are caught, {passed - left} waived and {left} pass again."
    )
    return _gate("past escapes", not left, text if past else "None is on record.")


def _false_rejects(trials: Sequence[Trial]) -> Gate:
    """Or a candidate that rejects everything would meet every gate. With no good class, a wrong name counts."""
    if not trials:
        return Gate("false rejects", Status.UNKNOWN, "A person has seen no good part that the candidate did not learn.")

    def is_wrong(answer: Answer | None, label: str | None) -> bool:
        return answer is not None and answer.outcome is Outcome.REJECT and answer.label != label

    new, old = sum(is_wrong(t.candidate, t.label) for t in trials), sum(is_wrong(t.current, t.label) for t in trials)
    what = "parts as the wrong class" if any(trial.is_defective for trial in trials) else "good parts"
    before = f", and the model in use {old}" if trials[0].current else ""
    text = f"The candidate rejects {new} of {len(trials)} {what}{before}."
    return _gate("false rejects", new - old <= max(1, _MOST_EXTRA_REJECTS * len(trials)), text)


def _review_share(gate_set: Sequence[Trial], shadow: Sequence[Trial], budget: float) -> Gate:
    weights, is_held = [trial.weight for trial in gate_set if trial.weight], _by_candidate(Outcome.REVIEW)
    if weights and sum(weights) ** 2 / sum(weight**2 for weight in weights) >= FEWEST_SAMPLED:
        share, basis = _weighted(gate_set, is_held), f"{len(weights)} parts drawn at random, weighted"
    elif len(shadow) >= FEWEST_SAMPLED:
        share, basis = sum(map(is_held, shadow)) / len(shadow), f"{len(shadow)} parts in shadow"
    else:
        return Gate("review share", Status.UNKNOWN, f"It needs {FEWEST_SAMPLED} parts, drawn at random or in shadow.")
    return _gate(
        "review share", share <= budget, f"The candidate holds {share:.1%} of {basis}; the budget is {budget:.1%}."
    )
