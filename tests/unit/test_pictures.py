import base64
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sightgate.imaging.decode import decode_image
from sightgate_review.heat import MAP_SIDE, MOST_SPOTS, map_png, spots_of
from sightgate_review.tiles import Decoded

shares = st.floats(0, 1, exclude_max=True)


@settings(max_examples=25)
@given(st.integers(1, 2200), st.integers(1, 3200), shares, shares)
def test_a_map_of_any_size_is_bounded_and_keeps_one_hot_pixel_in_its_place(rows, columns, down, across):
    heat, hot = np.zeros((rows, columns), np.float32), np.array([int(down * rows), int(across * columns)])
    heat[*hot] = 1
    levels = decode_image(base64.b64decode(map_png(heat)))
    assert (max(levels.shape) <= MAP_SIDE, levels.max()) == (True, 255)
    assert (abs(np.argwhere(levels) + 0.5 - (hot + 0.5) / heat.shape * levels.shape) <= 1).all()


@given(st.integers(0, 2**32), st.integers(1, 40), st.integers(1, 40))
def test_spots_are_few_and_the_hottest_comes_first(seed, rows, columns):
    heat = 0.05 + 0.95 * np.random.default_rng(seed).random((rows, columns)) ** 30
    spots, (row, column) = spots_of(heat), np.unravel_index(heat.argmax(), heat.shape)
    left, top, right, bottom = spots[0]
    assert len(spots) <= MOST_SPOTS
    assert (left < (column + 0.5) / columns < right, top < (row + 0.5) / rows < bottom) == (True, True)


def test_a_cold_map_has_no_spots():
    assert spots_of(np.full((4, 4), 0.01)) == []


def test_a_frame_is_decoded_once_for_all_its_tiles_and_the_oldest_makes_room():
    cache, decoded, together = Decoded(most_bytes=250), [], threading.Barrier(4)

    def get(key):
        def decode():
            threading.Event().wait(0.02)
            decoded.append(key)
            return np.zeros((10, 10), np.uint8)

        return cache.get(key, decode)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda key: (together.wait(), get(key)), "aaaa"))
    for key in "bacab":
        get(key)
    assert decoded == list("abcb")
