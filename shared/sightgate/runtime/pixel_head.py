"""A small network on each pixel, which sharpens a heat map. It changes no outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.runtime.package import Package
from sightgate.runtime.preprocess import PATCH, Size, prepare

# The head looks two patches around those that have this share of the peak's heat.
_WARM, _AROUND = 0.1, np.ones((5, 5), np.uint8)
# Red, green and blue to grey, red against green, and blue against both.
_OPPONENTS = np.array([[1, 1, 1], [3, -3, 0], [-1.5, -1.5, 3]], np.float32) / 3
_PIXELS_AT_ONCE = 2**15


@dataclass(frozen=True, kw_only=True)
class PixelHead:
    hidden_weights: Floats  # (features, units)
    hidden_bias: Floats  # (units,)
    weights: Floats  # (units,)
    bias: Floats  # ()

    def __call__(self, heat: Floats, pixels: Pixels) -> Floats:
        """A map of the size of `pixels`, whose peak is as high as that of `heat`."""
        looked_at, features = describe_pixels(heat, pixels)
        chunks = np.array_split(features, features.shape[1] // _PIXELS_AT_ONCE + 1, axis=1)
        logits = np.concatenate(
            [np.maximum(chunk.T @ self.hidden_weights + self.hidden_bias, 0) @ self.weights for chunk in chunks]
        )
        log_chances = -np.logaddexp(0, -logits - self.bias)
        sharpened = np.zeros(looked_at.shape, np.float32)
        sharpened[looked_at] = np.exp(log_chances - log_chances.max()) * heat.max()
        return sharpened


def pixel_head_file(package: Package, view: str) -> str:
    return f"pixels-{list(package.card.views).index(view)}.npz"


def read_pixel_head(package: Package, view: str) -> PixelHead | None:
    name = pixel_head_file(package, view)
    return PixelHead(**package.arrays(name)) if name in package.files else None


def describe_pixels(heat: Floats, pixels: Pixels) -> tuple[Flags, Floats]:
    """Which pixels lie near the heat, and (features, those pixels)."""
    size, peak = Size.of(pixels), float(heat.max())
    shares = heat.astype(np.float32) / (peak or 1)
    warm = cv2.dilate((heat >= _WARM * peak).astype(np.uint8), _AROUND)
    looked_at = cv2.resize(warm, size, interpolation=cv2.INTER_NEAREST_EXACT) > 0
    looked_at |= not looked_at.any()  # a frame with fewer pixels than patches
    left, top, width, height = cv2.boundingRect(looked_at.astype(np.uint8))
    window = np.s_[top : top + height, left : left + width]
    spread = (shares, np.sqrt(shares), *(cv2.GaussianBlur(shares, (0, 0), patches) for patches in (1, 2)))
    levels = [cv2.resize(grid, size)[window] for grid in spread]
    frame = prepare(np.ascontiguousarray(pixels[window]), Size(width, height))
    zoom = float(np.sqrt(looked_at.size / heat.size)) / PATCH
    inside = looked_at[window]
    features = [plane[inside].astype(np.float16) for plane in levels]
    features += (plane[inside].astype(np.float16) for plane in _filters(frame, levels[0], zoom))
    return looked_at, np.stack([*features, np.full_like(features[0], peak)])


def _filters(frame: Pixels, level: MatLike, zoom: float) -> Iterator[NDArray[Any]]:
    """How each pixel differs from its surroundings, and from the one that stands out most under the heat.

    `zoom` is the frame's pixels to one of the network's.
    """
    size = Size.of(frame)
    small = prepare(frame, Size(*(max(1, round(side / zoom)) for side in size)))
    colours = cv2.transform(frame.astype(np.float32), _OPPONENTS)
    detail = colours - cv2.transform(
        cv2.resize(cv2.medianBlur(small, 2 * PATCH + 1), size).astype(np.float32), _OPPONENTS
    )
    reach = np.ones((2 * round(4 * zoom) + 1,) * 2, np.uint8)
    yield colours[..., 0] / 255
    for blur in (0.6, 1.5 * zoom, 4 * zoom):
        grey, red, blue = cv2.split(cv2.GaussianBlur(detail, (0, 0), blur))
        contrast = cv2.magnitude(grey, cv2.magnitude(red, blue))
        best = np.unravel_index((contrast * level).argmax(), contrast.shape)
        # In grey levels, so that the noise of a plain frame is not blown up.
        strongest = contrast[best] + 2
        yield np.tanh(grey / strongest)
        yield np.tanh(contrast / strongest)
        yield np.tanh((grey * grey[best] + red * red[best] + blue * blue[best]) / strongest**2)
        yield contrast / (cv2.dilate(contrast, reach) + 2)
    yield np.tanh(cv2.blur(np.abs(detail[..., 0]), reach.shape) / strongest)
    yield np.tanh(np.abs(colours - colours[best]).mean(axis=2) / 32)
