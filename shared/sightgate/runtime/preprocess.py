"""The one preprocessing, for training and serving, and the plain statistics that the domain is checked on."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike

from sightgate.arrays import Floats, Pixels
from sightgate.rules.domain import FrameStats

PATCH = 16
_THUMBNAIL_SIDE = 16
# As (down, across): sideways, downwards, and the two diagonals.
_DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
# Immerkaer's estimate of the noise's standard deviation.
_BEND, _NOISE_GAIN = np.array([1, -2, 1], np.float32), math.sqrt(math.pi / 2) / 6
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_SPECK_LEVELS = 64
# Keeps the ratios of a blank frame finite.
_FAINT = 1e-3


class Size(NamedTuple):
    width: int
    height: int

    @classmethod
    def of(cls, pixels: Pixels) -> "Size":
        return cls(pixels.shape[1], pixels.shape[0])

    @property
    def grid(self) -> tuple[int, int]:
        """Rows and columns of patches."""
        return self.height // PATCH, self.width // PATCH


def prepare(pixels: Pixels, size: Size) -> Pixels:
    """Any decoded frame to (height, width, 3)."""
    sized = resized(pixels, size)
    return np.asarray(sized if sized.ndim == 3 else cv2.cvtColor(sized, cv2.COLOR_GRAY2RGB))


def resized(image: MatLike, size: Size) -> MatLike:
    if image.shape[:2] == size[::-1]:
        return image
    shrinks = image.shape[0] > size.height or image.shape[1] > size.width
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def measure(prepared: Pixels, original: Size) -> FrameStats:
    """Measured at the scale that the model sees, and with no network."""
    red, green, blue = cv2.split(prepared)
    chroma = cv2.subtract(cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue))
    grey = cv2.cvtColor(prepared, cv2.COLOR_RGB2GRAY)
    brightness, deviation = (value.item() for value in cv2.meanStdDev(grey))
    noise = _noise(grey)
    # Fine against coarse detail: the ratio ignores contrast, and the first blur ignores sensor noise.
    fine = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0)
    coarse = cv2.GaussianBlur(fine, (9, 9), 1.6)
    slopes = [cv2.subtract(*_neighbours(coarse, step)) for step in _DIRECTIONS]
    fine_bends = [_bend(cv2.subtract(*_neighbours(fine, step)), step) for step in _DIRECTIONS]
    bends = [_bend(slope, step) for slope, step in zip(slopes, _DIRECTIONS, strict=True)]
    across, down, falling, rising = (math.log(f / c) for f, c in zip(fine_bends, bends, strict=True))
    rows, columns = (length // 24 for length in grey.shape)
    return FrameStats(
        width=original.width,
        height=original.height,
        chroma=cv2.mean(chroma)[0],
        brightness=brightness,
        sharpness=math.hypot(*fine_bends[:2]) / math.hypot(*bends[:2]),
        contrast=deviation / (brightness + 1),
        noise=noise,
        colour_noise=_noise(chroma),
        specks=_specks(grey, noise),
        # At the borders, where the part's position matters least.
        light_across=_log_ratio(grey[:, -columns:], grey[:, :columns]),
        light_down=_log_ratio(grey[-rows:], grey[:rows]),
        smear_straight=across - down,
        smear_diagonal=falling - rising,
        red=_log_ratio(red, green),
        blue=_log_ratio(blue, green),
        centre_across=_centre(slopes[0], coarse, axis=0),
        centre_down=_centre(slopes[1], coarse, axis=1),
        slant=math.log((cv2.norm(slopes[2]) + _FAINT) / (cv2.norm(slopes[3]) + _FAINT)),
    )


def _neighbours(image: MatLike, step: tuple[int, int]) -> tuple[MatLike, MatLike]:
    """Two views of the image, one (down, across) step apart."""
    down, across = step
    rows, columns = image.shape[0] - down, image.shape[1] - abs(across)
    return image[down:, max(across, 0) :][:, :columns], image[:rows, max(-across, 0) :][:, :columns]


def _bend(slope: MatLike, step: tuple[int, int]) -> float:
    return cv2.norm(*_neighbours(slope, step)) + _FAINT


def _log_ratio(one: MatLike, other: MatLike) -> float:
    return math.log((cv2.mean(one)[0] + 1) / (cv2.mean(other)[0] + 1))


def _centre(slope: MatLike, image: MatLike, axis: int) -> float:
    """Where the edges lie, as a share of the frame from its middle. Each counts against the light around it."""
    light = cv2.reduce(image, axis, cv2.REDUCE_AVG).ravel() + 1
    edges = cv2.reduce(cv2.multiply(slope, slope), axis, cv2.REDUCE_SUM).ravel() + _FAINT
    weights = edges / (light[1:] + light[:-1]) ** 2
    return float(weights @ np.arange(len(weights)) / weights.sum() / (len(weights) - 1) - 0.5)


def _noise(image: MatLike) -> float:
    return cv2.norm(cv2.sepFilter2D(image, cv2.CV_16S, _BEND, _BEND), cv2.NORM_L1) / image.size * _NOISE_GAIN


def _specks(grey: MatLike, noise: float) -> float:
    """Pixels in a thousand that stand out from all eight neighbours by more than noise would.

    Each counts by the square of how far it does, so that a dead pixel outweighs dust.
    """
    excess = cv2.max(cv2.subtract(grey, cv2.dilate(grey, _RING)), cv2.subtract(cv2.erode(grey, _RING), grey))
    beyond = cv2.subtract(excess, np.full_like(excess, min(255, int(8 + 4 * noise))))
    return 1000 * cv2.norm(beyond, cv2.NORM_L2SQR) / _SPECK_LEVELS**2 / grey.size


def thumbnail(pixels: Pixels) -> Floats:
    """Scaled so that the distance between two is their root-mean-square difference in grey levels."""
    stride = max(1, min(pixels.shape[:2]) // 512)  # a large frame has pixels to spare
    sparse = np.ascontiguousarray(pixels[::stride, ::stride])
    grey = sparse if sparse.ndim == 2 else cv2.cvtColor(sparse, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey.astype(np.float32), (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32).ravel() / _THUMBNAIL_SIDE
