"""From a defect that no model knows to one that is rejected with no person, on a line that keeps running."""

import contextlib
import itertools
import json
import os
import sqlite3
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import sightgate
from sightgate.imaging.overlay import encode_png
from sightgate.simulator.parts import Defect, draw_part
from tests.faults.plant import running_plant
from tests.helpers import SIDE, client_for, eventually, part_png, run, served, signed_in, write

NEW = Defect.CHIP
LABELS = 30
RECIPE = f"""
line: main
audit_rate: 0
audit_minimum: 0
deadline_seconds: 3600
retraining: {{after_labels: {LABELS}, shadow_parts: 20, strategy: continued}}
"""


@pytest.fixture(params=["station", "plant"])
def line(request, model_folder, tmp_path):
    recipe = ["--recipe", write(tmp_path / "main.yaml", f"model: {model_folder}{RECIPE}".encode())]
    with contextlib.ExitStack() as stack:
        if request.param == "station":
            ledger, environment = tmp_path / "state", os.environ
            camera = people = stack.enter_context(served(ledger, *recipe))[1].base_url.port
        else:
            ledger = request.getfixturevalue("plant_environment")
            replicas = {"ingest": 2, "odd": 1, "inference": 1, "decision": 1, "review": 1, "retraining": 1, "triton": 1}
            services, ports = stack.enter_context(running_plant(ledger, tmp_path, replicas, recipe))
            words = services["review"][0].command
            environment, camera, people = os.environ | ledger, ports[0], words[words.index("--port") + 1]
        login = signed_in(ledger, "engineer", "engineer-1")
        camera, people = (stack.enter_context(client_for(port, login)) for port in (camera, people))

        def decide(content):
            accepted = camera.post("/lines/main/frames", content=content)
            return camera.get(accepted.headers["location"], params={"wait": 100}).json()

        def command(*words, **options):
            return run(*words, "--state", tmp_path / "state", env=environment, **options)

        yield SimpleNamespace(
            decide=decide,
            command=command,
            people=people,
            status=lambda: people.get("/api/models").json()[0],
            is_plant=request.param == "plant",
        )


@contextlib.contextmanager
def flowing(line):
    """Good parts keep coming. Yields their decisions."""
    decisions, stop = [], threading.Event()

    def send():
        for seed in itertools.takewhile(lambda _: not stop.wait(0.1), itertools.count(5000)):
            decisions.append(None)
            decisions[-1] = line.decide(part_png(seed))

    (sender := threading.Thread(target=send)).start()
    try:
        yield decisions
    finally:
        stop.set()
        sender.join()


def trained(line):
    job = eventually(lambda: (job := line.status()["job"]) and job["state"] not in ("queued", "running") and job, 600)
    assert job["state"] == "done", job
    return line.status()["candidate"]


def review_as_new(line, decision, mask):
    item = eventually(lambda: line.people.post(f"/api/parts/{decision['inspection']}/claim").json())
    rows, columns = np.nonzero(mask)
    box = [int(edge) for edge in (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)]
    answer = {"revision": 1, "outcome": "reject", "label": NEW, "marks": {0: {"boxes": [box]}}}
    assert line.people.post(f"/api/items/{item['item']}/answer", json=answer).is_success


