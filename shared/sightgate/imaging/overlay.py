"""Heat maps drawn over frames."""

import cv2
import imagecodecs
import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.imaging.regions import boxes_of, mask_of
from sightgate.runtime.preprocess import Size, prepare

_LARGE_SIDE, _RED = 1600, (255, 0, 0)


def shrink(pixels: Pixels, longest_side: int) -> Pixels:
    height, width = pixels.shape[:2]
    scale = min(1.0, longest_side / max(height, width))
    return prepare(pixels, Size(max(1, round(width * scale)), max(1, round(height * scale))))


def draw_overlay(pixels: Pixels, heat: Floats, longest_side: int = _LARGE_SIDE) -> Pixels:
    """Tint the frame where `heat` (0 to 1, on any grid) is high, leaving the defect itself visible.

    Where shrinking leaves a region too small to notice, it gets a ring.
    """
    frame = shrink(pixels, longest_side)
    level = cv2.resize(np.nan_to_num(heat).astype(np.float32), frame.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    level = level.clip(0, 1)
    # From yellow to red.
    colour = cv2.applyColorMap(((1 - level) * 255).astype(np.uint8), cv2.COLORMAP_AUTUMN)[..., ::-1]
    opacity = 0.45 * level
    tinted = np.asarray(cv2.blendLinear(np.ascontiguousarray(colour), frame, opacity, 1 - opacity), np.uint8)
    if max(pixels.shape) > _LARGE_SIDE:
        radius = max(6, longest_side // 80)
        for left, top, right, bottom in boxes_of(mask_of(heat, Size.of(pixels)), Size.of(tinted)):
            if max(right - left, bottom - top) < radius:
                cv2.circle(tinted, ((left + right) // 2, (top + bottom) // 2), radius, _RED, 2, cv2.LINE_AA)
    return tinted


def encode_jpeg(pixels: Pixels) -> bytes:
    return bytes(imagecodecs.jpeg8_encode(pixels, level=90))


def encode_png(pixels: Pixels) -> bytes:
    return bytes(imagecodecs.png_encode(pixels, level=1))
