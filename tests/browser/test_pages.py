"""The review station in Chromium, on a real station. SIGHTGATE_SCREENSHOTS names a folder for pictures."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from sightgate.imaging.overlay import encode_png
from sightgate.simulator.parts import Defect, Fault
from tests.helpers import eventually, part_png, run, served, signed_in, write

MARKUP = "<img src=x onerror=alert(1)>"
DESKTOP, TABLET = {"width": 1440, "height": 900}, {"width": 820, "height": 1180}
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def station(model_folder, two_views, tmp_path_factory):
    root, unaudited = tmp_path_factory.mktemp("pages"), "audit_rate: 0\naudit_minimum: 0"
    recipes = {
        "assisted": f"model: {model_folder}\nrisk: assist\ncriteria: 'Any pit. {MARKUP}'",
        "audited": f"model: {model_folder}\naudit_rate: 1",
        "plain": f"model: {model_folder}\n{unaudited}",
        "two": f"model: {two_views[1]}\n{unaudited}",
        "frozen": f"model: {model_folder}\n{unaudited}",
        "new": "",
        "unknown": "retraining: {after_labels: 0, shadow_parts: 8}",
    }
    files = [write(root / f"{line}.yaml", f"line: {line}\n{text}".encode()) for line, text in recipes.items()]
    with (
        served(root / "state", *(word for file in files for word in ("--recipe", file))) as (_, client),
        sync_playwright() as playwright,
    ):

        def send(line, content, part):
            accepted = client.post(f"/lines/{line}/frames", content=content, params={"part": part})
            return client.get(accepted.headers["location"], params={"wait": 100}).json()["inspection"]

        def story(inspection):
            return client.get(f"/api/parts/{inspection}").json()

        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield SimpleNamespace(client=client, state=root / "state", browser=browser, send=send, story=story)


@pytest.fixture
def visit(station):
    """Opens a page. A script error, a breach of the content policy or a request to another host fails the test."""
    faults, contexts, origin = [], [], str(station.client.base_url)

    def open_page(path, role="reviewer", viewport=DESKTOP):
        contexts.append(
            context := station.browser.new_context(base_url=origin, viewport=viewport, has_touch=viewport is TABLET)
        )
        if role:
            name, value = signed_in(station.state, role, f"{role}-1")["Cookie"].split("=")
            context.add_cookies([{"name": name, "value": value, "url": origin}])
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith(origin) or faults.append(request.url))
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


def photograph(page, name):
    if folder := os.environ.get("SIGHTGATE_SCREENSHOTS"):
        page.wait_for_timeout(500)
        page.screenshot(path=f"{folder}/{name}.png")


def press_pass(page):
    expect(page.get_by_role("button", name="Pass", exact=True)).to_be_enabled()
    page.keyboard.press("p")


def drag(page, start, end):
    box = page.locator(".pane canvas").first.bounding_box()
    for step, (x, y) in ((page.mouse.down, start), (page.mouse.up, end)):
        page.mouse.move(box["x"] + box["width"] / 2 + x, box["y"] + box["height"] / 2 + y, steps=3)
        step()


def picture(page):
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.locator(".pane canvas").first.evaluate("canvas => canvas.toDataURL()")


def test_an_operator_answers_by_keyboard_and_the_next_part_needs_no_network(station, visit, examples):
    bad = station.send("assisted", examples["reject"].read_bytes(), MARKUP)
    good = station.send("assisted", examples["pass"].read_bytes(), "SN-2")
    eventually(lambda: station.client.get("/api/queues").json()[0]["hold"] == 2)
    page = visit("/review?line=assisted")
    expect(page.locator("aside h2")).to_have_text(MARKUP)
    expect(page.locator(".guidance")).to_contain_text(f"Any pit. {MARKUP}")
    expect(page.locator(".member")).to_have_count(2)
    expect(page.locator(".pane canvas")).to_have_attribute("data-level", "0")
    eventually(
        lambda: page.evaluate("part => performance.getEntriesByType('resource').some(r => r.name.includes(part))", good)
    )
    looks = {picture(page)}
    for key in "]h":
        page.keyboard.press(key)
        looks.add(picture(page))
    assert len(looks) == 3

    page.keyboard.press("g")
    expect(page.get_by_role("button", name="Paint")).to_have_attribute("aria-pressed", "true")
    drag(page, (-300, -300), (-250, -300))
    drag(page, (40, 20), (60, 20))
    page.keyboard.press("b")
    drag(page, (0, 0), (100, 50))
    unlimited = picture(page)
    page.keyboard.press("a")
    drag(page, (0, 0), (2000, 2000))
    assert picture(page) != unlimited
    page.keyboard.type("ftprs " + MARKUP + "\n")
    waiting = []
    page.route("**/api/**", lambda route: waiting.append(route))
    page.keyboard.press("n")
    page.keyboard.type("dent\n")
    expect(page.locator("aside h2")).to_have_text("SN-2")
    expect(page.locator(".pane canvas")).to_have_attribute("data-level", "0")
    assert len(station.story(bad)["revisions"]) == 1
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator(".status")).to_contain_text("rejected as dent")
    told = eventually(lambda: (found := station.story(bad))["label"] and found)
    (marks,) = told["label"]["marks"].values()
    assert (marks["boxes"][-1][:2], len(marks["boxes"]) > 1, bool(marks["mask"])) == ([64, 64], True, True)
    assert marks["area"] == [64, 64, 128, 128]
    assert (told["events"][0]["note"], told["events"][0]["explanation_missed"]) == (f"prs {MARKUP}", True)

    press_pass(page)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    page.keyboard.press("u")
    expect(page.locator("aside")).to_contain_text("An answer was taken back")
    expect(page.locator(".examples")).to_contain_text("dent")
    page.keyboard.press("e")
    expect(page.locator(".status")).to_contain_text("went to an engineer")
    assert [revision["outcome"] for revision in station.story(good)["revisions"]] == ["review", "pass", "review"]
    expect(visit(f"/part?id={bad}", "viewer").locator(".story")).to_contain_text(f"prs {MARKUP}")


def test_another_method_is_worked_out_on_request(station, visit, examples):
    page = visit(f"/part?id={station.send('plain', examples['reject'].read_bytes(), 'SN-explained')}")
    expect(page.locator(".pane canvas")).to_have_attribute("data-level", "0")
    looks = {picture(page)}
    page.keyboard.press("h")
    looks.add(picture(page))
    page.get_by_label("Method").select_option("saliency")
    expect(page.locator(".stage")).to_contain_text("would move the score most")
    assert picture(page) not in looks
    page.get_by_label("Method").select_option("attention")
    expect(page.locator(".stage strong")).to_contain_text("transformer")


def test_a_frozen_camera_stops_its_line(station, visit):
    for number in range(8):
        station.send("frozen", part_png(1), f"SN-{number}")
    card = visit("/").get_by_label("frozen")
    expect(card).to_contain_text("Stopped by a monitor")
    card.get_by_role("button", name="Acknowledge").click()
    expect(card.get_by_role("button", name="Acknowledge")).to_have_count(0)
    station.client.post("/api/lines/frozen/resume", json={"note": "cable replaced"})


def test_an_audit_hides_the_models_answer_until_the_person_has_given_theirs(station, visit, examples):
    part = station.send("audited", examples["pass"].read_bytes(), "SN-audited")
    page = visit("/audit?line=audited")
    expect(page.locator(".pane canvas")).to_have_attribute("data-level", "0")
    assert not any(text in page.content() for text in (part, "SN-audited", "Defect score", "Heat map", "Similar"))
    page.keyboard.press("1")
    expect(page.locator(".status")).to_contain_text("The model said pass: you disagree")
    expect(page.locator(".figures")).to_contain_text("1 of 1 audited")
    expect(visit("/", "viewer").get_by_label("audited")).to_contain_text("The model passed part SN-audited")


def test_stopping_holds_parts_as_one_item_and_only_an_engineer_resumes(station, visit, examples):
    card = visit("/").get_by_label("plain")
    card.get_by_role("button", name="Stop line").click()
    expect(card).to_contain_text("An engineer can resume it")
    held = [station.send("plain", examples["pass"].read_bytes(), f"SN-{number}") for number in range(3)]
    expect(card.locator(".cause")).to_contain_text("3 parts held")
    expect(card.locator(".cause button")).to_have_text(["Re-inspect all", "Reject all"])
    card.get_by_role("button", name="Reject all").click()
    card.page.get_by_role("dialog").get_by_role("button", name="Reject").click()
    eventually(lambda: {station.story(part)["decision"]["outcome"] for part in held} == {"reject"})
    page = visit("/", "engineer")
    page.get_by_role("button", name="Resume").click()
    page.keyboard.type("checked\n")
    expect(page.get_by_label("plain")).to_contain_text("Running")


def test_a_20_megapixel_frame_sharpens_to_its_own_pixels(station, visit):
    frame = np.full((3648, 5472), 90, np.uint8)
    frame[1823:1825, 2735:2737] = 255
    page = visit(f"/part?id={station.send('plain', encode_png(frame), 'large')}", "viewer")
    canvas = page.locator(".pane canvas")
    expect(canvas).to_have_attribute("data-level", "2")
    page.keyboard.type("h" + "+" * 12)
    expect(canvas).to_have_attribute("data-level", "0")
    centre = "c => c.getContext('2d').getImageData(c.width / 2, c.height / 2, 1, 1).data[0]"
    eventually(lambda: canvas.evaluate(centre) == 255)
    drag(page, (0, 0), (200, 0))
    eventually(lambda: canvas.evaluate(centre) == 90)


def test_collect_records_how_each_label_came_about(station, visit):
    parts = [
        station.send("new", part_png(number, Defect.RUST if number == 1 else None), f"N{number}") for number in range(3)
    ]
    eventually(lambda: any(line["collect"] == 3 for line in station.client.get("/api/queues").json()))
    page = visit("/collect")
    page.get_by_role("button", name="N0").click()
    page.keyboard.press("n")
    page.keyboard.type(MARKUP + "\n")
    page.get_by_role("button", name="N1").click()
    page.keyboard.press("s")
    expect(page.get_by_text("Nothing to label")).to_be_visible()
    labels = [(label["label"], label["provenance"]) for label in (station.story(part)["label"] for part in parts)]
    assert labels == [("good", "confirmed"), (MARKUP, "given"), ("good", "stood")]


def test_an_uploaded_case_waits_for_a_person_and_is_found_in_history(station, visit, two_views):
    page = visit("/upload")
    page.get_by_label("Use the model of").select_option("two")
    page.get_by_label("Name of the case").fill("=case")
    for view in ("top", "bottom"):
        page.get_by_label(f"Image of view {view}").set_input_files(
            two_views[0] / f"test/defective/testdefective01_{view}.png"
        )
    page.get_by_role("button", name="Upload and review").click()
    expect(page.locator("aside")).to_contain_text("the model suggests reject")
    expect(page.locator(".pane:visible")).to_have_count(2)
    page.keyboard.press("v")
    expect(page.locator(".pane:visible")).to_have_count(1)
    page.keyboard.press("r")
    expect(page.locator(".status")).to_contain_text("rejected as defective")
    page.get_by_role("link", name="History").click()
    page.get_by_label("Part").fill("=case")
    page.keyboard.press("Enter")
    expect(page.locator("td .chip")).to_have_text(["Reject", "Held"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert Path(download.value.path()).read_text().count('"\'=case"') == 2
    assert not any(row["drives_gate"] for row in station.client.get("/api/history", params={"part": "=case"}).json())


def test_an_admin_invites_a_person_who_sets_a_password_and_signs_in(station, visit):
    admin = visit(
        run("user", "add", "first", "--role", "admin", "--state", station.state, "--url", "").stdout.strip(), None
    )
    admin.get_by_role("link", name="People").click()
    admin.get_by_label("Person").fill("second")
    admin.get_by_role("button", name="Add person").click()
    page = visit(admin.locator("code").inner_text(), None)
    page.get_by_role("link", name="Set a password").click()
    for label in ("12 characters", "again"):
        page.get_by_label(label).fill("a long enough password")
    page.keyboard.press("Enter")
    expect(page.locator(".lines")).to_be_visible()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/login*")
    page.goto("/history?line=plain")
    page.get_by_label("Name").fill("second")
    page.get_by_label("Password").fill("a long enough password")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Line")).to_have_value("plain")


@pytest.mark.parametrize("viewport", [DESKTOP, TABLET], ids=["desktop", "tablet"])
def test_every_page_fits_the_screen(station, visit, viewport):
    part = station.send("assisted", part_png(7, Defect.PIT), "SN-7")
    for line, fault in [("audited", None), ("new", None), ("plain", next(iter(Fault)))]:
        station.send(line, part_png(8, fault=fault), "SN-8")
    page = visit("/login", "admin", viewport)
    pages = {"login": "form", "": ".decision", "review": "[data-level]", "review?pile=equipment": ".cause"}
    pages |= {
        "audit": "[data-level]",
        "collect": ".tile",
        "upload": "form",
        "history": "td",
        f"part?id={part}": "[data-level]",
    }
    for path, shown in (pages | {"account": "form", "people": "td", "models": "code"}).items():
        page.goto(f"/{path}")
        expect(page.locator(shown).first).to_be_visible()
        assert page.evaluate(
            "[document.body, document.querySelector('main')].every(e => e.scrollWidth <= e.clientWidth)"
        ), path
        expect(page.locator(".notice")).to_have_count(0)
        photograph(page, f"{viewport['width']}-{path[:12].replace('?', '-') or 'lines'}")


def test_an_empty_line_gets_a_released_model_in_the_browser_alone(station, visit):
    numbers, line = iter(range(100, 1000)), "unknown"

    def parts_come(good, rusty):
        names = [f"{'R' if n >= good else 'G'}{next(numbers)}" for n in range(good + rusty)]
        for name in names:
            station.send(line, part_png(int(name[1:]), Defect.RUST if "R" in name else None), name)
        eventually(
            lambda: any(
                own["line"] == line and own["collect"] == len(names) for own in station.client.get("/api/queues").json()
            )
        )
        return names

    def label_rust(names):
        page.get_by_role("button", name="rust", exact=True).click()
        for name in names:
            page.get_by_role("button", name=name).click()

    def save():
        page.get_by_role("button", name="Save sheet").click()
        expect(page.get_by_text("Nothing to label")).to_be_visible()

    models = visit("/models", "engineer")
    card = models.get_by_role("region", name=line)
    card.get_by_role("button", name="Train").click()
    expect(card).to_contain_text("no labelled parts")

    names = parts_come(32, 16)
    page = visit(f"/collect?line={line}", "engineer")
    page.get_by_role("button", name="New class").click()
    page.keyboard.type("rust\n")
    label_rust(names[32:])
    save()
    card.get_by_role("button", name="Train").click()
    expect(card.get_by_role("progressbar")).to_be_visible()
    expect(card.get_by_text("In shadow", exact=True)).to_be_visible(timeout=600_000)
    expect(card.get_by_role("button", name="Approve")).to_have_count(0)

    names = parts_come(5, 3)
    page.reload()

    def proposed():
        page.keyboard.press("p")
        return page.locator(".tile", has_text="rust").count() >= 2

    eventually(proposed)
    photograph(page, "collect-proposals")
    label_rust(names[5:])
    save()
    expect(card).to_contain_text("people have seen 3")
    card.scroll_into_view_if_needed()
    photograph(models, "models")
    card.get_by_role("button", name="Approve").click()
    expect(models.get_by_role("dialog")).to_contain_text("Not measured: false rejects")
    models.keyboard.type(MARKUP + "\n")
    expect(card.get_by_role("button", name="Roll back")).to_be_visible()
    expect(card.get_by_text("Not yet taken up")).to_have_count(0)
    decision = station.client.get(f"/inspections/{station.send(line, part_png(1000, Defect.RUST), 'R1000')}").json()
    assert (decision["model"], decision["label"]) == (card.locator("code").first.inner_text(), "rust")
