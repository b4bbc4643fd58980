"""What one product has learnt is kept from the line's others, even where they share a model."""

import time

import pytest

from sightgate.adapters.tables.review import labels
from sightgate.errors import NotFoundError
from sightgate.events.convert import timestamp
from sightgate.progress import SILENT
from sightgate.recipe import Recipe
from sightgate.rules.gates import Showing
from sightgate.runtime.package import Package
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.ledger import Ledger
from sightgate_ingest.following import Follower
from sightgate_monitor.drift.study import study_lines
from sightgate_retraining import candidates, jobs, releasing, support, triggers
from sightgate_retraining.datasets.building import build_version
from sightgate_retraining.status import status_of
from sightgate_review import alerts, claims, collect, history, overview
from sightgate_review.labels import defect_classes
from sightgate_station.dossier.operation import read_operation
from tests.integration.test_monitor import Monitor
from tests.integration.test_retraining import StoringLine
from tests.integration.test_review import FIRST, answer
from tests.monitor_streams import BRIGHTNESS, Stream, record
from tests.unit.test_gates import SOUND

one_ledger = pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
RETRAINING = {"shadow_parts": 2, "after_labels": 2, "on_drift": True}


@pytest.fixture
def line(plant, two_views):
    return StoringLine(plant, Package.read_folder(two_views[1]))


def run(line, product, **settings):
    line.plant.now += 1
    line.use(product=product, retraining=RETRAINING, **settings)
    return line.release.recipe


def status(line, product):
    return status_of(line.workshop, line.workshop.line(f"a:{product}"))


def test_labels_classes_data_sets_and_jobs_are_each_products_own(line):
    run(line, "nut")
    nuts = [line.label("novel", "reject", label="thread") for _ in range(2)]
    waiting = line.part("novel")
    run(line, "washer")
    # A nut is answered while washers run.
    answer(line, claims.claim_part(line.desk, FIRST, waiting), "reject", label="burr")
    washer = line.label("novel", "pass")
    line.part("novel")
    line.label("changeover", "reject", pile=None, label="of no known product")

    assert [status(line, name)["labels"] for name in ("nut", "washer")] == [{"thread": 2, "burr": 1}, {"good": 1}]
    versions = [build_version(line.workshop, scope, SILENT) for scope in ("a:nut", "a:washer")]
    assert [len(version.examples) for version in versions] == [3, 1]
    assert ({example.id for example in versions[0].examples}, line.count(labels)) == ({*nuts, waiting}, 4)
    assert {queue["line"]: queue["hold"] for queue in overview.queues(line.desk)} == {"a": 0, "a:nut": 0, "a:washer": 1}
    with line.plant.database.reading() as connection:
        assert not {"thread", "burr"} & set(defect_classes(connection, "a", line.release))
    found = history.search(line.plant.database, history.Search(line="a", reviewer=FIRST.name))
    assert {row["product"] for row in found if row["inspection"] in (waiting, washer)} == {"nut", "washer"}

    drift = {"kind": "input_shift", "line": "a", "raised_at": timestamp(2000), "action": pb.ACTION_RAISE_AUDIT_RATE}
    line.deliver([pb.AlertRaised(id="1", product="nut", **drift)])
    triggers.start_due_jobs(line.workshop)
    assert (status(line, "nut")["job"]["cause"], status(line, "washer")["job"]) == ("3 new labels", None)
    with line.plant.database.reading() as connection:
        assert [alerts.raises_audit_rate(connection, "a", name) for name in ("nut", "washer")] == [True, False]
    line.deliver([pb.AlertRaised(id="2", product="washer", **drift)])
    triggers.start_due_jobs(line.workshop)
    assert status(line, "washer")["job"]["cause"] == "a drift alert"
    with pytest.raises(NotFoundError, match="a:nut or a:washer"):
        jobs.request(line.workshop, "a:bolt", "engineer-1")


