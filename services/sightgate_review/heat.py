"""Heat maps for the page: of a bounded size, and with the spots that a reviewer must not overlook."""

import base64
import math

import numpy as np
from scipy import ndimage

from sightgate.arrays import Floats
from sightgate.imaging.overlay import encode_png

MAP_SIDE = 1024
MOST_SPOTS = 9
# Low, because a part is held at odds far below even.
_FAINTEST_SPOT = 0.02
# Of a patch: a defect near its edge reaches into the next one.
_SPILL = 0.25


def map_png(heat: Floats) -> str:
    """Grey, in base 64. Shrinking keeps the highest of each block, because a mean would fade a small defect."""
    levels = np.rint(255 * np.nan_to_num(heat).clip(0, 1)).astype(np.uint8)
    if (step := math.ceil(max(levels.shape) / MAP_SIDE)) > 1:
        for axis, side in enumerate(heat.shape):
            starts = np.linspace(0, side, math.ceil(side / step), endpoint=False).round().astype(int)
            levels = np.maximum.reduceat(levels, starts, axis)
    return base64.b64encode(encode_png(np.ascontiguousarray(levels))).decode()


def spots_of(heat: Floats) -> list[list[float]]:
    """Regions of patches with half the peak or more, the hottest first: left, top, right and bottom as shares."""
    is_hot = heat >= max(_FAINTEST_SPOT, float(heat.max(initial=0)) / 2)
    regions, count = ndimage.label(is_hot, np.ones((3, 3)))
    peaks = np.asarray(ndimage.maximum(heat, regions, range(1, count + 1)))
    boxes = ndimage.find_objects(regions)
    hottest = (boxes[number] for number in np.argsort(-peaks, kind="stable")[:MOST_SPOTS])
    corners = np.reshape([(across.start, down.start, across.stop, down.stop) for down, across in hottest], (-1, 4))
    return list(((corners + _SPILL * np.array([-1, -1, 1, 1])) / np.tile(heat.shape[::-1], 2)).tolist())
