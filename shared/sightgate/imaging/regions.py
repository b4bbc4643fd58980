"""Where a heat map points, as a mask and boxes. They are proposals, and change no outcome."""

import cv2
import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.pixel_head import PixelHead
from sightgate.runtime.preprocess import PATCH, Size, prepare

MASK_SIDE = 2048
_MOST_BOXES = 20
# A map that is nowhere above this points at nothing.
_FAINTEST = 0.1
# The share of a patch's heat that stays on pixels that do not stand out.
_PLAIN_SHARE = 0.25


def focus(heat: Floats, pixels: Pixels, head: PixelHead | None = None) -> Floats:
    """The model's heat map, one value a patch, narrowed to the pixels that stand out from their surroundings.

    A crack is far thinner than a patch. The peak keeps its height. A head that has learnt from masks chooses the
    pixels; with none, regions three patches wide stay whole.
    """
    coarse = np.nan_to_num(heat).astype(np.float32)
    if head:
        return head(coarse, prepare(pixels, mask_size(Size.of(pixels))))
    size = mask_size(Size(PATCH * heat.shape[1], PATCH * heat.shape[0]))
    frame = prepare(pixels, size)
    level = cv2.resize(coarse, size)
    broad = cv2.resize(cv2.morphologyEx(coarse, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)), size)
    detail = frame.astype(np.float32) - cv2.medianBlur(frame, 2 * PATCH + 1)
    contrast = np.abs(cv2.GaussianBlur(detail, (0, 0), 1)).max(axis=2)
    stands_out = np.minimum(1, contrast * level.max() / ((contrast * level).max() + 1e-6))
    narrowed = broad + (level - broad) * (_PLAIN_SHARE + (1 - _PLAIN_SHARE) * stands_out)
    return np.asarray(narrowed / (narrowed.max() or 1) * coarse.max())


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
