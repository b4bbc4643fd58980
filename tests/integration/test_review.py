"""The queue, answers, audits and labels, through the handlers and a real ledger."""

import base64
import csv
import io
import json
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest

from sightgate.adapters import tables, verification
from sightgate.adapters.frames import FrameReader
from sightgate.errors import NotFoundError, RefusedError, SightgateError
from sightgate.events.convert import timestamp
from sightgate.imaging.decode import decode_image
from sightgate.imaging.overlay import encode_png
from sightgate.rules.access import Identity, Role
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import retention
from sightgate_monitor import service as monitor
from sightgate_review import alerts, answers, claims, collect, history, overview, parts, service
from sightgate_review.pictures import Pictures

FIRST, SECOND = (Identity(name=f"reviewer-{n}", role=Role.REVIEWER, is_person=True) for n in (1, 2))
ENGINEER = Identity(name="engineer-1", role=Role.ENGINEER, is_person=True)


def claim(line, who=FIRST, pile="hold"):
    return claims.claim_next(line.desk, who, pile, None, [])


def answer(line, item, outcome, who=FIRST, label="pit", **more):
    given = answers.Answer(revision=item.revision, outcome=outcome, label=label, **more)
    taken = answers.answer(line.desk, who, item.id, given)
    line.pump()
    return taken


def pictures(line):
    return Pictures(FrameReader(line.plant.store, line.plant.catalogue))


def story(line, inspection=None):
    return parts.story(line.desk, pictures(line), inspection or line.inspection)


def queue(line):
    return overview.queues(line.desk)[0]


def state(line):
    return overview.all_lines(line.desk)[0]


def test_an_answer_is_the_next_revision_and_a_label_and_undo_is_another(line):
    line.part("novel")
    taken = answer(line, claim(line), "reject", label=" Rust ")
    assert (line.outcomes(), line.revisions()[-1].decided_by) == (["review", "reject"], FIRST.name)
    assert (story(line)["label"]["label"], queue(line)["hold"]) == ("Rust", 0)
    with pytest.raises(NotFoundError):
        answers.undo(line.desk, SECOND, taken.id)

    answers.undo(line.desk, FIRST, taken.id)
    line.pump()
    assert (line.outcomes()[-1], story(line)["label"], claim(line, SECOND)) == ("review", None, None)
    answer(line, claim(line), "pass")
    assert line.outcomes() == ["review", "reject", "review", "pass"]
    assert story(line)["label"]["provenance"] == "given"
    with pytest.raises(RefusedError):
        answers.undo(line.desk, FIRST, taken.id)


def test_a_claim_keeps_others_out_until_its_lease_ends(line):
    line.part("novel")
    item = claim(line)
    assert claim(line, SECOND) is None
    with pytest.raises(RefusedError, match="reviewer-1 has this part open"):
        answer(line, item, "pass", SECOND)
    line.plant.now += claims.LEASE_SECONDS - 1
    assert claims.keep(line.desk, FIRST, [item.id], []) == [item.id]
    line.plant.now += claims.LEASE_SECONDS - 1
    assert claim(line, SECOND) is None
    line.plant.now += 2
    assert claim(line, SECOND).id == item.id
    with pytest.raises(RefusedError):
        answer(line, item, "pass", FIRST)


def test_reviewers_who_claim_at_once_get_different_parts(line):
    held = {line.part("novel") for _ in range(12)}
    people = [Identity(name=f"reviewer-{n}", role=Role.REVIEWER, is_person=True) for n in range(12)]
    with ThreadPoolExecutor(6) as pool:
        assert {item.inspection for item in pool.map(lambda who: claim(line, who), people)} == held


def test_an_answer_to_an_old_revision_is_refused(line):
    line.send(line.scored("top"), pb.Tick(), at=2000)
    line.pump()
    item = claims.claim_part(line.desk, FIRST, line.inspection)
    line.send(line.scored("bottom", "reject"))
    with pytest.raises(RefusedError, match="changed while"):
        answer(line, item, "pass")
    line.pump()
    assert (line.outcomes(), queue(line)["causes"]) == (["review", "reject"], [])


def test_a_label_goes_when_late_evidence_overrules_it(line):
    line.send(line.scored("top"), pb.Tick(), at=2000)
    line.pump()
    answer(line, claims.claim_part(line.desk, FIRST, line.inspection), "pass")
    assert story(line)["label"]["label"] == "good"
    line.send(line.scored("bottom", "reject"))
    line.pump()
    assert (line.outcomes()[-1], story(line)["label"]) == ("reject", None)


