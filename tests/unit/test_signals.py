import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate import SightgateError
from sightgate.recipe import make_recipe
from sightgate.rules.controller import REINSPECT, Revision
from sightgate.rules.repeats import Sighting, barring
from sightgate.rules.signals import gate_outcome, instruction, may_move_gate
from sightgate.rules.verdict import Outcome, Reason, Verdict, hold

outcomes = st.sampled_from(Outcome)


@given(outcomes, outcomes, st.integers(1, 3), st.booleans(), st.integers(-2, 2))
def test_only_a_timely_first_pass_that_still_stands_is_ok(first, standing, number, drives_gate, seconds_left):
    revision = Revision(number=number, verdict=Verdict(first), drives_gate=drives_gate)
    is_ok = may_move_gate(revision, seconds_left, 0) and gate_outcome(first, standing) is Outcome.PASS
    assert is_ok == ((first, standing, number, drives_gate) == ("pass", "pass", 1, True) and seconds_left > 0)


@given(outcomes, outcomes)
def test_a_part_is_moved_exactly_when_its_outcome_changes(before, after):
    told = instruction(before, Verdict(after))
    assert (told is None) == (before is after)
    assert (told == "release") == (after is Outcome.PASS and before is not after)
    assert (told == "fetch_back") == (before is Outcome.PASS and before is not after)


def test_a_held_part_can_be_asked_for_again():
    assert instruction(Outcome.REVIEW, hold(Reason(REINSPECT, ""))) == "present_again"


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ({"mqtt": {"url": "mqtt://mes.invalid"}}, "away from loopback"),
        ({"mqtt": {"url": "mqtts://mes.invalid"}}, "away from loopback"),
        ({"mqtt": {"url": "mqtt://user:hunter2@127.0.0.1"}}, "no user name or password"),
        ({"mqtt": {"url": "mqtt://127.0.0.1", "username": "a", "password": "hunter2"}}, "not the secret itself"),
        ({"mqtt": {"url": "127.0.0.1"}}, "mqtts://HOST:PORT"),
        ({"webhooks": {"a": {"url": "http://mes.invalid", "secret": {"env": "A"}}}}, "away from loopback"),
        ({"webhooks": {"a": {"url": "https://mes.invalid?key=hunter2", "secret": {"env": "A"}}}}, "no query"),
        ({"opcua": {"url": "opc.tcp://0.0.0.0"}}, "away from loopback"),
    ],
)
def test_a_recipe_holds_no_secret_and_nothing_leaves_the_machine_unprotected(outputs, cause):
    with pytest.raises(SightgateError, match=cause) as refusal:
        make_recipe({"line": "a", "outputs": outputs}, "a.yaml")
    assert "hunter2" not in str(refusal.value)


@given(st.lists(st.tuples(outcomes, st.booleans(), st.integers(0, 5)), max_size=5))
def test_a_reject_bars_its_part_until_a_person_passes_it_afterwards(history):
    earlier = [
        Sighting(
            inspection=str(age), verdict=Verdict(outcome), is_by_person=person, decided_at=at, has_rejected_frame=False
        )
        for age, (outcome, person, at) in enumerate(history)
    ]
    standing_rejects = [
        str(age)
        for age, (outcome, _, at) in enumerate(history)
        if outcome == "reject" and not any(later[:2] == ("pass", True) and later[2] >= at for later in history[:age])
    ]
    assert barring(earlier) == min(standing_rejects, default="")
