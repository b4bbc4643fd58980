"""Where a heat map points, as a mask and boxes. They are proposals, and change no outcome."""

import cv2
import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.preprocess import Size

MASK_SIDE = 2048
_MOST_BOXES = 20
# A map that is nowhere above this points at nothing.
_FAINTEST = 0.1


def mask_size(frame: Size) -> Size:
    """A mask is stretched over its frame, so a large frame needs no large mask."""
    scale = min(1.0, MASK_SIDE / max(frame))
    return Size(*(max(1, round(side * scale)) for side in frame))


def mask_of(heat: Floats, frame: Size) -> Pixels:
    """255 where `heat` (0 to 1, on any grid) has half its peak or more."""
    level = cv2.resize(np.nan_to_num(heat).astype(np.float32), mask_size(frame), interpolation=cv2.INTER_LINEAR)
    return np.asarray(255 * (level >= max(_FAINTEST, level.max() / 2)), np.uint8)


def boxes_of(mask: Pixels, frame: Size) -> list[tuple[int, int, int, int]]:
    """(left, top, right, bottom) of the largest regions, in the frame's pixels."""
    across, down = frame.width / mask.shape[1], frame.height / mask.shape[0]
    regions = sorted(cv2.connectedComponentsWithStats(mask)[2][1:].tolist(), key=lambda region: -region[4])
    return [
        (round(left * across), round(top * down), round((left + width) * across), round((top + height) * down))
        for left, top, width, height, _ in regions[:_MOST_BOXES]
    ]