def test_the_queue_is_ordered_by_deadline_then_risk_and_overdue_parts_go_to_engineers(line):
    usual = line.part("novel")
    line.use(risk="assist")
    risky = line.part("pass")
    line.use(review_minutes=5)
    urgent = line.part("novel")
    assert [claim(line, who).inspection for who in (FIRST, SECOND, ENGINEER)] == [urgent, risky, usual]
    line.plant.now += 400
    service.tidy(line.desk)
    assert (queue(line)["hold"], queue(line)["engineer"], line.outcomes()) == (2, 1, ["review"])
    with pytest.raises(RefusedError, match="needs an engineer"):
        answer(line, claims.claim_part(line.desk, FIRST, urgent), "pass")


def test_two_reviewers_must_agree_and_an_engineer_breaks_a_tie(line):
    line.use(reviewers=2)
    line.part("novel")
    taken = answer(line, claim(line), "reject")
    answers.undo(line.desk, FIRST, taken.id)
    assert answer(line, claim(line), "pass").step == "awaits_second"
    assert claim(line) is None
    assert answer(line, claims.claim_part(line.desk, FIRST, line.inspection), "pass").step == "awaits_second"
    second = claim(line, SECOND)
    assert parts.for_review(line.desk, pictures(line), second)["events"] == []
    assert answer(line, second, "reject", SECOND).step == "escalated"
    assert line.outcomes() == ["review"]
    answer(line, claim(line, ENGINEER, "engineer"), "reject", ENGINEER)
    assert line.revisions()[-1].reasons[0].text == "reviewer-2 and engineer-1 answered reject."
    assert [row["outcome"] for row in history.search(line.plant.database, history.Search(reviewer=SECOND.name))] == [
        "reject"
    ]


@pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
def test_frames_that_cannot_be_aligned_are_a_fault_of_the_equipment(line):
    for _ in range(2):
        line.part("alignment")
    (cause,) = queue(line)["causes"]
    assert (cause["parts"], "reference picture" in cause["headline"], queue(line)["hold"]) == (2, True, 0)


def test_holds_with_one_cause_are_one_item_that_clears_only_what_the_person_knew_of(line):
    blurred, doubtful = [line.part("blur") for _ in range(3)], line.part("novel")
    (cause,) = queue(line)["causes"]
    assert (cause["parts"], cause["view"], queue(line)["hold"]) == (3, "bottom", 1)
    assert "Check the lens" in cause["text"]
    line.plant.now += 1
    later = line.part("blur")
    assert answers.clear_cause(line.desk, FIRST, "a", cause["pile"], cause["seen_at"], reinspect=False) == 3
    assert answers.clear_cause(line.desk, FIRST, "a", cause["pile"], line.plant.now, reinspect=True) == 1
    line.pump()
    assert [line.outcomes(part)[-1] for part in (*blurred, doubtful)] == ["reject"] * 3 + ["review"]
    assert (line.outcomes(later), line.revisions(later)[-1].awaits_person) == (["review", "review"], False)
    assert (queue(line)["causes"], line.count(tables.review.labels)) == ([], 0)


def test_an_audit_is_blind_and_a_confirmed_escape_raises_an_alert_and_the_rate(line):
    line.use(audit_minimum=2)
    passed = [line.part("pass") for _ in range(5)]
    assert queue(line)["audit"] == 2
    item = claim(line, pile="audit")
    shown = parts.for_review(line.desk, pictures(line), item)
    assert not {"decision", "reasons", "similar"} & set(shown)
    assert all(set(frame) <= {"view", "width", "height", "tile", "fault"} for frame in shown["frames"])
    assert f'"{item.inspection}"' not in json.dumps(shown)
    answer(line, item, "reject")
    answer(line, claim(line, pile="audit"), "pass")
    escapes = state(line)["escapes"]
    assert (escapes["wrong"], escapes["answered"], escapes["share"]) == (1, 2, 0.5)
    assert escapes["low"] < 0.05 < 0.95 < escapes["high"]
    assert sorted(alert["kind"] for alert in state(line)["alerts"]) == ["escape", "recall"]
    assert sorted(line.outcomes(part)[-1] for part in passed[:2]) == ["pass", "reject"]

    for _ in range(40):
        line.part("pass")
    assert 0 < (raised := queue(line)["audit"]) < 15
    with pytest.raises(RefusedError):
        alerts.acknowledge(line.desk, FIRST, "a", f"escape-{item.inspection}")
    alerts.acknowledge(line.desk, ENGINEER, "a", f"escape-{item.inspection}")
    for _ in range(30):
        line.part("pass")
    assert queue(line)["audit"] == raised
    line.plant.now += 8 * 3600
    line.part("reject")
    assert queue(line)["audit"] == raised + 1


