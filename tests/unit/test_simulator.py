import numpy as np
import pytest

from sightgate.simulator.xray import PHOTO, VOID, XRAY, draw_modalities


@pytest.mark.parametrize("seed", range(5))
def test_a_void_shows_in_the_xray_and_leaves_the_photo_that_of_a_good_part(seed):
    good, void = (draw_modalities(np.random.default_rng(seed), label) for label in ("good", VOID))
    assert np.array_equal(good[PHOTO].pixels, void[PHOTO].pixels)
    xray = void[XRAY]
    assert (xray.metal[xray.mask] > 0.99).all()
    assert xray.pixels[xray.mask].mean() > 1.1 * np.median(xray.pixels[xray.metal > 0.99])


@pytest.mark.parametrize(("label", "views"), [("pit", [PHOTO]), (VOID, [XRAY]), ("chip", [PHOTO, XRAY]), ("good", [])])
def test_a_modality_marks_only_what_it_shows(label, views):
    drawn = draw_modalities(np.random.default_rng(0), label)
    assert [view for view, drawing in drawn.items() if drawing.mask.any()] == views
