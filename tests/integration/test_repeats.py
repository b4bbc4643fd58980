"""One part id, presented again and again: real ingest and decision, with made-up evidence."""

import itertools

import pytest

from sightgate.adapters.tables.ledger import outbox
from sightgate.events.public import decision_json
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.record import Record
from sightgate_ingest.intake import Arrival, Intake

HOUR = 3600
_keys = itertools.count()


def present(line, result, after=1.0):
    """Ingests both views, and returns their scores."""
    plant = line.plant
    plant.now += after
    intake = Intake({"a": line.release}, plant.store, plant.database, plant.outbox, plant.catalogue)
    scores = line.scores(result)
    for scored in scores:
        frame, key = scored.verified.frame, str(next(_keys))
        intake.accept(Arrival(line="a", part="SN1", view=frame.view, content=b"x", captured_at=plant.now, key=key))
        with plant.database.transaction() as connection:
            written = max(connection.execute(outbox.delete().returning(outbox)))
        frame.CopyFrom(pb.FrameCaptured.FromString(written.event).frame)
    line.inspection = frame.inspection
    return scores


def inspect(line, result, after=1.0):
    line.send(*present(line, result, after))
    return decision_json(line.revisions()[0])


def test_after_a_reject_a_part_passes_only_through_a_person(line):
    first = inspect(line, "reject")
    # More tries than are looked back over.
    again = [inspect(line, "pass") for _ in range(10)]
    assert first["first_inspection"] is None
    assert {(told["outcome"], told["first_inspection"]) for told in again} == {("review", first["inspection"])}
    assert line.reasons() == ["seen_before"]

    # As a replay does it.
    recorded = line.revisions()[0]
    replayed = Record(pb.Decision(inspection=recorded.inspection), line.plant.catalogue, {})
    for result, scored in zip(recorded.frames, line.scores("pass"), strict=True):
        scored.verified.frame.CopyFrom(result.frame)
        replayed.add_score(scored)
    replayed.advance(line.plant.now)
    assert replayed.state.reasons == recorded.reasons

    line.send(line.review(1, pb.OUTCOME_PASS))
    assert [inspect(line, result)["outcome"] for result in ("pass", "reject", "pass")] == ["pass", "reject", "review"]


@pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
@pytest.mark.parametrize(
    ("before", "same_part_hours", "after", "outcome", "is_linked"),
    [
        ("novel", 1, 1, "review", True),
        ("blur", 1, 1, "pass", True),
        ("pass", 1, 1, "pass", True),
        ("reject", 1, HOUR - 1, "review", True),
        ("reject", 1, HOUR + 1, "pass", False),
        ("reject", 0, 1, "pass", False),
    ],
)
def test_what_bars_a_part_and_for_how_long(line, before, same_part_hours, after, outcome, is_linked):
    line.use(same_part_hours=same_part_hours)
    inspect(line, before)
    told = inspect(line, "pass", after)
    assert (told["outcome"], bool(told["first_inspection"])) == (outcome, is_linked)


@pytest.mark.parametrize(("first", "outcome"), [("reject", "review"), ("pass", "pass")])
def test_a_retry_cannot_overtake_its_first_inspection(line, first, outcome):
    slow, fast = present(line, first), present(line, "pass")
    assert line.send(*fast, pb.Tick()) == []
    assert line.send(*slow, pb.Tick()) == [(outcome, True)]
