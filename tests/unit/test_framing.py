import base64
import codecs
import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightgate.errors import SightgateError
from sightgate.imaging.overlay import draw_overlay, encode_jpeg
from sightgate.imaging.regions import boxes_of, focus, mask_of
from sightgate.regions_file import read_regions
from sightgate.runtime.framing import MOST_CELLS, Framed, Framing
from sightgate.runtime.preprocess import Size, measure
from sightgate.training.regions import framings_of
from tests.helpers import write
from tests.sheets import draw_sheet, rectangle

FRAME, SEEN = Size(400, 300), Size(160, 128)
PART = draw_sheet(np.random.default_rng(0), FRAME).pixels
REFERENCE = base64.b64encode(encode_jpeg(PART)).decode()
MIDDLE = rectangle(0.3, 0.3, 0.7, 0.7)
ALIGNED = Framing(inspect=(MIDDLE,), reference=REFERENCE)


def moved(pixels, degrees, across, down):
    matrix = cv2.getRotationMatrix2D((200, 150), degrees, 1) + np.array([[0, 0, across], [0, 0, down]])
    return cv2.warpAffine(pixels, matrix, FRAME, borderMode=cv2.BORDER_REPLICATE), matrix


@settings(max_examples=30)
@given(st.floats(-25, 25), st.booleans(), st.integers(-25, 25), st.integers(-20, 20), st.floats(0.6, 1.3))
def test_regions_follow_a_part_that_is_moved_turned_and_relit(degrees, upside_down, across, down, light):
    frame, matrix = moved(cv2.convertScaleAbs(PART, alpha=light), degrees + 180 * upside_down, across, down)
    framed = ALIGNED(frame, SEEN)
    assert not framed.doubts
    corner = (framed.placement @ (0, 0, 1))[:2] * FRAME - 0.5
    assert corner == pytest.approx(matrix @ (0.3 * 400 - 0.5, 0.3 * 300 - 0.5, 1), abs=1.5)

    # A mark goes in and a heat map comes back, both at the defect.
    x, y = (matrix @ (250, 120, 1)).astype(int)
    flags = np.zeros(FRAME[::-1], bool)
    flags[y - 2 : y + 3, x - 2 : x + 3] = True
    heat = cv2.resize(ALIGNED.shares(flags, framed.placement, SEEN), SEEN.grid[::-1], interpolation=cv2.INTER_AREA)
    placed = framed.over_frame(heat)
    assert placed.max() == pytest.approx(heat.max())
    peak = (np.array(np.unravel_index(placed.argmax(), placed.shape)) + 0.5) / placed.shape * FRAME[::-1]
    assert peak == pytest.approx((y, x), abs=16)


@pytest.mark.parametrize(
    "frame",
    [
        np.zeros((300, 400), np.uint8),
        np.zeros((1, 1, 3), np.uint8),
        np.random.default_rng(0).integers(0, 256, (300, 400, 3), np.uint8),
        PART[:, ::-1].copy(),
    ],
)
def test_a_frame_that_does_not_match_the_reference_is_in_doubt(frame):
    assert [doubt.text[:24] for doubt in ALIGNED(frame, SEEN).doubts] == ["the frame does not match"]


def test_an_area_may_leave_the_frame_only_where_it_was_drawn_up_to_the_edge():
    frame, _ = moved(PART, 0, 30, 0)
    near, at = (Framing(inspect=(rectangle(0.2, 0.2, right, 0.8),), reference=REFERENCE) for right in (0.97, 1))
    assert "partly outside the frame" in near(frame, SEEN).doubts[0].text
    assert not near(PART, SEEN).doubts
    assert not at(frame, SEEN).doubts


@settings(max_examples=30)
@given(st.floats(0.1, 0.5), st.floats(0.1, 0.5), st.integers(0, 255))
def test_what_is_ignored_or_outside_every_area_changes_nothing(left, top, level):
    inspect = (rectangle(0.1, 0.1, 0.6, 0.9), rectangle(0.4, 0.1, 0.9, 0.7))
    framing = Framing(inspect=inspect, ignore=(rectangle(left, top, left + 0.2, top + 0.2),))
    changed, x, y = PART.copy(), round(400 * left), round(300 * top)
    changed[y + 3 : y + 57, x + 3 : x + 77] = changed[:27] = changed[214:, 244:] = level
    assert np.array_equal(framing(changed, SEEN).pixels, framing(PART, SEEN).pixels)
    changed[150:156, 300:306] = 0
    assert not np.array_equal(framing(changed, SEEN).pixels, framing(PART, SEEN).pixels)


def test_hiding_does_not_blind_the_checks_for_focus_and_light():
    framing = Framing(ignore=(rectangle(0.1, 0.1, 0.6, 0.9),))
    frames = (PART, cv2.GaussianBlur(PART, (0, 0), 2), PART // 2)
    clean, blurred, dim = (measure(framing(frame, Size(400, 304)).pixels, FRAME) for frame in frames)
    assert blurred.sharpness < 0.8 * clean.sharpness
    assert dim.brightness == pytest.approx(clean.brightness / 2, rel=0.02)


@settings(max_examples=10)
@given(st.integers(0, 499), st.integers(0, 799))
def test_one_hot_patch_survives_a_map_that_is_too_large_for_an_event(row, column):
    heat = np.zeros((500, 800), np.float32)
    heat[row, column] = 0.9
    placed = Framed(pixels=PART, original=Size(12800, 8000)).over_frame(heat)
    assert placed.size <= 1.01 * MOST_CELLS
    assert placed.max() == pytest.approx(0.9)


def test_a_small_defect_in_a_large_frame_gets_a_box_and_a_ring():
    frame, heat = np.full((2048, 8192), 150, np.uint8), np.zeros((51, 205), np.float32)
    frame[1015:1025, 6015:6025], heat[25, 150] = 80, 1
    narrowed = focus(heat, frame)
    ((left, top, right, bottom),) = boxes_of(mask_of(narrowed, Size.of(frame)), Size.of(frame))
    assert 5990 < left < 6020 < right < 6050
    assert 990 < top < 1020 < bottom < 1050
    assert (draw_overlay(frame, narrowed) == (255, 0, 0)).all(axis=2).sum() > 100


def test_a_regions_file_saved_on_windows_reads_the_same(tmp_path):
    text = json.dumps({"format": 1, "views": {"main": {"inspect": [MIDDLE]}}}, indent=1)
    saved = write(tmp_path / "saved.json", codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    assert framings_of(read_regions(saved), ["main"]) == {"main": Framing(inspect=(MIDDLE,))}


@pytest.mark.parametrize(
    ("views", "cause"),
    [
        ({"top": {}}, "drawn for the view 'top', but the views are main"),
        ({"main": {"inspect": [rectangle(0, 0, 400, 300)]}}, "views.main.inspect.0.1.0: Input should be less than"),
        ({"main": {"ingore": []}}, "ingore"),
        ({"main": {"inspect": [MIDDLE], "ignore": [MIDDLE]}}, "next to nothing"),
        ({"main": {"inspect": [rectangle(0.2, 0.5, 0.8, 0.5)]}}, "next to nothing"),
        ({"main": {"reference": "AAAA"}}, "not a picture"),
    ],
)
def test_a_mistake_in_a_regions_file_is_named(tmp_path, views, cause):
    with pytest.raises(SightgateError, match=cause):
        framings_of(read_regions(write(tmp_path / "regions.json", json.dumps({"views": views}).encode())), ["main"])