@one_ledger
def test_each_product_collects_by_itself(line):
    line.package, parts = None, {}
    for product in ("nut", "washer"):
        run(line, product, views=["top", "bottom"])
        parts[product] = {line.part("pass") for _ in range(2)}
    sheet = collect.claim_sheet(line.desk, FIRST, "a:nut")["parts"]
    assert {part["inspection"] for part in sheet} == parts["nut"]
    choice = collect.Choice(item=sheet[0]["item"], label="thread", provenance="given")
    assert [collect.save_sheet(line.desk, FIRST, scope, [choice]) for scope in ("a:washer", "a:nut")] == [0, 1]
    sheet = collect.claim_sheet(line.desk, FIRST, "a:washer")
    assert (sheet["classes"], {part["label"] for part in sheet["parts"]}) == (["good"], {"good"})
    with line.plant.database.reading() as connection:
        assert support._labelled(connection, "a:washer") == {}
        assert set(support._waiting(connection, "a:washer")) == parts["washer"]


def test_a_candidate_is_shadowed_released_and_rolled_back_on_its_own_product(line):
    plant, recipes = line.plant, [run(line, "washer"), run(line, "nut")]
    base, model = recipes[0].model, plant.catalogue.keep(Package({**line.package.files, "mark": b""}))
    with line.workshop.writing("a:nut") as work:
        showing = Showing(gate_set=SOUND, past_escapes=[], untaught=[])
        candidates.put(work, "job", model=model, against=base, dataset="none", showing=showing)
    run(line, "washer")
    line.run_in_shadow()
    line.next_part(plant.now)
    late = line.scores("pass")
    run(line, "nut")
    line.deliver(late)
    line.part("changeover")
    line.run_in_shadow()
    assert (status(line, "nut")["candidate"]["shadow"]["parts"], status(line, "washer")["candidate"]) == (1, None)
    line.run_in_shadow()
    releasing.approve(line.workshop, "a:nut", model, "engineer-1", "")
    line.pump()
    assert [(e.line, e.product) for e in line.delivered if isinstance(e, pb.ModelReleased)] == [("a", "nut")]
    assert Follower(recipes, plant.database, plant.catalogue, str).lines["a"].recipe.model == model
    assert [status(line, name)["model"]["id"] for name in ("nut", "washer")] == [model, base]
    run(line, "washer")
    assert Follower(recipes, plant.database, plant.catalogue, str).lines["a"].recipe.model == base
    assert releasing.roll_back(line.workshop, "a:nut", model, "engineer-1", "It holds too much.") == base


@one_ledger
def test_the_dossier_leaves_out_what_happened_under_another_product(line):
    nut = run(line, "nut")
    line.part("pass")
    overview.switch_line(line.desk, FIRST, "a", "of nuts", stop=True)
    line.package = Package({**line.package.files, "mark": b""})
    run(line, "washer")
    line.part("pass")
    line.plant.now += 1
    overview.switch_line(line.desk, FIRST, "a", "of washers", stop=False)
    found = read_operation(line.plant, nut.model, 0, 9999, SILENT)
    assert (found.outcomes, [entry.details["note"] for entry in found.stops]) == ({"a:nut": {"pass": 1}}, ["of nuts"])
    assert [entry.details["to"] for entry in found.changeovers] == ["nut", "washer"]


@one_ledger
def test_each_product_has_its_own_baseline_and_drift_report(plant, model_folder):
    package, start, parts = Package.read_folder(model_folder), time.time() - 9000, []
    for number, product in enumerate(("dull", "bright")):
        stream = Stream(1500, seed=number)
        stream.values[:, BRIGHTNESS] += 10 * number
        stream.reject_rate[1100:] = 0.3 if product == "bright" else 0.02
        release = plant.catalogue.publish(Recipe(line="a", product=product), package)
        parts += list(stream.decisions(release, [start + 1500 * number + frame for frame in range(1500)]))
    record(plant.database, parts)
    with plant.database.transaction() as connection:
        for part in (parts[1499], parts[-1]):
            Ledger(connection).save(part)
    raised = Monitor(plant, package).send(parts)
    assert [(alert.line, alert.product, alert.kind) for alert in raised] == [("a", "bright", "reject_rate")]
    studies = study_lines(plant.database, plant.catalogue, ["a"], 30)
    told = [(study.recipe.scope, study.frames, [alert.kind for alert in study.alerts]) for study in studies]
    assert told == [("a:bright", 1500, ["reject_rate"]), ("a:dull", 1500, [])]