def test_frames_are_kept_for_an_open_audit(line):
    line.use(audit_minimum=1)
    line.part("pass"), line.part("pass")
    line.plant.now += 1e7
    assert retention.prune(line.plant.database, line.plant.store, {Outcome.PASS: 1}) == 1


def test_any_automatic_decision_can_be_overridden_and_a_recall_does_not_wait_for_two(line):
    line.use(reviewers=2)
    passed, rejected, left = line.part("pass"), line.part("reject"), line.part("pass")
    answer(line, claims.claim_part(line.desk, FIRST, passed), "reject")
    answer(line, claims.claim_part(line.desk, FIRST, rejected), "pass")
    assert (line.outcomes(passed), line.outcomes(rejected)) == (["pass", "reject"], ["reject"])
    answer(line, claim(line, SECOND), "pass", SECOND)
    assert line.outcomes(rejected) == ["reject", "pass"]
    claims.claim_part(line.desk, FIRST, left)
    line.plant.now += 1000
    service.tidy(line.desk)
    assert line.count(tables.review.items) == 0


def test_an_alert_stops_the_line_once_and_resuming_is_on_record(line):
    alert = pb.AlertRaised(id="x", line="a", text="frozen", action=pb.ACTION_HOLD, raised_at=timestamp(1000))
    line.deliver([alert])
    assert line.outcomes(line.part("pass")) == line.outcomes(line.part("reject")) == ["review"]
    line.plant.now += 5
    overview.switch_line(line.desk, ENGINEER, "a", "cable fixed", stop=False)
    line.deliver([alert])
    assert line.outcomes(line.part("pass")) == ["pass"]
    records = tables.record.records
    assert line.count(records, records.c.kind == "resume", records.c.actor == ENGINEER.name) == 1


def test_a_silent_monitor_is_one_alert_for_each_silence(line):
    def raised(at):
        line.plant.now = at
        alerts.watch_monitor(line.desk, since=1000)
        return [alert["kind"] for alert in state(line)["alerts"]]

    assert (raised(1020), raised(1040), raised(1050)) == ([], ["monitor_silent"], ["monitor_silent"])
    monitor.tick(line.plant.database, line.plant.outbox, line.plant.catalogue)
    assert (len(raised(1070)), len(raised(1090))) == (1, 2)


def test_marks_are_kept_with_the_label_and_bad_ones_are_refused(line):
    line.part("novel")
    item, mask = claim(line), 255 * np.eye(8, dtype=np.uint8)
    for bad in ({5: {}}, {0: {"boxes": [[4, 4, 4, 9]]}}, {0: {"mask": base64.b64encode(b"GIF89a")}}):
        with pytest.raises(SightgateError):
            answer(line, item, "reject", marks=bad)
    for area, cause in [([9, 2, 3, 4], "is empty"), ([3, 2, 9, 9], "holds no mark")]:
        with pytest.raises(SightgateError, match=cause):
            answer(line, item, "reject", marks={0: {"boxes": [[1, 2, 3, 4]], "area": area}})
    with pytest.raises(SightgateError, match="needs the class"):
        answer(line, item, "reject", label="GOOD")
    drawn = {1: {"boxes": [[1, 2, 3, 4]], "mask": base64.b64encode(encode_png(mask)), "area": [0, 0, 9, 9]}}
    answer(line, item, "reject", marks=drawn, explanation_missed=True)
    told = story(line)
    kept = told["label"]["marks"][told["frames"][1]["id"]]
    assert (kept["boxes"], told["events"][0]["explanation_missed"]) == ([[1, 2, 3, 4]], True)
    assert kept["area"] == [0, 0, 9, 9]
    assert (decode_image(line.plant.store.get(kept["mask"])) == mask).all()


def test_the_most_similar_labelled_parts_come_first(line):
    for looks_like, label in [(9, "far"), (1, "near"), (4, "middle")]:
        line.part("novel", looks_like)
        answer(line, claim(line), "reject", label=label)
    line.part("novel", 0.5)
    shown = parts.for_review(line.desk, pictures(line), claim(line))
    assert [example["label"] for example in shown["similar"]] == ["near", "middle", "far"]


