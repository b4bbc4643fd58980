import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate.rules.aim import EscapeBound
from sightgate.rules.cluster import Cluster
from sightgate.rules.domain import Range
from sightgate.rules.judge import Limits, Policy, apply_policy, judge_frame, judge_part
from sightgate.rules.verdict import Outcome, Reason, Risk, Verdict
from tests.helpers import evidence

LIMITS = Limits(pass_below=-2.0, reject_from=1.0, max_novelty=3.0, max_entropy=0.4, max_layout=3.5)
NO_GOOD_CLASS = Limits(pass_below=None, reject_from=None, max_novelty=3.0, max_entropy=0.4)

numbers = st.floats(-4, 4) | st.sampled_from([math.nan, math.inf, -math.inf])
labels = st.sampled_from(["good", "good", "good", "pit"])
any_evidence = st.builds(
    evidence, numbers, labels, st.tuples(labels, labels), novelty=numbers, layout=numbers, entropy=numbers
)


def codes(verdict):
    return [reason.code for reason in verdict.reasons]


@pytest.mark.parametrize(
    ("found", "outcome", "reasons"),
    [
        (evidence(-5), "pass", []),
        (evidence(5), "reject", ["defect"]),
        (evidence(5, novelty=50), "reject", ["defect"]),
        (evidence(5, members=("pit", "rust")), "reject", ["defect"]),
        (evidence(-2), "review", ["borderline"]),
        (evidence(-5, novelty=3.1), "review", ["novel"]),
        (evidence(-5, layout=3.6), "review", ["layout"]),
        (evidence(5, layout=50), "reject", ["defect"]),
        (evidence(-5, members=("good", "pit")), "review", ["disagreement"]),
        (evidence(-5, entropy=0.5), "review", ["uncertain"]),
        (evidence(-5, spread=math.nan), "review", ["error"]),
        (None, "review", ["error"]),
    ],
)
def test_each_doubt_holds_the_frame_and_is_named(found, outcome, reasons):
    verdict = judge_frame(found, LIMITS)
    assert (verdict.outcome, codes(verdict)) == (outcome, reasons)


@given(any_evidence)
def test_a_pass_needs_positive_evidence_on_every_count(found):
    positive = (
        -math.inf < found.defect_score < -2
        and -math.inf < found.novelty <= 3
        and -math.inf < found.layout <= 3.5
        and -math.inf < found.entropy <= 0.4
        and {found.label, *(member.label for member in found.members)} == {"good"}
    )
    verdict = judge_frame(found, LIMITS)
    assert (verdict.outcome is Outcome.PASS) == positive
    assert bool(verdict.reasons) != positive


@given(any_evidence)
def test_a_frame_outside_the_domain_is_always_held(found):
    assert judge_frame(found, LIMITS, [Reason("blur", "")]).outcome is Outcome.REVIEW


@given(any_evidence)
def test_a_model_with_no_good_class_never_passes(found):
    assert judge_frame(found, NO_GOOD_CLASS).outcome is not Outcome.PASS


def test_with_no_good_class_the_members_must_name_the_same_defect():
    assert judge_frame(evidence(0, "rust"), NO_GOOD_CLASS).label == "rust"
    assert codes(judge_frame(evidence(0, "rust", ("rust", "pit")), NO_GOOD_CLASS)) == ["disagreement"]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(Outcome)), max_size=4))
def test_a_part_passes_only_if_every_view_does_and_any_view_rejects_it(frames):
    outcome = judge_part([(view, Verdict(said)) for view, said in frames], "ab").outcome
    said = {said for _, said in frames}
    assert (outcome is Outcome.REJECT) == (Outcome.REJECT in said)
    assert (outcome is Outcome.PASS) == (said == {Outcome.PASS} and len({view for view, _ in frames}) == 2)


@pytest.mark.parametrize(
    ("risk", "upper", "accepted_by", "after_pass", "after_reject"),
    [
        (Risk.STANDARD, None, None, "pass", "reject"),
        (Risk.HIGH, None, None, "review", "reject"),
        (Risk.HIGH, 0.02, None, "review", "reject"),
        (Risk.HIGH, 0.01, None, "pass", "reject"),
        (Risk.HIGH, None, "quality", "pass", "reject"),
        (Risk.ASSIST, 0.001, "quality", "review", "review"),
    ],
)
def test_the_risk_level_says_what_is_decided_alone(risk, upper, accepted_by, after_pass, after_reject):
    policy = Policy(risk=risk, bound=EscapeBound(upper=upper, parts=9), max_escape_rate=0.01, accepted_by=accepted_by)
    assert apply_policy(Verdict(Outcome.PASS), policy).outcome == after_pass
    assert apply_policy(Verdict(Outcome.REJECT), policy).outcome == after_reject


@pytest.mark.parametrize(
    ("score", "brightness", "outcome"),
    [(-5, 100, "pass"), (-5, 60, "review"), (-5, math.nan, "review"), (5, 60, "reject"), (5, 100, "review")],
)
def test_brightness_is_checked_against_the_class_that_the_model_names(score, brightness, outcome):
    limits = dataclasses.replace(LIMITS, brightness={"good": Range(90, 110), "pit": Range(50, 70)})
    assert judge_frame(evidence(score), limits, brightness=brightness).outcome == outcome


@given(numbers, st.sampled_from([-5, 5]))
def test_a_frame_that_is_unfamiliar_as_a_whole_is_held_even_if_it_looks_defective(place, score):
    limits = dataclasses.replace(LIMITS, familiar=Cluster(centre=[1.0], whitening=[[0.5]]))
    verdict = judge_frame(evidence(score), limits, signature=np.array([[place], [99.0]]))
    assert (codes(verdict) == ["unfamiliar"]) == (verdict.outcome is Outcome.REVIEW) == (not abs(place - 1) <= 2)
