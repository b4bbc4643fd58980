import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sightgate import Aim, Risk, SightgateError
from sightgate.rules.judge import judge_frame
from sightgate.training import thresholds
from sightgate.training.bounds import escapes_allowed, upper_bound, upper_limit
from sightgate.training.thresholds import Observation, set_limits
from tests.bound_simulation import coverage
from tests.helpers import evidence

TRIALS = 400
# A bound that covers 95% of the time falls below this in one run of a thousand.
LEAST_COVERAGE = stats.binom.ppf(0.001, TRIALS, 0.95) / TRIALS


def observations(good, defective):
    labelled = [("good", score) for score in good] + [("pit", score) for score in defective]
    return [
        Observation(part=str(n), view="main", label=label, evidence=evidence(s))
        for n, (label, s) in enumerate(labelled)
    ]


@pytest.mark.parametrize(
    ("aim", "shape"),
    [
        (Aim(), {"parts": 12}),
        (Aim(), {"parts": 100}),
        (Aim(recall=0.8), {"parts": 40, "shots": 3}),
        (Aim(recall=0.8), {"parts": 40, "views": 2}),
        (Aim(cost_ratio=3), {"parts": 60}),
        (Aim(fence=True), {"parts": 60}),
    ],
    ids=str,
)
def test_the_escape_bound_covers_the_true_rate(aim, shape):
    covered, bound, truth = coverage(aim, trials=TRIALS, **shape)
    assert covered >= LEAST_COVERAGE
    assert bound < truth + 0.25, "a bound of 100% would cover too"


def test_the_simulation_catches_a_bound_that_counts_photos_instead_of_parts(monkeypatch):
    monkeypatch.setattr(thresholds, "_part_scores", lambda seen: np.sort([o.evidence.defect_score for o in seen]))
    assert coverage(Aim(recall=0.8), trials=TRIALS, parts=40, shots=3)[0] < LEAST_COVERAGE


def test_an_aim_says_how_many_defective_parts_it_needs():
    assert (Aim().parts_needed, Aim(risk=Risk.HIGH).parts_needed) == (59, 299)
    assert upper_bound(0, 59) <= 0.05 < upper_bound(0, 58)


@given(st.integers(1, 3000), st.floats(0.005, 0.5))
def test_as_many_escapes_are_allowed_as_the_aim_bears(parts, rate):
    allowed = escapes_allowed(parts, rate)
    assert allowed == 0 or upper_bound(allowed, parts) <= rate + 1e-9
    assert upper_bound(allowed + 1, parts) > rate - 1e-9


scores = st.lists(st.floats(-12, 12), min_size=5, max_size=60)


@given(scores, scores, st.sampled_from([Aim(), Aim(recall=0.7), Aim(cost_ratio=2), Aim(fence=True)]))
def test_no_more_measured_parts_escape_than_the_bound_counts(good, defective, aim):
    limits, bound = set_limits(observations(good, defective), aim, approximate=True)
    assert sum(judge_frame(evidence(score), limits["main"]).outcome == "pass" for score in defective) <= bound.escapes
    assert limits["main"].pass_below <= limits["main"].reject_from


def test_with_no_defects_the_bound_is_unknown_and_good_parts_still_pass():
    good = np.random.default_rng(0).normal(-4, 1, 200)
    limits, bound = set_limits(observations(good, []), Aim(), approximate=True)
    assert bound.upper is None
    assert np.mean([judge_frame(evidence(score), limits["main"]).outcome == "pass" for score in good]) > 0.9


@pytest.mark.parametrize(("usual", "least_held", "most_held"), [(3.0, 0.001, 0.006), (0.3, 0, 0)])
def test_the_layout_limit_holds_few_good_parts_and_leaves_room_around_very_steady_ones(usual, least_held, most_held):
    layouts = np.random.default_rng(0).normal(usual, usual / 5, 22_000)
    seen = [Observation(part=str(x), view="main", label="good", evidence=evidence(layout=x)) for x in layouts[:2000]]
    limit = set_limits(seen, Aim(), approximate=True)[0]["main"].max_layout
    assert least_held <= np.mean(layouts[2000:] > limit) <= most_held


@pytest.mark.parametrize("aim", [Aim(), Aim(cost_ratio=1000)], ids=str)
def test_defects_that_are_held_for_their_layout_do_not_lower_the_pass_limit(aim):
    good = np.random.default_rng(0).normal(-4, 1, 200)

    def pass_below(layout):
        missing = Observation(part="x", view="main", label="pit", evidence=evidence(-5, layout=layout))
        limits, bound = set_limits([*observations(good, [3] * 60), missing], aim, approximate=True)
        assert (judge_frame(missing.evidence, limits["main"]).outcome, bound.escapes, bound.parts) == ("review", 0, 61)
        return limits["main"].pass_below

    assert pass_below(layout=1) == -5
    assert pass_below(layout=2) > -2.5


def test_dearer_escapes_lower_the_pass_limit():
    rng = np.random.default_rng(0)
    seen = observations(rng.normal(-4, 2, 300), rng.normal(0, 2, 100))
    cheap, dear = (set_limits(seen, Aim(cost_ratio=r), approximate=True)[0]["main"].pass_below for r in (1, 100))
    assert dear < cheap


def test_the_fence_is_the_box_plots_on_correct_predictions():
    entropies = [0.1, 0.2, 0.3, 0.4, 0.5]
    seen = [Observation(part=str(e), view="main", label="good", evidence=evidence(entropy=e)) for e in entropies]
    seen.append(Observation(part="wrong", view="main", label="pit", evidence=evidence(entropy=0.01)))
    assert set_limits(seen, Aim(fence=True), approximate=True)[0]["main"].max_entropy == pytest.approx(0.7)


@pytest.mark.parametrize("count", [5, 400])
def test_a_new_value_exceeds_the_upper_limit_no_more_often_than_asked(count):
    samples = np.random.default_rng(0).normal(size=(1500, count))
    assert 0.003 < np.mean([stats.norm.sf(upper_limit(sample, 0.01)) for sample in samples]) < 0.013


@pytest.mark.parametrize("aim", [{"recall": 99}, {"recall": 1}, {"cost_ratio": 0}, {"recall": 0.9, "fence": True}])
def test_an_impossible_aim_is_refused(aim):
    with pytest.raises(SightgateError):
        Aim(**aim)
