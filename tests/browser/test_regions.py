"""`sightgate regions` in Chromium."""

import contextlib
import signal
import subprocess

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from sightgate.imaging.decode import decode_image
from sightgate.imaging.overlay import encode_jpeg
from sightgate.regions_file import read_regions
from tests.browser.canvas import box_of, on_canvas, photograph, shown
from tests.helpers import SIGHTGATE, write

SIZE, SHIFT = (2400, 1600), (0.05, -0.04)
INSPECTED = (76, 208, 138)


@contextlib.contextmanager
def editor(*arguments):
    with subprocess.Popen([*SIGHTGATE, "regions", *arguments], stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[1]
        finally:
            process.send_signal(signal.SIGINT)
        assert ("Traceback" in process.stderr.read(), process.wait()) == (False, 0)


def plate(shift=(0, 0)):
    pixels = np.full(SIZE[::-1], 40, np.uint8)
    for corners, level in [((0.2, 0.2, 0.8, 0.8), 170), ((0.3, 0.3, 0.4, 0.6), 70), ((0.6, 0.55, 0.7, 0.65), 230)]:
        cv2.rectangle(pixels, *((np.reshape(corners, (2, 2)) + shift) * SIZE).round().astype(int), level, -1)
    return encode_jpeg(pixels)


def test_areas_are_drawn_follow_the_part_and_open_again(page, tmp_path):
    photos = {"a": plate(), "b": plate(SHIFT), "c": encode_jpeg(np.full(SIZE[::-1], 90, np.uint8)), "d <b>": b"broken"}
    for name, content in photos.items():
        write(tmp_path / f"good/{name}_top.JPG", content)
    write(tmp_path / "good/a_under.JPG", plate())

    def drag(*shares):
        """With one point, a click."""
        expect(page.locator(".pane:not([inert]) canvas")).to_be_visible()
        room = page.locator(".pane").bounding_box()
        points = (on_canvas(page, SIZE, shares) + np.array([room["x"], room["y"]])).tolist()
        for point, step in ((points[0], page.mouse.down), (points[-1], page.mouse.up)):
            page.mouse.move(*point, steps=2)
            step()

    def outline():
        return box_of((shown(page) == INSPECTED).all(axis=2)).reshape(2, 2)

    def save():
        page.keyboard.press("s")
        expect(page.locator("aside")).to_contain_text("No unsaved changes")
        return read_regions(tmp_path / "regions.json").views

    with editor(tmp_path, "--pattern", "{part}_{view}") as link:
        page.goto(link)
        drag((0.2, 0.2), (0.7, 0.7))
        drag((0.7, 0.7), (0.8, 0.8))
        page.keyboard.type("xp")
        for corner in [(0.3, 0.7), (0.5, 0.7), (0.9, 0.1), None, (0.4, 0.75), (0.3, 0.7)]:
            drag(corner) if corner else page.keyboard.press("u")
        page.keyboard.press("d")
        drag((0.4, 0.72), (0.45, 0.72))
        drag((0.6, 0.3))
        page.keyboard.press("Delete")
        expect(page.locator("aside .chip")).to_have_text(["Ignore"])
        page.keyboard.press("Control+z")
        page.get_by_label("Align frames to this photo").check()
        drag((0.45, 0.72))
        photograph(page, "regions-drawn")
        first = save()
        (rectangle,), (triangle,) = first["top"].inspect, first["top"].ignore
        assert list(first) == ["top"]
        assert np.array(rectangle) == pytest.approx(
            np.array([(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)]), abs=0.003
        )
        assert np.array(triangle) == pytest.approx(np.array([(0.35, 0.7), (0.55, 0.7), (0.45, 0.75)]), abs=0.003)
        assert decode_image(first["top"].reference).shape == (341, 512)

        page.keyboard.press(".")
        expect(page.locator("aside")).to_contain_text("The areas follow the part")
        assert outline() == pytest.approx(on_canvas(page, SIZE, np.add([(0.2, 0.2), (0.8, 0.8)], SHIFT)), abs=4)
        page.keyboard.press(".")
        expect(page.locator("aside")).to_contain_text("This photo cannot be aligned")
        photograph(page, "regions-unaligned")
        page.keyboard.press(".")
        expect(page.locator(".pane")).to_contain_text("good/d <b>_top.JPG is not a PNG")
        page.get_by_role("link", name="under").click()
        page.keyboard.type("ib")
        drag((0.5, 0.5), (0.6, 1.05))
        first = save()
        assert np.ptp(first["under"].inspect[0], axis=0) == pytest.approx([0.1, 0.5], abs=0.003)

    with editor(tmp_path / "good/b_top.JPG", "--pattern", "{part}_{view}", "--out", tmp_path / "regions.json") as link:
        page.goto(link)
        expect(page.locator("aside")).to_contain_text("The saved reference")
        expect(page.get_by_label("Align frames to this photo")).to_be_checked()
        assert outline() == pytest.approx(on_canvas(page, SIZE, [(0.2, 0.2), (0.8, 0.8)]), abs=4)
        photograph(page, "regions-again")
        page.keyboard.press(".")
        expect(page.locator("aside")).to_contain_text("The areas follow the part")
        page.get_by_label("Align frames to this photo").check()
        moved = save()
        assert np.array(moved["top"].inspect[0]) == pytest.approx(np.add(rectangle, SHIFT), abs=0.003)
        assert moved["top"].reference != first["top"].reference
        page.keyboard.press("u")
        assert save() == first
