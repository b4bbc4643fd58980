import dataclasses
import http.client
import signal
import sqlite3
from contextlib import closing

import pytest

import sightgate
from sightgate.runtime.package import CARD, Package
from tests.helpers import all_decisions, eventually, json_lines, run, served, write


@pytest.fixture(scope="module")
def station(model_folder, two_views, tmp_path_factory):
    root = tmp_path_factory.mktemp("station")
    (root / "in").mkdir()
    repeats = "monitor: {actions: {frozen: ignore}}"  # these tests send the same two pictures
    one = write(root / "one.yaml", f"line: one\nmodel: {model_folder}\nwatch: in\n{repeats}".encode())
    two = write(root / "two.yaml", f"line: two\nmodel: {two_views[1]}\n".encode())
    hasty = write(root / "hasty.yaml", f"line: hasty\nmodel: {two_views[1]}\ndeadline_seconds: 0.2\n".encode())
    with served(root / "state", "--recipe", one, "--recipe", two, "--recipe", hasty) as (_, client):
        yield client, root


def decide(client, content, line="one", **query):
    accepted = client.post(f"/lines/{line}/frames", content=content, params=query)
    assert accepted.status_code == 202
    return client.get(accepted.headers["location"], params={"wait": 100}).json()


def test_a_decision_can_be_replayed_from_what_the_station_stored(station, examples, tmp_path):
    client, root = station
    for outcome, path in examples.items():
        decision = decide(client, path.read_bytes(), part="=1+1 ../<b>")
        assert (decision["outcome"], decision["part"], decision["drives_gate"]) == (outcome, "=1+1 ../<b>", True)
        frame = write(tmp_path / "frame", client.get(decision["frames"][0]["image"]).content)
        (replayed,) = sightgate.inspect(root / "state/store/models" / decision["model"], frame)
        assert (replayed.outcome, replayed.defect_score) == (outcome, decision["defect_score"])


def test_replay_reproduces_a_decision_and_notices_another_frame(station, examples):
    client, root = station
    decision = decide(client, examples["reject"].read_bytes(), part="replayed")
    printed = run("replay", "replayed", "--state", root / "state").stdout
    assert printed.startswith("reject")
    assert f"{decision['inspection']}: reproduced" in printed
    write(
        root / "state/store" / decision["frames"][0]["image"].removeprefix("/objects/"), examples["pass"].read_bytes()
    )
    assert "not the file that was received" in run("replay", "replayed", "--state", root / "state", check=False).stderr


def test_a_stopped_line_is_not_ready_and_holds_a_good_part(station, examples):
    client, _ = station
    assert client.get("/lines/one/ready").status_code == 200
    assert client.post("/api/lines/one/stop", json={}).status_code == 204
    assert (client.get("/lines/one/ready").status_code, client.get("/lines/two/ready").status_code) == (503, 200)
    assert decide(client, examples["pass"].read_bytes())["reasons"] == ["stopped: the line is stopped."]
    assert client.post("/api/lines/one/resume", json={"note": " "}).status_code == 422
    assert client.post("/api/lines/one/resume", json={"note": "lens cleaned"}).status_code == 204
    assert decide(client, examples["pass"].read_bytes())["outcome"] == "pass"


def test_audit_verify_checks_a_running_station_against_exported_heads(station, examples, tmp_path):
    client, root = station
    decide(client, examples["pass"].read_bytes())
    heads = run("audit", "head", "--state", root / "state").stdout
    verify = ["audit", "verify", "--state", root / "state", "--head"]
    assert "is whole" in run(*verify, write(tmp_path / "heads.json", heads.encode("utf-16"))).stdout
    other = write(tmp_path / "other.json", heads.replace('"hash": "', '"hash": "0').encode())
    assert "decisions/one: row" in run(*verify, other, check=False).stdout


def test_a_rejected_part_gets_a_heat_map(station, examples):
    client, _ = station
    overlay = decide(client, examples["reject"].read_bytes())["frames"][0]["overlay"]
    assert eventually(lambda: client.get(overlay).content.startswith(b"\xff\xd8"))


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"<html>", "not a PNG")])
def test_a_bad_upload_is_held_with_its_cause(station, content, cause):
    decision = decide(station[0], content)
    assert (decision["outcome"], decision["awaits_person"]) == ("review", True)
    assert cause in decision["reasons"][0]


