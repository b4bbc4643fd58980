"""Aligned modalities, and small defects in large frames, on the review and part pages."""

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from sightgate.imaging.overlay import encode_png
from sightgate_review.heat import map_png, spots_of
from tests.browser.canvas import box_of, on_canvas, photograph, shown
from tests.helpers import served, signed_in, write

RING = (255, 123, 114)


@pytest.fixture(scope="module")
def station(two_views, tmp_path_factory):
    root, files = tmp_path_factory.mktemp("stage"), []
    for line, text in {"assisted": "risk: assist", "audited": "audit_rate: 1"}.items():
        recipe = f"line: {line}\nmodel: {two_views[1]}\naligned: [[top, bottom]]\n{text}"
        files += ["--recipe", write(root / f"{line}.yaml", recipe.encode())]
    with served(root / "state", *files) as (_, client):
        yield client, root / "state"


@pytest.fixture
def send(station, page):
    """Signs the page in. Gives the inspection of a part whose frames it sends."""
    client, state = station
    name, value = signed_in(state, "reviewer")["Cookie"].split("=")
    page.context.add_cookies([{"name": name, "value": value, "url": str(client.base_url)}])

    def send_part(line, part, frames):
        for view, content in frames.items():
            accepted = client.post(f"/lines/{line}/frames", content=content, params={"part": part, "view": view})
        return client.get(accepted.headers["location"], params={"wait": 100}).json()["inspection"]

    return send_part


def defective(two_views):
    """Only the view `bottom` shows its defect."""
    folder = two_views[0] / "test/defective"
    return {view: (folder / f"testdefective01_{view}.png").read_bytes() for view in ("top", "bottom")}


def ring(pixels):
    return (pixels == RING).all(axis=2)


def test_a_hold_opens_on_the_modality_that_found_something_and_lends_its_map(station, page, send, two_views):
    part = send("assisted", "found", defective(two_views))
    page.goto(f"{station[0].base_url}/review?part={part}")
    expect(page.locator(".pane")).to_have_count(1)
    expect(page.get_by_role("img", name="View bottom")).to_be_visible()
    expect(page.get_by_role("button", name="Pass", exact=True)).to_be_enabled()
    assert ring(shown(page)).any()
    photograph(page, "modality-found")
    page.get_by_role("button", name="top Pass").click()
    expect(page.get_by_role("img", name="View top")).to_be_visible()
    expect(page.locator(".pane")).to_contain_text("Map of bottom")
    assert ring(shown(page)).any()
    page.keyboard.press("z")
    expect(page.get_by_role("img", name="View top")).to_be_visible()
    photograph(page, "modality-lent")
    page.keyboard.press("o")
    expect(page.locator(".pane")).to_contain_text("Map of top")
    assert not ring(shown(page)).any()


def test_a_blind_audit_passes_only_once_every_modality_has_been_seen(station, page, send, two_views):
    send("audited", "audited", defective(two_views))
    page.goto(f"{station[0].base_url}/audit?line=audited")
    expect(page.locator("aside")).to_contain_text("To pass this part, look at")
    assert not ring(shown(page)).any()
    expect(page.locator(".pane .chip")).to_have_count(0)
    page.wait_for_timeout(400)
    expect(page.get_by_role("button", name="Pass", exact=True)).to_be_disabled()
    photograph(page, "modality-blind")
    page.keyboard.press("w")
    expect(page.get_by_role("button", name="Pass", exact=True)).to_be_enabled()


def test_switching_keeps_zoom_and_position_at_another_resolution(station, page, send):
    fine = np.full((1200, 1600), 60, np.uint8)
    fine[280:320, 1080:1120] = 255
    frames = {"top": encode_png(fine), "bottom": encode_png(cv2.resize(fine, (400, 300), interpolation=cv2.INTER_AREA))}
    page.goto(f"{station[0].base_url}/part?id={send('assisted', 'sizes', frames)}")
    page.get_by_role("button", name="Map", exact=True).click()
    whole, room = box_of(shown(page)[..., 0] > 160), page.locator(".pane").bounding_box()
    page.mouse.move(room["x"] + int(whole[0]), room["y"] + int(whole[1]))
    page.mouse.wheel(0, -600)
    page.keyboard.press("ArrowRight")
    zoomed, before = box_of(shown(page)[..., 0] > 160), page.locator("canvas:visible").get_attribute("aria-label")
    assert zoomed[2] - zoomed[0] > 4 * (whole[2] - whole[0])
    page.keyboard.press("w")
    expect(page.get_by_role("img", name=before)).to_be_hidden()
    assert box_of(shown(page)[..., 0] > 160) == pytest.approx(zoomed, abs=2)


def test_a_10_pixel_defect_is_ringed_and_one_key_away(station, page, send):
    width, height = size = 8192, 2048
    spots = [(4003, 1203), (803, 403)]
    frame, heat = np.full((height, width), 150, np.uint8), np.zeros((height // 16, width // 16))
    for (x, y), level in zip(spots, (0.9, 0.6), strict=True):
        frame[y : y + 10, x : x + 10], heat[y // 16, x // 16] = 0, level
    part = send("assisted", "large", {"top": encode_png(frame), "bottom": b"not a picture"})
    # The tests' model is for small frames, so the map that a larger one would give is put in its place.
    story = station[0].get(f"/api/parts/{part}").json()
    story["frames"] = [
        own | {"heat": map_png(heat), "spots": spots_of(heat)} for own in story["frames"] if "tile" in own
    ]
    page.route(f"**/api/parts/{part}", lambda route: route.fulfill(json=story | {"first_frame": 0}))
    page.goto(f"{station[0].base_url}/part?id={part}")
    expect(page.get_by_role("button", name="2 spots")).to_be_visible()
    rings = ring(shown(page))
    for x, y in on_canvas(page, size, np.array(spots) / size).astype(int):
        assert box_of(rings[y - 30 : y + 30, x - 30 : x + 30]) == pytest.approx([12, 12, 48, 48], abs=4)
    photograph(page, "large")
    for number in (1, 2):
        page.keyboard.press("z")
        expect(page.get_by_role("button", name=f"{number} of 2")).to_be_visible()
        photograph(page, "large-spot")
        page.keyboard.press("h")
        pixels = shown(page)
        defect = box_of(pixels[..., 0] < 50).reshape(2, 2)
        assert defect.mean(axis=0) == pytest.approx(np.array(pixels.shape[1::-1]) / 2, abs=3)
        assert (defect[1] - defect[0] > 80).all()
        page.keyboard.press("h")
    page.keyboard.press("z")
    assert (ring(shown(page)) == rings).all()
