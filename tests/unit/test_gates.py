from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate.rules.aim import EscapeBound
from sightgate.rules.gates import Answer, Gate, Showing, Status, Trial, check_gates, may_release_alone
from sightgate.rules.judge import Policy
from sightgate.rules.verdict import Outcome, Risk


def answer(outcome, label):
    return outcome and Answer(Outcome(outcome), "good" if outcome == "pass" else label)


def trial(label, current, candidate, weight=0, id="a"):
    return Trial(
        id=id, part=id, label=label, weight=weight, current=answer(current, label), candidate=answer(candidate, label)
    )


def statuses(gate_set=(), shadow=(), past=(), waived=(), untaught=(), budget=0.2, knows_good=True):
    showing = Showing(gate_set=gate_set, past_escapes=past, untaught=untaught, knows_good=knows_good)
    gates = check_gates(showing, shadow, waived, max_escape_rate=0.05, review_budget=budget)
    return {gate.name: gate.status for gate in gates}


SOUND = [trial("good", "pass", "pass", 10)] * 30 + [trial("pit", "reject", "reject", 10)] * 10
MISNAMED = replace(trial("pit", None, "reject"), candidate=Answer(Outcome.REJECT, "rust"))
outcomes = st.sampled_from(Outcome)
trials = st.lists(
    st.builds(trial, st.sampled_from(["good", "pit", "rust"]), outcomes, outcomes, st.sampled_from([0, 1, 50]))
)


@given(trials)
def test_a_candidate_that_decides_like_the_model_in_use_fails_no_comparison(gate_set):
    assert Status.FAILED not in statuses([replace(t, candidate=t.current) for t in gate_set], budget=1).values()


@given(trials, st.sampled_from([0, 1, 50]))
def test_one_more_escape_than_the_model_in_use_fails(gate_set, weight):
    worse = [*(replace(t, candidate=t.current) for t in gate_set), trial("pit", "review", "pass", weight)]
    assert statuses(worse)["escapes"] is Status.FAILED


@given(trials, trials)
def test_past_escapes_enter_no_other_gate(gate_set, past):
    assert statuses(gate_set, past=past) | {"past escapes": None} == statuses(gate_set) | {"past escapes": None}


def test_with_no_parts_nothing_is_shown():
    assert [name for name, status in statuses().items() if status is Status.UNKNOWN] == [
        "escapes",
        "false rejects",
        "review share",
    ]
    assert set(statuses(SOUND).values()) == {Status.MET}


def test_an_audited_escape_outweighs_a_held_part_that_is_caught():
    traded = [trial("pit", "reject", "pass", 100), trial("pit", "pass", "reject", 1)]
    assert statuses(traded)["escapes"] is Status.FAILED
    assert statuses([replace(t, weight=1) for t in traded])["escapes"] is Status.MET


def test_held_parts_count_only_for_their_share_of_the_line():
    holds = [trial("good", "review", "review", 1)] * 40
    assert statuses(SOUND + holds)["review share"] is Status.MET
    assert statuses(SOUND + holds * 4)["review share"] is Status.FAILED
    assert statuses([replace(t, weight=0) for t in SOUND + holds])["review share"] is Status.UNKNOWN
    assert statuses(shadow=[trial(None, "pass", "review")] * 20)["review share"] is Status.FAILED


@pytest.mark.parametrize(
    ("gate", "given"),
    [
        ("classes", {"gate_set": SOUND, "untaught": ["rust"]}),
        ("classes", {"gate_set": SOUND + [trial("rust", "reject", "review")] * 3}),
        ("classes", {"gate_set": [*SOUND, trial("rust", "reject", "pass"), trial("pit", "pass", "reject")]}),
        ("false rejects", {"gate_set": [replace(t, candidate=answer("reject", "pit")) for t in SOUND]}),
        ("false rejects", {"gate_set": [MISNAMED] * 2, "knows_good": False}),
        ("past escapes", {"gate_set": SOUND, "past": [trial("pit", "pass", "pass")], "waived": ["b"]}),
        ("escapes", {"shadow": [trial("pit", None, "pass"), trial("pit", None, "reject")]}),
    ],
)
def test_each_gate_fails_alone(gate, given):
    assert [name for name, status in statuses(**given).items() if status is Status.FAILED] == [gate]


@given(st.lists(st.sampled_from(Status), min_size=1), st.sampled_from(Risk), st.none() | st.floats(0, 1))
def test_a_release_with_no_person_needs_every_gate_standard_risk_and_a_known_bound(found, risk, upper):
    policy = Policy(risk=risk, bound=EscapeBound(upper=upper), max_escape_rate=0.05, accepted_by="engineer-1")
    is_allowed = may_release_alone([Gate("", status, "") for status in found], policy)
    assert is_allowed == (set(found) == {"met"} and risk == "standard" and upper is not None)
