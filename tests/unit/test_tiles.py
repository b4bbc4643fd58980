import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sightgate.runtime.preprocess import PATCH, Size
from sightgate.runtime.tiles import RIM, TILE, WINDOW, cut, spans, stitch, window_about


@given(st.integers(3, 3000))
def test_each_patch_is_kept_from_one_tile_that_shows_it_with_context(patches):
    found = spans(patches)
    assert [patch for _, kept in found for patch in range(kept.start, kept.stop)] == list(range(patches))
    for tile, kept in found:
        assert 0 <= tile.start <= max(0, kept.start - RIM)
        assert min(patches, kept.stop + RIM) <= tile.stop <= min(patches, tile.start + TILE)


@given(st.integers(3, 3000))
def test_the_work_is_linear_in_the_length(patches):
    assert sum(tile.stop - tile.start for tile, _ in spans(patches)) <= 1.25 * patches


@settings(max_examples=20)
@given(st.integers(20, 100), st.integers(20, 100))
def test_a_network_that_looks_no_farther_than_the_rim_shows_no_seams(rows, columns):
    def network(pixels):
        return cv2.blur(pixels[::PATCH, ::PATCH].astype(np.float32), (2 * RIM + 1,) * 2)

    pixels = np.random.default_rng(rows).integers(0, 256, (rows * PATCH, columns * PATCH, 3), np.uint8)
    tiles = cut(pixels)
    assert len({tile.shape for tile in tiles}) == 1
    assert np.allclose(stitch(map(network, tiles), Size.of(pixels)), network(pixels).reshape(-1, 3), atol=1e-3)


@given(st.integers(3, 100), st.integers(0, 99))
def test_a_window_holds_its_patch_and_lies_in_the_grid(side, at):
    rows, _ = window_about((at % side, 0), (side, 3))
    assert 0 <= rows.start <= at % side < rows.stop == rows.start + min(WINDOW, side) <= side