def test_collect_suggests_the_majority_or_a_proposal_and_passes_nothing(line):
    line.package = None
    line.use(views=["top", "bottom"])
    waiting = [line.part("pass") for _ in range(3)]
    sheet = collect.claim_sheet(line.desk, FIRST, "a")["parts"]
    assert ({part["label"] for part in sheet}, collect.claim_sheet(line.desk, SECOND, "a")["parts"]) == ({"good"}, [])
    said = [("good", "stood"), ("dent", "given"), ("Dent", "given")]
    choices = [
        collect.Choice(item=part["item"], label=label, provenance=how)
        for part, (label, how) in zip(sheet, said, strict=True)
    ]
    assert [collect.save_sheet(line.desk, who, "a", choices) for who in (SECOND, FIRST, FIRST)] == [0, 3, 0]
    line.deliver(line.delivered)
    assert [line.outcomes(part) for part in waiting] == [["review"]] * 3

    plain, proposed = line.part("pass"), line.part("pass")
    line.deliver([pb.LabelProposed(inspection=proposed, label="burr")])
    sheet = collect.claim_sheet(line.desk, FIRST, "a")
    assert {part["inspection"]: part["label"] for part in sheet["parts"]} == {plain: "dent", proposed: "burr"}
    assert (sheet["counts"], sheet["provenances"]) == ({"good": 1, "dent": 2}, {"stood": 1, "given": 2})


def test_history_pages_through_every_match_and_its_export_keeps_text_as_text(line, monkeypatch):
    monkeypatch.setattr(history, "_EXPORT_PAGE", 2)
    for result in ("pass", "reject", "pass", "pass", "pass"):
        line.part(result)
    line.next_part(5000.0)
    scores = line.scores("novel")
    for scored in scores:
        scored.verified.frame.part = ' =cmd|"x",\nñ%'
    line.deliver(scores)
    line.pump()
    answer(line, claim(line), "reject", label="@dent")

    def found(**wanted):
        return [
            (row["inspection"], row["stands"]) for row in history.search(line.plant.database, history.Search(**wanted))
        ]

    assert found(part=' =cmd|"x",\nñ%') == [(line.inspection, True), (line.inspection, False)]
    assert found(part=' =cmd|"x",\nñ%', reviewer=FIRST.name) == [(line.inspection, True)]
    assert found(part="%") == found(line="b") == found(reviewer=SECOND.name) == []
    assert len(found(outcome="reject")) == 2
    assert len(found(outcome="reject", until=datetime.fromtimestamp(2000, UTC))) == 1
    assert len(found(since=datetime.fromtimestamp(2000, UTC), line="a")) == 2
    text = "".join(history.export(line.plant.database, history.Search()))
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert len({(row["inspection"], row["revision"]) for row in rows}) == len(rows) == 7
    assert (rows[0]["part"], rows[0]["label"], rows[-1]["defect_score"]) == ('\' =cmd|"x",\nñ%', "'@dent", "-30.0")


def test_any_mix_of_work_and_repeated_events_leaves_true_counts_and_no_forgotten_hold(line):
    rng, given = random.Random(0), []
    line.use(audit_rate=0.3, audit_minimum=1, reviewers=2, review_minutes=10)
    made = [line.part(rng.choice(["pass", "reject", "novel", "blur"])) for _ in range(14)]
    for _ in range(150):
        who = rng.choice([FIRST, SECOND, ENGINEER])
        line.plant.now += rng.choice([0, 0, 100])
        try:
            if given and rng.random() < 0.2:
                answers.undo(line.desk, *given.pop())
            else:
                item = claims.claim_part(line.desk, who, rng.choice(made))
                said = answers.Answer(
                    revision=item.revision, outcome=rng.choice(["pass", "reject"] * 3 + ["review"]), label="pit"
                )
                given.append((who, answers.answer(line.desk, who, item.id, said).id))
        except RefusedError:
            continue
        rng.choice(
            [line.pump, line.pump, lambda: service.tidy(line.desk), lambda: line.deliver(rng.sample(line.delivered, 5))]
        )()
    line.pump()

    standing = {part: line.revisions(part)[-1] for part in made}
    assert sum(decision.revision > 2 for decision in standing.values()) > 2
    with line.plant.database.reading() as connection:
        items, tallies, labels, audits = (
            connection.execute(getattr(tables.review, name).select()).all()
            for name in ("items", "tallies", "labels", "audits")
        )
    assert {part for part, decision in standing.items() if decision.awaits_person} <= {
        item.inspection for item in items
    }
    assert "sent" not in {item.pile for item in items}
    assert Counter({row.name: row.value for row in tallies if row.kind == "pile"}) == Counter(
        item.pile for item in items
    )
    assert {row.inspection: row.label for row in labels} == {
        part: d.label for part, d in standing.items() if d.decided_by and d.label
    }
    assert sum(row.value for row in tallies if row.name.endswith("/wrong")) == sum(bool(row.is_wrong) for row in audits)
    assert verification.verify(line.plant.database).problems == []
