"""Masks, boxes and the measures of a map."""

from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sightgate.attribution.explain import scale
from sightgate.attribution.measures import SHARES, Revealed, iou, most_relevant, peak_is_inside
from sightgate.attribution.ranking import choose, order
from sightgate.data.sample import Sample
from sightgate.imaging.regions import boxes_of, focus, mask_of
from sightgate.runtime.preprocess import Size

heats = arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.floats(0, 1, width=16))
sizes = st.builds(Size, st.integers(1, 300), st.integers(1, 300))


@given(heats, sizes)
def test_boxes_lie_in_the_frame_and_cover_the_mask(heat, size):
    mask, covered = mask_of(heat, size), np.zeros(size[::-1], bool)
    for left, top, right, bottom in boxes_of(mask, size):
        assert 0 <= left < right <= size.width
        assert 0 <= top < bottom <= size.height
        covered[top:bottom, left:right] = True
    assert covered[mask > 0].all()


def test_the_boxes_of_a_large_frame_are_in_its_own_pixels():
    heat, size = np.pad(np.ones((2, 2)), ((2, 6), (6, 2))), Size(8000, 4000)
    assert boxes_of(mask_of(heat, size), size) == [pytest.approx((4800, 800, 6400, 1600), abs=4)]


@given(heats, sizes, st.integers(0, 255))
def test_focusing_keeps_the_peaks_height_and_heats_nothing_cold(heat, size, brightest):
    focused = focus(heat, np.random.default_rng(0).integers(0, brightest + 1, size[::-1], np.uint8))
    assert focused.max() == pytest.approx(heat.max())
    assert focused.min() >= 0
    assert not focused[cv2.resize(heat, focused.shape[::-1]) == 0].any()


def test_focusing_finds_a_thin_crack_and_leaves_a_broad_region_whole():
    pixels, crack = np.full((128, 128), 150, np.uint8), np.zeros((128, 128), bool)
    crack[18:21, 34:46] = True
    pixels[crack], pixels[100:110, 100:110] = 60, 0
    narrow, broad = np.pad([[1.0]], ((1, 6), (2, 5))), np.pad(np.ones((4, 4)), ((0, 4), (0, 4)))
    assert (peak_is_inside(narrow, crack), peak_is_inside(focus(narrow, pixels), crack)) == (False, True)
    assert mask_of(focus(broad, pixels), Size(128, 128))[:60, :56].all()


def test_a_map_is_scored_against_the_marks():
    heat, marked = np.pad([[1.0]], ((1, 2), (2, 1))), np.zeros((64, 64), bool)
    marked[16:32, 32:48] = True
    assert (peak_is_inside(heat, marked), peak_is_inside(heat.T, marked)) == (True, False)
    assert 0.5 < iou(heat, marked) <= 1
    assert iou(heat.T, marked) == 0
    assert not peak_is_inside(np.zeros((4, 4)), np.ones((64, 64), bool))


@given(heats)
def test_the_most_relevant_pixels_grow_by_the_share_asked_for(heat):
    chosen = [most_relevant(heat, Size(96, 64), share) for share in SHARES]
    assert [cells.mean() for cells in chosen] == pytest.approx(SHARES, abs=1 / chosen[0].size)
    assert (np.diff(chosen, axis=0) >= 0).all()


@given(heats, st.integers(-50, 50))
def test_a_scaled_map_keeps_its_peak_whatever_its_zero(heat, offset):
    scaled = scale(heat + offset)
    assert scaled == pytest.approx(scale(heat), abs=1e-6)
    assert scaled.min() == 0
    assert scaled.flat[heat.argmax()] == (heat.max() > np.median(heat))


def test_an_answer_that_is_lost_again_has_not_settled():
    same = (False, True, True, False, *[True] * (len(SHARES) - 2))
    assert Revealed((), same).share_needed == SHARES[3]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 5)), max_size=30), st.integers(1, 30))
def test_chosen_frames_spread_over_classes_and_parts(frames, most):
    samples = [
        Sample(path=Path(str(n)), name="", folder=label, label=label, split="test", part=f"{label}{part}")
        for n, (label, part) in enumerate(frames)
    ]
    chosen = choose(samples, most)
    assert len(set(chosen)) == min(most, len(samples))
    assert len({s.label for s in chosen}) == min(most, len({s.label for s in samples}))
    for label in "ab":
        own = [s.part for s in chosen if s.label == label]
        assert len(set(own)) == min(len(own), len({s.part for s in samples if s.label == label}))


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(-9, 9)), min_size=1, max_size=8))
def test_no_method_is_ranked_above_one_that_beats_it_on_both_measures(figures):
    ranked = order(
        [SimpleNamespace(iou=SimpleNamespace(value=a), deletion=SimpleNamespace(value=b)) for a, b in figures]
    )
    for place, upper in enumerate(ranked):
        assert not any(
            s.iou.value > upper.iou.value and s.deletion.value > upper.deletion.value for s in ranked[place:]
        )
