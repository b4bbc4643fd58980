"""The one preprocessing, for training and serving, and the plain statistics that the domain is checked on."""

from typing import NamedTuple

import cv2
import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.rules.domain import FrameStats

PATCH = 16
_THUMBNAIL_SIDE = 16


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
    if Size.of(pixels) != size:
        shrinks = pixels.shape[0] > size.height or pixels.shape[1] > size.width
        pixels = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR))
    return pixels if pixels.ndim == 3 else np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))


def measure(prepared: Pixels, original: Size) -> FrameStats:
    """Measured at the scale that the model sees, and with no network."""
    red, green, blue = cv2.split(prepared)
    chroma = cv2.subtract(cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue))
    grey = cv2.cvtColor(prepared, cv2.COLOR_RGB2GRAY)
    # Fine against coarse detail: the ratio ignores contrast, and the first blur ignores sensor noise.
    fine = cv2.GaussianBlur(grey.astype(np.float32), (5, 5), 0)
    coarse = cv2.GaussianBlur(fine, (0, 0), 1.6)
    fine_detail, coarse_detail = (cv2.norm(cv2.Laplacian(image, cv2.CV_32F)) for image in (fine, coarse))
    return FrameStats(
        width=original.width,
        height=original.height,
        chroma=cv2.mean(chroma)[0],
        brightness=cv2.mean(grey)[0],
        sharpness=fine_detail / (coarse_detail + 1e-3),
    )


def thumbnail(pixels: Pixels) -> Floats:
    """Scaled so that the distance between two is their root-mean-square difference in grey levels."""
    stride = max(1, min(pixels.shape[:2]) // 512)  # a large frame has pixels to spare
    sparse = np.ascontiguousarray(pixels[::stride, ::stride])
    grey = sparse if sparse.ndim == 2 else cv2.cvtColor(sparse, cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey.astype(np.float32), (_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32).ravel() / _THUMBNAIL_SIDE
