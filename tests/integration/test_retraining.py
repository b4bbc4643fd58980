"""Data sets, jobs and releases on a real ledger, with made-up evidence and no training."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from sightgate.adapters import verification
from sightgate.adapters.tables.record import records
from sightgate.data.sample import Sample
from sightgate.errors import DataError, ModelError, RefusedError, SightgateError
from sightgate.events.convert import timestamp
from sightgate.imaging.overlay import encode_png
from sightgate.progress import SILENT
from sightgate.rules.gates import Showing
from sightgate.runtime.package import Package
from sightgate.training.sources import Strategy
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import retention
from sightgate_ingest.following import Follower
from sightgate_ingest.intake import Arrival, Intake
from sightgate_retraining import candidates, jobs, releasing, triggers
from sightgate_retraining.datasets.building import build_version
from sightgate_retraining.datasets.exchange import import_items
from sightgate_retraining.datasets.files import fetch
from sightgate_retraining.datasets.version import Version
from sightgate_retraining.order import Order, carry_out
from sightgate_retraining.shadow import Shadow
from sightgate_retraining.status import status_of
from sightgate_retraining.workshop import Workshop
from sightgate_review import claims, collect
from tests.helpers import Notes, part_png, write
from tests.integration.test_review import FIRST, answer, claim
from tests.line import Line
from tests.unit.test_gates import SOUND, trial

PICTURE = part_png(0)


class StoringLine(Line):
    def __init__(self, plant, package):
        super().__init__(plant, package)
        self.workshop = Workshop(**vars(self.desk))

    def frame(self, *arguments, **options):
        frame = super().frame(*arguments, **options)
        frame.key = f"frames/{frame.id}"
        self.plant.store.put(frame.key, PICTURE)
        return frame

    def scored(self, *arguments, **options):
        scored = super().scored(*arguments, **options)
        if not self.package:
            scored.verified.doubts.add(code="no_model")
        return scored

    def label(self, result, outcome, pile="hold", **more):
        inspection = self.part(result)
        item = claim(self, pile=pile) if pile else claims.claim_part(self.desk, FIRST, inspection)
        answer(self, item, outcome, **more)
        return inspection

    def version(self):
        return build_version(self.workshop, "a", SILENT)

    def status(self):
        return status_of(self.workshop, self.workshop.line("a"))

    def nominate(self, mark, **showing):
        """A candidate that is the model in use under another id."""
        model = self.plant.catalogue.keep(Package({**self.package.files, "mark": mark.encode()}))
        shown = Showing(**{"gate_set": SOUND, "past_escapes": [], "untaught": []} | showing)
        with self.workshop.writing("a") as work:
            candidates.put(work, mark, model=model, against=work.line.model, dataset="none", showing=shown)
        return model

    def run_in_shadow(self):
        inspection = self.part("pass")
        Shadow(self.workshop).advance()
        return inspection


@pytest.fixture
def line(plant, two_views):
    line = StoringLine(plant, Package.read_folder(two_views[1]))
    line.use(retraining={"gate_share": 0.5, "shadow_parts": 1, "after_labels": 3})
    return line


def test_a_version_never_changes_and_neither_does_a_parts_split(line):
    parts = [line.label("novel", "pass") for _ in range(8)]
    first = line.version()
    assert line.version() == first
    assert {example.split for example in first.examples} == {"train", "gate"}

    line.use(retraining={"gate_share": 0.001})
    answer(line, claims.claim_part(line.desk, FIRST, parts[0]), "reject")
    retention.delete_frames(line.plant.store, line.revisions(parts[1])[-1].SerializeToString())
    second = line.version()
    assert [(e.id, e.split) for e in second.examples] == [(e.id, e.split) for e in first.examples]
    assert (second.examples[0].label, Version.read(line.plant.store, first.id).examples[0].label) == ("pit", "good")
    assert line.plant.store.get(first.examples[1].shots[0].key) == PICTURE


def test_weights_are_the_inverse_of_the_chance_of_being_seen(line):
    held = line.label("novel", "pass")
    assert line.version().examples[0].weight == 1
    chosen = line.label("pass", "reject", pile=None)
    assert {example.weight for example in line.version().examples} == {0}, "holds alone are no sample"

    line.use(audit_rate=0.1, retraining={"gate_share": 0.5})
    while not any(e.source == "audit" and e.is_in_gate_set for e in line.version().examples):
        while not (item := claim(line, pile="audit")):
            line.part("pass")
        answer(line, item, "pass")
    line.part("novel")
    examples = {example.id: example for example in line.version().examples}
    assert (examples.pop(held).weight, examples[chosen].weight, examples.pop(chosen).is_escape) == (2, 0, True)
    assert {example.weight for example in examples.values()} == {2}, "the escape has raised the audit rate to 50%"


def test_a_cameras_fault_is_learnt_only_where_the_recipe_says_so(line):
    line.label("blur", "pass", pile=None)
    line.label("size", "pass", pile=None)
    assert line.version().examples == ()
    line.use(retraining={"widen_domain": True})
    assert [example.id for example in line.version().examples] == ["a1"]


def test_a_persons_marks_reach_training_at_the_frames_size(line, tmp_path):
    mask = np.zeros((32, 32), np.uint8)
    mask[8:16, 8:16] = 255
    line.label("novel", "reject", marks={0: {"mask": base64.b64encode(encode_png(mask))}, 1: {"boxes": [[1, 2, 3, 5]]}})
    ((first, masked), (second, boxed)), *_ = fetch(
        line.plant.store, line.version().examples, tmp_path / "f", SILENT
    ).values()
    assert masked.draw(first.path, 128, 128)[32:64, 32:64].sum() == masked.draw(first.path, 128, 128).sum() == 32 * 32
    assert boxed.draw(second.path, 128, 128).sum() == 6


@pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
def test_the_recipes_regions_reach_training(line, tmp_path):
    line.use(regions={"views": {"side": {}}})
    for _ in range(6):
        line.label("novel", "pass")
    version, recipe = line.version(), line.workshop.line("a").release.recipe
    items = fetch(line.plant.store, version.examples, tmp_path / "frames", SILENT)
    order = Order(
        recipe=recipe, strategy=Strategy.HEADS, start=line.package, version=version, items=items, folder=tmp_path
    )
    with pytest.raises(DataError, match="regions are drawn for the view 'side'"):
        carry_out(order, SILENT)


def test_labels_that_nobody_looked_at_stay_out_of_the_gate_set_and_a_doubted_one_returns(line):
    line.package = None
    line.use(views=["top", "bottom"], retraining={"gate_share": 0.5})
    for _ in range(12):
        line.part("pass")
    sheet = collect.claim_sheet(line.desk, FIRST, "a")["parts"]
    choices = [
        collect.Choice(item=p["item"], label="good", provenance=("stood", "confirmed")[n % 2])
        for n, p in enumerate(sheet)
    ]
    collect.save_sheet(line.desk, FIRST, "a", choices)
    version = line.version()
    assert {e.provenance for e in version.examples if e.split == "gate"} == {"stood", "confirmed"}
    assert {e.provenance for e in version.gate_set} == {"confirmed"}
    assert not {e.part for e in version.training} & {e.part for e in version.examples if e.split == "gate"}

    line.deliver(
        [pb.LabelDoubted(inspection=id, line="a", label=label) for id, label in (("a1", "good"), ("a2", "pit"))] * 2
    )
    assert [part["inspection"] for part in collect.claim_sheet(line.desk, FIRST, "a")["parts"]] == ["a1"]


def test_a_doubted_answer_comes_up_as_a_blind_audit(line):
    part = line.label("novel", "pass")
    line.deliver([pb.LabelDoubted(inspection=part, line="a", label="good")])
    item = claim(line, pile="audit")
    assert item.is_blind
    answer(line, item, "reject")
    assert [example.label for example in line.version().examples] == ["pit"]


def test_an_import_keeps_splits_takes_new_labels_and_names_what_it_cannot_use(line, tmp_path):
    def items(part, label, split, views=("top", "bottom"), content=None):
        files = {view: write(tmp_path / part / view, content or part_png([ord(part), len(view)])) for view in views}
        told = {"name": part, "folder": label, "label": label, "split": split, "part": part}
        return [(Sample(path=path, view=view, **told), None) for view, path in files.items()]

    notes = Notes()
    import_items(line.workshop, "a", items("x", "good", "train") + items("y", "pit", "test"), "engineer-1", notes)
    import_items(
        line.workshop, "a", items("x", "pit", "test") + items("z", "pit", "test", content=b"no"), "engineer-1", notes
    )
    assert {(e.part, e.label, e.split, e.weight) for e in line.version().examples} == {
        ("x", "pit", "train", 0),
        ("y", "pit", "gate", 0),
    }
    assert "keep the split that they already had: x" in notes.text
    assert "2 unreadable" in notes.text
    with pytest.raises(DataError, match="views side"):
        import_items(line.workshop, "a", items("w", "good", "train", ["side"]), "engineer-1", notes)


def test_a_line_has_one_job_which_one_process_holds_until_its_lease_ends(line):
    database = line.plant.database
    jobs.request(line.workshop, "a", "engineer-1")
    with pytest.raises(RefusedError, match="already training"):
        jobs.request(line.workshop, "a", "engineer-1")
    with ThreadPoolExecutor(4) as pool:
        (first,) = filter(None, pool.map(jobs.claim, [database] * 4))
    line.plant.now += jobs.LEASE_SECONDS + 1
    second = jobs.claim(database)
    assert (jobs.renew(database, first, "", 0), jobs.renew(database, second, "Features", 0.5)) == (False, True)
    assert (line.status()["job"]["message"], line.status()["job"]["share"]) == ("Features", 0.5)
    jobs.cancel(line.workshop, "a", "engineer-1")
    assert (jobs.renew(database, second, "", 0), line.status()["job"]["state"]) == (False, "cancelled")

    line.plant.now += 1
    jobs.request(line.workshop, "a", "engineer-1")
    while jobs.claim(database):
        line.plant.now += jobs.LEASE_SECONDS + 1
    assert line.status()["job"]["state"] == "failed"


def test_labels_drift_and_the_clock_start_jobs_but_never_with_nothing_new(line):
    def started(labels=0):
        for _ in range(labels):
            line.label("novel", "pass")
        line.plant.now += 1
        triggers.start_due_jobs(line.workshop)
        if (job := line.status()["job"]) and job["state"] == "queued":
            jobs.cancel(line.workshop, "a", "engineer-1")
            return job["cause"]
        return None

    def alert(kind):
        line.deliver([pb.AlertRaised(id=kind, kind=kind, line="a", raised_at=timestamp(line.plant.now + 1))])

    assert [started(2), started(1), started(1)] == [None, "3 new labels", None]
    alert("silent")
    assert started() is None
    alert("feature_shift")
    assert started() == "a drift alert"
    line.use(retraining={"every_hours": 1})
    line.plant.now += 3600
    assert [started(), started(1), started(1)] == [None, "the schedule", None]
    line.plant.now += 3600
    line.nominate("waiting")
    assert started() is None


def test_a_release_needs_the_gates_the_shadow_run_and_a_word_on_what_is_unknown(line):
    def approve(model, note=""):
        releasing.approve(line.workshop, "a", model, "engineer-1", note)

    model = line.nominate("first", gate_set=[], past_escapes=[trial("pit", "pass", "pass", id="escaped")])
    with pytest.raises(RefusedError, match="1 pass again"):
        approve(model, "please")
    releasing.waive(line.workshop, "a", "escaped", "engineer-1", "It is inside the part.")
    with pytest.raises(RefusedError, match="0 of 1 parts"):
        approve(model, "please")
    shadowed = line.run_in_shadow()
    assert line.outcomes(shadowed) == ["pass"], "the candidate holds it, since its picture is of one view only"
    assert [own["id"] for own in line.status()["candidate"]["shadow"]["disagreements"]] == [shadowed]
    with pytest.raises(RefusedError, match="not the candidate"):
        approve("another", "please")
    with pytest.raises(SightgateError, match="Not measured: escapes"):
        approve(model)
    approve(model, "Checked by hand.")
    line.pump()
    assert (line.status()["model"]["id"], line.status()["candidate"], line.delivered[-1].model) == (model, None, model)
    with line.plant.database.reading() as connection:
        logged = {
            row.kind: json.loads(row.details)
            for row in connection.execute(records.select().where(records.c.actor == "engineer-1"))
        }
    assert (logged["waiver"]["note"], logged["approval"]["note"]) == ("It is inside the part.", "Checked by hand.")
    assert verification.verify(line.plant.database, None).problems == []


@pytest.mark.parametrize(
    ("settings", "gate_set", "is_released"),
    [({}, SOUND, True), ({"risk": "high"}, SOUND, False), ({}, SOUND[:30], False), ({"alone": False}, SOUND, False)],
)
def test_release_with_no_person(line, settings, gate_set, is_released):
    line.use(risk=settings.get("risk"), retraining={"shadow_parts": 1, "release_alone": settings.get("alone", True)})
    model = line.nominate("first", gate_set=gate_set)
    line.run_in_shadow()
    releasing.release_those_allowed(line.workshop)
    assert (line.status()["model"]["id"] == model) == is_released


def test_ingest_follows_releases_and_rollbacks_and_a_part_keeps_its_first_views_model(line):
    plant, base, loaded = line.plant, line.release.recipe.model, []

    def started(recipe=line.release.recipe, load=loaded.append):
        return Follower([recipe], plant.database, plant.catalogue, load)

    def release(mark):
        model = line.nominate(mark)
        line.run_in_shadow()
        releasing.approve(line.workshop, "a", model, "engineer-1", "")
        return model

    def stamp(part, view):
        intake.accept(Arrival(line="a", part=part, view=view, content=b"x", captured_at=0, key=part + view))
        line.pump()
        captured = [event for event in line.delivered if isinstance(event, pb.FrameCaptured)]
        return plant.catalogue.release(captured[-1].frame.recipe).recipe.model

    def failing(model):
        if model == second:
            raise ModelError("fails its self-test")

    follower = started()
    intake = Intake(follower.lines, plant.store, plant.database, plant.outbox, plant.catalogue)
    assert stamp("p", "top") == base
    first = release("first")
    assert line.status()["is_loading"]
    follower.follow()
    assert (loaded, stamp("p", "bottom"), stamp("q", "top"), line.status()["is_loading"]) == (
        [base, first],
        base,
        first,
        False,
    )
    assert line.count(records, records.c.kind == "release", records.c.actor == "engineer-1") == 1

    second = None
    unlucky = started(load=failing)
    second = release("second")
    unlucky.follow()
    assert (unlucky.lines["a"].recipe.model, started().lines["a"].recipe.model) == (first, second)
    line.nominate("third")
    assert releasing.roll_back(line.workshop, "a", second, "engineer-1", "It holds too much.") == first
    assert line.status()["candidate"]["state"] == "stale"
    with pytest.raises(RefusedError):
        releasing.roll_back(line.workshop, "a", second, "engineer-1", "A second click.")
    assert started(line.release.recipe.model_copy(update={"model": second})).lines["a"].recipe.model == second
    assert started().lines["a"].recipe.model == first
    assert releasing.roll_back(line.workshop, "a", first, "engineer-1", "So does this.") == base
    follower.follow()
    assert (stamp("q", "bottom"), stamp("r", "top")) == (first, base)
