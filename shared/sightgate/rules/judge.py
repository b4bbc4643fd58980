"""From evidence to a verdict. Comparisons are written so that a NaN never passes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sightgate.arrays import Floats
from sightgate.rules.aim import EscapeBound
from sightgate.rules.cluster import Cluster
from sightgate.rules.domain import Range, check_class_brightness
from sightgate.rules.verdict import GOOD, Outcome, Reason, Risk, Verdict, hold


@dataclass(frozen=True, kw_only=True)
class MemberAnswer:
    name: str
    label: str
    confidence: float
    entropy: float
    spread: float


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """What the model found in one frame.

    With a good class, confidence, entropy, spread and disagreement are about good against defective.
    With none, they are about the class.
    """

    label: str
    defect_label: str
    defect_score: float
    novelty: float
    # How far the frame's make-up is from that of good ones. 0 with no good class.
    layout: float = 0.0
    confidence: float
    entropy: float
    spread: float
    disagreement: float
    probabilities: Mapping[str, float]
    members: tuple[MemberAnswer, ...]

    @property
    def is_finite(self) -> bool:
        measures = (self.defect_score, self.novelty, self.layout, self.entropy, self.spread, self.disagreement)
        return all(map(math.isfinite, measures))


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A model with no good class has neither score limit: it passes nothing, and rejects where it knows the class."""

    pass_below: float | None
    reject_from: float | None
    max_novelty: float
    max_entropy: float
    # None with no good class.
    max_layout: float | None = None
    # By the class that the model names.
    brightness: Mapping[str, Range] = field(default_factory=dict)
    # Where the signatures of whole frames lie: within a distance of 1.
    familiar: Cluster | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How far the model is trusted to decide alone."""

    risk: Risk
    bound: EscapeBound
    max_escape_rate: float
    accepted_by: str | None = None


def unreadable(cause: Exception) -> Reason:
    return Reason("unreadable", f"the file {cause}")


def unknown_view(view: str, views: Sequence[str]) -> Reason:
    found = f"the frame's view is {view!r}" if view else "the frame's name gives no part and view"
    return Reason("unknown_view", f"{found}, and this model knows the views {', '.join(views)}.")


def judge_frame(
    evidence: Evidence | None,
    limits: Limits,
    input_doubts: Sequence[Reason] = (),
    brightness: float | None = None,
    signature: Floats | None = None,
) -> Verdict:
    """Pass only on in-domain, familiar, unanimous and certain evidence.

    `brightness` is the frame's mean, and `signature` is the model's for this frame.
    """
    if evidence is None or not evidence.is_finite:
        return hold(*input_doubts or [Reason("error", "the model gave no usable score for this frame.")])
    if brightness is not None and not input_doubts:
        input_doubts = check_class_brightness(brightness, evidence.label, limits.brightness)
    if signature is not None and not input_doubts:
        input_doubts = _check_familiar(signature, limits)
    if doubts := (*input_doubts, *_find_doubts(evidence, limits)):
        return hold(*doubts, label=evidence.label)
    if _clears(evidence, limits):
        return Verdict(Outcome.PASS, GOOD)
    if limits.reject_from is None:
        text = f"recognised as {evidence.defect_label} with confidence {evidence.confidence:.1%}."
    else:
        text = f"the defect score is {evidence.defect_score:.2f}; parts are rejected from {limits.reject_from:.2f}."
    return Verdict(Outcome.REJECT, evidence.defect_label, (Reason("defect", text),))


def _check_familiar(signature: Floats, limits: Limits) -> tuple[Reason, ...]:
    """A fault that no input check saw can look like a defect, so this holds a reject too."""
    if limits.familiar is None or (distance := float(limits.familiar.distances(signature[0]))) <= 1:
        return ()
    text = f"the frame as a whole is unlike the training frames, by {distance:.2f} times the limit."
    return (Reason("unfamiliar", f"{text} Check the product, the camera and the light."),)


def _clears(evidence: Evidence, limits: Limits) -> bool:
    return limits.pass_below is not None and evidence.defect_score < limits.pass_below and evidence.label == GOOD


def _find_doubts(evidence: Evidence, limits: Limits) -> list[Reason]:
    doubts = []
    knows_good = limits.reject_from is not None
    condemned = limits.reject_from is not None and evidence.defect_score >= limits.reject_from
    if knows_good and not condemned and not _clears(evidence, limits):
        text = f"the defect score is {evidence.defect_score:.2f}: parts pass below {limits.pass_below:.2f}"
        doubts.append(Reason("borderline", f"{text} and are rejected from {limits.reject_from:.2f}."))
    if not condemned and not evidence.novelty <= limits.max_novelty:
        text = f"the frame is unlike the training frames: novelty {evidence.novelty:.1f}"
        doubts.append(Reason("novel", f"{text}, limit {limits.max_novelty:.1f}."))
    if not condemned and limits.max_layout is not None and not evidence.layout <= limits.max_layout:
        text = f"the part's make-up is unlike that of good parts: layout {evidence.layout:.1f}"
        doubts.append(Reason("layout", f"{text}, limit {limits.max_layout:.1f}. Look for a missing or extra feature."))
    # Which kind of defect it is does not change a reject, unless naming the kind is all that the model does.
    answers = {member.label == GOOD if knows_good else member.label for member in evidence.members}
    if len(answers) != 1:
        said = ", ".join(f"{member.name} says {member.label}" for member in evidence.members)
        doubts.append(Reason("disagreement", f"the members disagree: {said}."))
    if not evidence.entropy <= limits.max_entropy:
        text = f"the model is uncertain: entropy {evidence.entropy:.3f}, limit {limits.max_entropy:.3f}."
        doubts.append(Reason("uncertain", text))
    return doubts


def judge_part(verdicts: Sequence[tuple[str, Verdict]], views: Sequence[str]) -> Verdict:
    """Join (view, verdict) pairs. Any rejected frame rejects the part; a pass needs a pass from every view."""

    def reasons_of(outcomes: set[Outcome]) -> list[Reason]:
        return [
            Reason(reason.code, f"view {view}: {reason.text}") if len(views) > 1 else reason
            for view, verdict in verdicts
            if verdict.outcome in outcomes
            for reason in verdict.reasons
        ]

    if rejected := [verdict for _, verdict in verdicts if verdict.outcome is Outcome.REJECT]:
        return Verdict(Outcome.REJECT, rejected[0].label, tuple(reasons_of({Outcome.REJECT})))
    seen = {view for view, _ in verdicts}
    missing = [Reason("missing_view", f"there is no result for view {view}.") for view in views if view not in seen]
    held = [verdict for _, verdict in verdicts if verdict.outcome is not Outcome.PASS]
    if missing or held or not verdicts:
        return hold(*missing, *reasons_of({Outcome.REVIEW}), label=held[0].label if held else None)
    return Verdict(Outcome.PASS, GOOD)


def apply_policy(verdict: Verdict, policy: Policy) -> Verdict:
    """Hand a verdict to a person where the risk level does not let the model decide alone."""
    if policy.risk is Risk.ASSIST and verdict.outcome is not Outcome.REVIEW:
        reason = Reason("assist", f"a person decides every part; the model suggests {verdict.outcome}.")
        return hold(reason, *verdict.reasons, label=verdict.label)
    trusted = policy.risk is Risk.STANDARD or policy.accepted_by or policy.bound.meets(policy.max_escape_rate)
    if verdict.outcome is Outcome.PASS and not trusted:
        text = f"high risk needs an escape rate of {100 * policy.max_escape_rate:.3g}% or less; it is {policy.bound}."
        return hold(Reason("bound_not_met", text), label=verdict.label)
    return verdict
