import json
import shutil

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from sightgate.attribution.ranking import rank_methods
from sightgate.errors import DataError
from sightgate.imaging.overlay import encode_png
from sightgate_station.cli import app
from tests.altered import stained_part
from tests.helpers import write

MARKUP = "<img src=x onerror=alert(1)>"


def test_methods_are_ranked_above_chance_in_a_report_that_stands_alone(model, model_folder, tmp_path):
    data, report, part = tmp_path / MARKUP, tmp_path / "report.html", stained_part(model)
    for name, tint in {"a": 0, "b": 10, "c": 20}.items():
        write(data / f"test/rust/{name}.png", encode_png(part.pixels + tint * part.mask[..., None].astype("uint8")))
        write(data / f"ground_truth/rust/{name}_mask.png", encode_png(255 * part.mask.astype("uint8")))
    methods = ["--method", "heat-map", "--method", "saliency", "--method", "attention"]
    arguments = ["rank-explanations", model_folder, data, *methods, "--images", 2, "--report", report, "--json"]
    ranking = json.loads(CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout)
    *real, chance = ranking["methods"]
    assert ({row["method"] for row in real}, chance["method"]) == ({"heat-map", "saliency"}, "chance")
    assert all(row[measure]["value"] > chance[measure]["value"] for row in real for measure in ("iou", "deletion"))

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(report.as_uri())
        assert MARKUP in page.inner_text("body")
        assert "need a transformer" in page.inner_text(".warning")
        assert page.locator("#images img").count() == 2 * 4
        assert page.locator("img[src^='data:image/svg']").count() == 1
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_with_no_marks_deletion_alone_ranks_and_bad_files_are_named(model, examples, tmp_path):
    write(tmp_path / "good/a.png", examples["pass"].read_bytes())
    with pytest.raises(DataError, match="no readable defective images"):
        rank_methods(model, tmp_path)
    write(tmp_path / "rust/b.png", examples["reject"].read_bytes())
    write(tmp_path / "rust/c.png", b"")
    ranking = rank_methods(model, tmp_path, methods=["heat-map"])
    assert [(standing.method, standing.iou) for standing in ranking.standings] == [("heat-map", None), ("chance", None)]
    assert all(words in " ".join(ranking.warnings) for words in ("deletion alone", "c.png, which is empty"))