def test_a_new_kind_of_defect_is_held_reviewed_learnt_released_and_then_rejected_alone(line, flanges, model, tmp_path):
    line.command("dataset", "import", "main", flanges, "--by", "engineer-1")
    rng, outcomes = np.random.default_rng(7), []
    while outcomes.count("review") < LABELS:
        drawing = draw_part(rng, NEW, side=SIDE)
        decision = line.decide(encode_png(drawing.pixels))
        outcomes.append(decision["outcome"])
        if decision["outcome"] == "review":
            review_as_new(line, decision, drawing.mask)
    assert "pass" not in outcomes
    assert outcomes.count("reject") < LABELS

    candidate = trained(line)
    assert (candidate["state"], line.status()["job"]["cause"]) == ("shadow", f"{LABELS} new labels"), candidate["gates"]
    assert NEW in line.people.get(f"/api/reports/{candidate['job']}").text
    with flowing(line) as decisions:
        eventually(lambda: line.status()["candidate"]["state"] != "shadow")
        assert {decision["model"] for decision in decisions[:20]} == {model.id}
        line.command("model", "approve", "main", candidate["id"], "--by", "engineer-1")
        eventually(lambda: any(decision and decision["model"] == candidate["id"] for decision in decisions))
        later = [line.decide(part_png(seed, NEW)) for seed in range(10)]
        assert "pass" not in [decision["outcome"] for decision in later]
        assert [(d["outcome"], d["label"], d["decided_by"]) for d in later].count(("reject", NEW, None)) >= 8

        rolled_at = len(decisions)
        assert line.people.post(
            "/api/lines/main/rollback", json={"model": candidate["id"], "note": "A drill."}
        ).is_success
        eventually(lambda: any(decision and decision["model"] == model.id for decision in decisions[rolled_at:]))
    assert all(decision["drives_gate"] for decision in decisions)
    assert not [reason for d in decisions for reason in d["reasons"] if reason.startswith(("error", "mixed", "late"))]
    assert "Rollback" in line.command("model", "status", "main").stdout
    if not line.is_plant:
        flipped_labels_are_refused(line, flanges, tmp_path)


def flipped_labels_are_refused(line, flanges, tmp_path):
    for label, wrong in {"good": ("pit", "rust"), "pit": ("good",), "rust": ("good",)}.items():
        for path, flipped in zip(sorted((flanges / "train" / label).iterdir()), itertools.cycle(wrong)):
            write(tmp_path / "flipped" / flipped / path.name, path.read_bytes())
    line.command("dataset", "import", "main", tmp_path / "flipped", "--by", "engineer-1")
    line.command("model", "retrain", "main", "--by", "engineer-1")
    candidate = trained(line)
    assert candidate["state"] == "refused"
    assert "does worse than the model in use" in candidate["explanation"]
    refusal = line.command(
        "model", "approve", "main", candidate["id"], "--by", "engineer-1", "--note", "x", check=False
    )
    assert "fails a gate" in refusal.stderr


def children_of(process):
    return [path.name for path in Path("/proc").glob("[0-9]*") if status_of(path.name)[1] == str(process.pid)]


def status_of(pid):
    """Its state and its parent."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
    return ["Z", ""]


def has_ended(pid):
    return status_of(pid)[0] == "Z"


def test_a_job_survives_its_service_and_can_be_cancelled(model_folder, flanges, tmp_path):
    state = tmp_path / "state"
    with served(state, "--model", model_folder) as (process, client):
        signed_in(state, "engineer", "engineer-1")
        assert (
            "not an engineer" in run("model", "retrain", "main", "--by", "nobody", "--state", state, check=False).stderr
        )
        run("dataset", "import", "main", flanges, "--by", "engineer-1", "--state", state)
        job = client.post("/api/lines/main/training").json()["job"]
        (first,) = eventually(lambda: children_of(process))
    eventually(lambda: has_ended(first))
    with contextlib.closing(sqlite3.connect(state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE jobs SET leased_until = 0")

    with served(state, "--model", model_folder) as (process, client):
        (second,) = eventually(lambda: children_of(process))
        assert client.delete("/api/lines/main/training").is_success
        eventually(lambda: has_ended(second))
        (status,) = client.get("/api/models").json()
        assert (status["job"]["id"], status["job"]["state"], status["candidate"]) == (job, "cancelled", None)
    run("dataset", "export", "main", tmp_path / "coco", "--format", "coco", "--state", state)
    assert len(json.loads((tmp_path / "coco/annotations/instances_test.json").read_text())["images"]) == 60
    run("model", "export", status["model"]["id"], tmp_path / "model", "--state", state)
    assert sightgate.load(tmp_path / "model").id == status["model"]["id"]
