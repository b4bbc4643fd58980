import shutil

from playwright.sync_api import sync_playwright

import sightgate
from tests.helpers import write

MARKUP = "<img src=x onerror=alert(1)>"


def test_the_report_stands_alone_and_shows_every_mistake_as_text(model, flanges, tmp_path):
    data = shutil.copytree(flanges / "test", tmp_path / "data")
    for number, path in enumerate(sorted((data / "good").iterdir())[:8]):
        write(data / MARKUP / f"{number}{MARKUP}.png", path.read_bytes())
        path.unlink()
    next((data / "rust").iterdir()).rename(data / "good" / "misfiled.png")
    evaluation = sightgate.evaluate(model, data, report=tmp_path / "report.html")

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [page.url]
        assert page.locator("#escapes figure").count() == evaluation.escapes.count > 0
        assert MARKUP in page.locator("#escapes figcaption").first.inner_text()
        assert "misfiled.png" in page.locator("#false-rejects").inner_text()
        assert page.locator("img[src^='data:image/svg']").count() == 4
        assert "brightness, if labelled good" in page.locator("#domain").inner_text()
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
