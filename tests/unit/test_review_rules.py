from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sightgate.rules.review import Step, audit_chance, audit_draw, rank, settle
from sightgate.rules.shifts import Shifts
from sightgate.rules.verdict import Outcome, Risk
from sightgate_review.audits import estimate

names, verdicts = st.sampled_from("abc"), st.sampled_from([Outcome.PASS, Outcome.REJECT])
scores = st.floats(-1e3, 1e3)


@given(names, st.sampled_from(Outcome), st.dictionaries(names, verdicts))
def test_two_reviewers_means_two_people_with_one_outcome(name, outcome, earlier):
    step, seconder = settle(name, outcome, earlier, 2)
    agreeing = {other for other, said in earlier.items() if other != name and said == outcome}
    assert (step is Step.DECIDED) == bool(agreeing)
    assert seconder in (agreeing or {None})


@given(st.floats(0, 2e9), st.sampled_from(Risk), scores, scores)
def test_the_deadline_comes_before_the_risk_and_the_level_before_the_score(due, risk, one, other):
    assert rank(due, Risk.STANDARD, one) < rank(due + 61, risk, other)
    assert rank(due, Risk.HIGH, one) < rank(due, Risk.STANDARD, other)
    assert rank(due, risk, max(one, other)) <= rank(due, risk, min(one, other))


@given(st.floats(0, 1))
def test_an_alert_never_lowers_the_audit_rate(rate):
    assert rate <= audit_chance(rate, is_raised=True, is_below_minimum=False) <= 1


def test_audits_are_drawn_at_the_stated_rate():
    assert 900 < sum(audit_draw(f"{number:032x}") < 0.05 for number in range(20_000)) < 1100


def test_the_weighted_interval_covers_the_lines_true_rate_where_a_plain_share_would_not():
    rng, covered, plain = np.random.default_rng(0), 0, []
    # A bad spell, audited at ten times the usual rate.
    chance, error = np.repeat([0.01, 0.1], [18_000, 2000]), np.repeat([0.02, 0.2], [18_000, 2000])
    for _ in range(300):
        wrong, drawn = rng.random(20_000) < error, rng.random(20_000) < chance
        weights, found = 1 / chance[drawn], wrong[drawn]
        sums = {"answered": len(found), "wrong": found.sum(), "weight": weights.sum(), "squares": (weights**2).sum()}
        sums["wrong weight"] = weights[found].sum()
        told = estimate({f"m/pass/{name}": value for name, value in sums.items()}, "m", Outcome.PASS)
        covered += told["low"] <= wrong.mean() <= told["high"]
        plain.append(found.mean())
    assert covered >= 0.95 * 300
    assert np.mean(plain) > 2 * error.mean()


@given(st.integers(1_700_000_000, 1_800_000_000), st.sets(st.integers(0, 23), min_size=1))
def test_a_moment_lies_in_the_shift_that_last_began(moment, starts):
    shifts = Shifts(list(starts), zone := ZoneInfo("Europe/Berlin"))
    start = shifts.start_of(moment)
    assert start.hour in starts
    assert 0 <= (datetime.fromtimestamp(moment, zone) - start).total_seconds() < 86_400
