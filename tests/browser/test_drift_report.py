import shutil

from playwright.sync_api import sync_playwright

from sightgate.recipe import Recipe
from sightgate.runtime.package import Package
from sightgate_station.backends import folder_backend
from tests.helpers import run
from tests.monitor_streams import Stream, record, two_days

MARKUP = "<img src=x onerror=alert(1)>"


def test_drift_writes_a_page_that_stands_alone_and_marks_the_odd_shifts(model_folder, tmp_path):
    stream, times = two_days()
    with folder_backend(tmp_path) as backend:
        release = backend.catalogue.publish(Recipe(line="a", model=""), Package.read_folder(model_folder))
        record(backend.database, stream.decisions(release, times, MARKUP))
        unreadable = list(Stream(2).decisions(release, times[::3000], "dead"))
        for decision in unreadable:
            decision.frames[0].ClearField("stats")
        record(backend.database, unreadable)
    printed = run("drift", "--state", tmp_path, "--report", tmp_path / "drift.html").stdout
    assert "a: 6,002 frames" in printed
    assert "silent_seconds:" in printed

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "drift.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert MARKUP in page.locator(".alerts").inner_text()
        assert page.locator("details .odd").count() == 3
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