def test_a_file_in_the_watched_folder_is_decided_and_left_there(station, examples):
    client, root = station
    path = write(root / "in" / "SN-0042.PNG", examples["reject"].read_bytes())
    (decision,) = eventually(lambda: [d for d in all_decisions(client) if d["part"] == "SN-0042"])
    assert decision["outcome"] == "reject"
    assert path.exists()


def test_two_views_make_one_inspection(station, two_views):
    client, _ = station
    top, bottom = (two_views[0] / f"test/defective/testdefective01_{view}.png" for view in ("top", "bottom"))
    first = client.post("/lines/two/frames", content=top.read_bytes(), params={"part": "p", "view": "top"}).json()
    assert client.get(f"/inspections/{first['inspection']}").status_code == 202
    decision = decide(client, bottom.read_bytes(), "two", part="p", view="bottom")
    assert (decision["inspection"], decision["outcome"]) == (first["inspection"], "reject")


def test_a_view_that_never_comes_holds_the_part_at_its_deadline(station, two_views):
    decision = decide(
        station[0], (two_views[0] / "test/good/testgood00_top.png").read_bytes(), "hasty", part="p", view="top"
    )
    assert (decision["outcome"], decision["drives_gate"]) == ("review", False)
    assert any("view bottom" in reason for reason in decision["reasons"])


def test_a_retry_keeps_its_inspection_and_a_reused_key_is_refused(station, examples):
    def send(outcome):
        return station[0].post(
            "/lines/one/frames", content=examples[outcome].read_bytes(), headers={"Idempotency-Key": "k"}
        )

    assert send("pass").json() == send("pass").json()
    assert send("reject").status_code == 409


def test_requests_that_cannot_be_served_get_a_clear_status(station):
    client, _ = station
    assert client.post("/lines/none/frames").status_code == 404
    assert client.post("/lines/two/frames", params={"part": "p", "view": "side"}).status_code == 422
    assert client.post("/lines/one/frames", files={"file": b"x"}).status_code == 415
    assert client.post("/lines/one/frames", headers={"Origin": "null"}).status_code == 403
    assert client.get("/inspections/none").status_code == 404
    assert client.get("/objects/frames/%2E%2E/%2E%2E/ledger.sqlite").status_code == 404


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(station):
    with closing(http.client.HTTPConnection("127.0.0.1", station[0].base_url.port, timeout=60)) as connection:
        connection.request("POST", "/lines/one/frames", headers={**station[0].headers, "Content-Length": str(10**10)})
        assert connection.getresponse().status == 413


def test_the_station_binds_to_loopback_and_keeps_its_state_to_itself(station, model_folder):
    client, root = station
    assert client.base_url.host == "127.0.0.1"
    second = run("serve", "--model", model_folder, "--state", root / "state", "--port", "0", check=False)
    assert "Another station is using" in second.stderr


def test_sigterm_finishes_what_was_accepted(model_folder, examples, tmp_path):
    with served(tmp_path, "--model", model_folder) as (process, client):
        accepted = {
            client.post("/lines/main/frames", content=examples["pass"].read_bytes()).json()["inspection"]
            for _ in range(30)
        }
        process.send_signal(signal.SIGTERM)
        assert process.wait(100) == 0
    assert {row["inspection"] for row in json_lines((tmp_path / "stdout.log").read_text())} == accepted


def test_declared_metadata_is_checked_for_the_recipe_and_for_each_frame(model, examples, tmp_path):
    card = dataclasses.replace(model.card, metadata={"camera": ["010"], "product": ["flange"]})
    Package({**model.package.files, CARD: card.to_json()}).write(
        lambda name, content: write(tmp_path / "model" / name, content)
    )
    recipe = write(tmp_path / "a.yaml", b"line: one\nmodel: model\nmetadata: {camera: 8}")
    assert "the camera is '8'" in run("serve", "--recipe", recipe, "--port", 0, cwd=tmp_path, check=False).stderr
    write(recipe, b"line: one\nmodel: model\nmetadata: {camera: 010}")
    with served(tmp_path / "state", "--recipe", recipe.parent) as (_, client):
        declared = [{"meta.product": "flange"}, {"meta.product": "valve"}, {}]
        assert [decide(client, examples["pass"].read_bytes(), **own)["outcome"] for own in declared] == [
            "pass",
            "review",
            "review",
        ]


def test_a_ledger_from_a_later_release_is_refused(model_folder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as ledger:
        ledger.executescript("CREATE TABLE alembic_version (version_num); INSERT INTO alembic_version VALUES ('99')")
    assert (
        "has format 99" in run("serve", "--model", model_folder, "--state", tmp_path, "--port", "0", check=False).stderr
    )
