"""What a page's viewer shows. SIGHTGATE_SCREENSHOTS names a folder for pictures."""

import base64
import os

import numpy as np
from playwright.sync_api import expect

from sightgate.imaging.decode import decode_image


def shown(page):
    """The visible canvas's pixels, once it is sharp."""
    canvas = page.locator(".pane:not([inert]) canvas:visible")
    for _ in range(2):
        page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
        expect(canvas).not_to_have_attribute("data-level", "loading")
    return decode_image(base64.b64decode(canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2]))


def box_of(flags):
    """Left, top, right and bottom."""
    rows, columns = np.nonzero(flags)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def on_canvas(page, size, shares):
    """Where points of a frame of this size lie while all of it is shown."""
    room = page.locator(".pane canvas:visible").bounding_box()
    room, size = np.array([room["width"], room["height"]]), np.array(size)
    return room / 2 + (np.array(shares) - 0.5) * size * (room / size).min()


def photograph(page, name):
    if folder := os.environ.get("SIGHTGATE_SCREENSHOTS"):
        page.wait_for_timeout(300)
        page.screenshot(path=f"{folder}/{name}.png")
