"""The dossier and the incident bundle, after an escape on a real station."""

import hashlib
import json
import shutil
import zipfile
from datetime import UTC, datetime

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import eventually, run, served, write

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def state(model_folder, examples, tmp_path_factory):
    root = tmp_path_factory.mktemp("dossier")
    recipe = write(root / "a.yaml", f"line: a\nmodel: {model_folder}\naudit_rate: 1".encode())
    with served(root / "state", "--recipe", recipe) as (_, client):
        for outcome, part in (("reject", "other"), ("pass", MARKUP)):
            accepted = client.post("/lines/a/frames", content=examples[outcome].read_bytes(), params={"part": part})
        eventually(lambda: client.get("/api/queues").json()[0]["audit"] == 2)
        item = client.post(f"/api/parts/{accepted.json()['inspection']}/claim").json()["item"]
        client.post(
            f"/api/items/{item}/answer", json={"revision": 1, "outcome": "reject", "label": "pit", "note": "seen"}
        )
        eventually(lambda: len(client.get("/api/lines").json()[0]["alerts"]) == 2)
        client.post("/api/lines/a/stop", json={"note": MARKUP})
    return root / "state"


def sections(path):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        return {part.get_attribute("id"): part.inner_text() for part in page.locator("section").all()}, page.locator(
            "img"
        ).count()


def test_the_dossier_files_each_piece_of_evidence_under_its_article(state, model_folder, flanges, tmp_path):
    statement = write(tmp_path / "statement.yaml", f"\ufeffpurpose: |\r\n  Flanges. {MARKUP}\r\n".encode())
    given = ["--state", state, "--statement", statement, "--data", flanges, "--until", datetime.now(UTC).date()]
    run("dossier", model_folder, *given, cwd=tmp_path)
    text, plots = sections(tmp_path / "sightgate-dossier.html")
    assert (list(text)[1:], plots) == ([f"article-{number}" for number in (9, 10, 11, 12, 13, 14, 15, 72, 73)], 2)
    assert all(MARKUP in text[f"article-{number}"] for number in (13, 14, 73))
    assert "a\t1\t1\t0" in text["article-12"]
    assert "given 1" in text["article-10"]
    assert "1 of 1; weighted 100.00%" in text["article-72"]
    assert "0 of 20" in text["article-15"]
    assert all(gap in text["missing"] for gap in ("1 of 2 audits", "2 incident(s)", "approval", "data_origin"))
    assert "purpose" not in text["missing"]


def test_the_dossier_says_what_it_lacks_and_keeps_to_its_period(state, model_folder, tmp_path):
    assert "No ledger was read" in run("dossier", model_folder, cwd=tmp_path).stderr
    run("dossier", model_folder, "--state", state, "--until", "2020-01-01", cwd=tmp_path)
    text, _ = sections(tmp_path / "sightgate-dossier.html")
    assert all(gap in text["missing"] for gap in ("no decision by this model", "No test set"))
    assert MARKUP not in "".join(text.values())


def test_an_incident_bundle_can_be_checked_with_nothing_of_ours(state, examples, tmp_path):
    run("incident", MARKUP, "--state", state, cwd=tmp_path)
    with zipfile.ZipFile(tmp_path / "sightgate-incident.zip") as bundle:
        files = {name: bundle.read(name) for name in bundle.namelist()}
    sums = [line.split("  ") for line in files.pop("SHA256SUMS").decode().splitlines()]
    assert {name: digest for digest, name in sums} == {
        name: hashlib.sha256(data).hexdigest() for name, data in files.items()
    }
    assert examples["pass"].read_bytes() in files.values()
    assert examples["reject"].read_bytes() not in files.values()
    (told,) = json.loads(files["incident.json"])["inspections"].values()
    assert ([revision["outcome"] for revision in told["revisions"]], told["replay"]) == (
        ["OUTCOME_PASS", "OUTCOME_REJECT"],
        "reproduced",
    )
    assert [row["kind"] for row in told["records"]] == ["answer", "alert", "alert"]
    assert {row["kind"] for row in told["line_records"]} == {"recipe", "release", "stop"}
    for row in told["decision_rows"] + told["records"]:
        covered = {name: value for name, value in row.items() if name not in ("sequence", "hash", "previous")}
        assert (
            hashlib.sha256(json.dumps([row["previous"] or "", covered], sort_keys=True).encode()).hexdigest()
            == row["hash"]
        )
