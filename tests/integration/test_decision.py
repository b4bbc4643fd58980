"""The controller's safety rules, through the decision handler and a real ledger."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sightgate.adapters import tables
from sightgate.adapters.retry import ConflictError
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import ledger, retention
from tests.line import DEADLINE


def test_a_part_passes_once_every_view_has(line):
    assert line.send(line.scored("top"), line.captured("bottom"), pb.Tick()) == []
    assert line.send(line.scored("bottom")) == [("pass", True)]


def test_one_rejected_view_rejects_at_once(line):
    assert line.send(line.scored("top", "reject")) == [("reject", True)]


@pytest.mark.parametrize("bottom", [{"result": "nan"}, {"result": "absent"}, {"in_domain": False}, {"recipe": "gone"}])
def test_anything_short_of_positive_evidence_holds(line, bottom):
    assert line.send(line.scored("top"), line.scored("bottom", **bottom)) == [("review", True)]


def test_a_class_in_light_that_it_was_not_verified_in_holds(line):
    dark = line.scored("bottom")
    dark.verified.stats.brightness = 1
    assert (line.send(line.scored("top"), dark), line.reasons()) == ([("review", True)], ["brightness"])


@pytest.mark.parametrize(("signature", "reason"), [(b"", "error"), (b"\x00\x60" * 96, "unfamiliar")])
def test_a_frame_with_no_signature_or_a_strange_one_holds(line, signature, reason):
    strange = line.scored("bottom")
    strange.signature = signature
    assert (line.send(line.scored("top"), strange), line.reasons()) == ([("review", True)], [reason])


def test_a_score_from_another_model_holds(line):
    foreign = line.scored("bottom")
    foreign.model = "another"
    assert line.send(line.scored("top"), foreign) == [("review", True)]


def test_frames_stamped_with_different_recipes_hold(line):
    line.send(line.scored("top"), line.scored("bottom", recipe=line.publish(deadline_seconds=5).version))
    assert line.reasons() == ["mixed_recipes"]


def test_a_missing_view_is_held_at_the_deadline_and_stays_held(line):
    assert line.send(line.scored("top"), pb.Tick(), at=DEADLINE) == []
    assert line.send(pb.Tick(), at=DEADLINE + 0.01) == [("review", False)]
    assert line.reasons() == ["late", "missing_view"]
    assert line.send(line.scored("bottom"), pb.Tick(), at=DEADLINE + 1e6) == [("review", False)]


def test_good_evidence_after_the_deadline_is_no_pass_even_with_no_tick(line):
    line.send(line.scored("top"))
    assert line.send(line.scored("bottom"), at=DEADLINE + 1) == [("review", False)]


def test_late_evidence_may_reject_but_does_not_drive_the_gate(line):
    line.send(line.captured("top"), pb.Tick(), at=DEADLINE + 1)
    assert line.send(line.scored("top", "reject")) == [("review", False), ("reject", False)]


@pytest.mark.parametrize(
    "revoke", [lambda l_: l_.scored("top", "reject", shot=1), lambda l_: l_.review(1, pb.OUTCOME_REJECT)]
)
def test_revoking_a_pass_raises_a_recall_alert(line, revoke):
    assert line.send(line.scored("top"), line.scored("bottom"), revoke(line)) == [("pass", True), ("reject", False)]
    assert line.count(tables.ledger.outbox, tables.ledger.outbox.c.type == "sightgate.v1.AlertRaised") == 1


def test_a_person_lifts_a_hold_only_on_the_revision_that_they_saw(line):
    line.send(line.captured("top"), pb.Tick(), at=DEADLINE + 1)
    line.send(line.scored("top", "reject"), line.review(1, pb.OUTCOME_PASS))
    assert line.revisions()[-1].outcome == pb.OUTCOME_REJECT
    assert line.send(*[line.review(2, pb.OUTCOME_PASS)] * 2, line.scored("bottom"))[2:] == [("pass", False)]
    assert line.revisions()[-1].decided_by == "reviewer-1"


def test_a_new_defect_revokes_a_pass_that_a_person_gave_without_seeing_it(line):
    line.send(line.scored("top"), pb.Tick(), line.review(1, pb.OUTCOME_PASS), at=DEADLINE + 1)
    assert [outcome for outcome, _ in line.send(line.scored("bottom", "reject"))] == ["review", "pass", "reject"]


@pytest.mark.parametrize(
    ("recipe", "outcome"),
    [
        ({"risk": "high"}, "review"),
        ({"risk": "high", "max_escape_rate": 0.2}, "pass"),
        ({"risk": "high", "accepted_by": "quality"}, "pass"),
        ({"risk": "assist"}, "review"),
    ],
)
def test_the_recipes_risk_level_is_enforced(line, recipe, outcome):
    line.release = line.publish(**recipe)
    assert line.send(line.scored("top"), line.scored("bottom")) == [(outcome, True)]


def test_state_revision_and_outbox_commit_together_or_not_at_all(line, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ledger.Ledger, "append", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            line.send(line.scored("top", "reject"))
    written = (tables.ledger.inspections, tables.ledger.decisions, tables.ledger.outbox)
    assert [line.count(table) for table in written] == [0, 0, 0]
    line.send(line.scored("top", "reject"))
    assert [line.count(table) for table in written] == [1, 1, 1]


def test_a_write_is_conditional_on_what_was_read(line):
    line.send(line.captured("top"))
    with line.plant.database.transaction() as connection:
        first, second = ledger.Ledger(connection), ledger.Ledger(connection)
        states = [reader.load([line.inspection])[line.inspection] for reader in (first, second)]
        first.save(states[0])
        with pytest.raises(ConflictError):
            second.save(states[1])


results = st.sampled_from(["pass", "pass", "reject", "nan"])


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(results, results, st.permutations(list(range(5)) * 2), st.integers(0, 14), st.integers(1, 4))
def test_any_order_batching_and_repetition_give_a_safe_history(line, top, bottom, order, late_from, batch):
    line.next_part()
    events = [
        line.captured("top"),
        line.captured("bottom"),
        line.scored("top", top),
        line.scored("bottom", bottom),
        pb.Tick(),
    ]
    in_time = set()
    for start in range(0, len(order), batch):
        line.plant.now = DEADLINE + (1 if start >= late_from else -1)
        in_time |= set(order[start : start + batch]) if start < late_from else set()
        line.handler.handle([events[number] for number in order[start : start + batch]])
    history = line.send()
    both_pass_in_time = top == bottom == "pass" and {2, 3} <= in_time
    assert history[-1][0] == ("reject" if "reject" in (top, bottom) else "pass" if both_pass_in_time else "review")
    assert [outcome for outcome, _ in history[:-1]] in ([], ["review"])
    assert not any(drives_gate for _, drives_gate in history[1:])


def test_frames_are_deleted_only_under_their_outcomes_retention_and_never_while_needed(line):
    histories = {
        "passed": lambda: [line.scored("top"), line.scored("bottom")],
        "rejected": lambda: [line.scored("top", "reject")],
        "held": lambda: [line.scored("top"), line.scored("bottom", "nan")],
        "labelled": lambda: [line.scored("top"), line.scored("bottom", "nan"), line.review(1, pb.OUTCOME_PASS)],
        "undecided": lambda: [line.scored("top")],
    }
    store, database = line.plant.store, line.plant.database
    for name, history in histories.items():
        line.next_part()
        events = history()
        events[0].verified.frame.key = f"frames/{name}"
        store.put(f"frames/{name}", b"frame")
        line.send(*events)

    def kept(days_later, days):
        line.plant.now = 1000 + days_later * 86_400
        retention.prune(database, store, days)
        return {name for name in histories if exists(store, f"frames/{name}")}

    assert kept(9999, {}) == kept(6.9, {Outcome.PASS: 7}) == set(histories)
    assert kept(7.1, {Outcome.PASS: 7, Outcome.REJECT: 30}) == set(histories) - {"passed"}
    assert kept(9999, dict.fromkeys(Outcome, 1)) == {"held", "labelled", "undecided"}
    assert line.count(tables.ledger.decisions) == 5


def exists(store, key):
    try:
        return bool(store.get(key))
    except FileNotFoundError:
        return False
