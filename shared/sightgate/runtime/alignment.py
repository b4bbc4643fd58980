"""Finds how a frame is shifted and turned against a reference picture."""

import math

import cv2
import numpy as np
from cv2.typing import MatLike

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.runtime.preprocess import Size, resized

# Of the edges in the two pictures, once they are aligned.
LEAST_CORRELATION = 0.7
# Sides of a square with the area of each refinement but the last. The search uses the first.
_COARSE_SIDES = (64, 160)
# Smallest first, so that a symmetric part is turned least.
_DEGREES = sorted(range(-174, 181, 6), key=abs)
_AS_GOOD = 0.93
_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3)


def to_pixels(size: Size) -> Floats:
    """The 3 x 3 matrix from shares of a picture to its pixels' numbers."""
    return np.array([[size.width, 0, -0.5], [0, size.height, -0.5], [0, 0, 1]])


def between(placement: Floats, source: Size, target: Size) -> Floats:
    """A 3 x 3 matrix between shares of two pictures, as a 2 x 3 one between their pixels."""
    return np.asarray(to_pixels(target) @ placement @ np.linalg.inv(to_pixels(source)))[:2]


class Aligner:
    def __init__(self, reference: Pixels, ignored: Flags | None = None) -> None:
        """`reference` is grey. Its `ignored` pixels have no say."""
        whole = Size.of(reference)
        used = np.ones(reference.shape, np.float32) if ignored is None else 1 - ignored.astype(np.float32)
        self._levels = []
        for size in dict.fromkeys([*(_within(whole, side) for side in _COARSE_SIDES), whole]):
            # Edges reach a little beyond what is ignored.
            counts = cv2.erode(np.asarray(resized(used, size) > 0.5, np.uint8), np.ones((5, 5), np.uint8))
            self._levels.append((size, _edges(reference, size) * counts, counts))
        size, edges, _ = self._levels[0]
        middle = ((size.width - 1) / 2, (size.height - 1) / 2)
        self._turns = [cv2.getRotationMatrix2D(middle, degrees, 1) for degrees in _DEGREES]
        self._spectra = [cv2.dft(cv2.warpAffine(edges, turn, size)) for turn in self._turns]

    def __call__(self, frame: Pixels) -> Floats | None:
        """The 2 x 3 matrix from shares of the reference to shares of the frame. None if they do not match."""
        small = resized(frame, self._levels[-1][0])
        grey = small if small.ndim == 2 else cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
        placement, matched = self._search(grey), None
        for size, edges, counts in self._levels:
            # The refinement cannot start from more than a quarter turn, so it gets a frame that is turned back.
            undone, start = between(np.linalg.inv(placement), size, size), np.eye(2, 3, dtype=np.float32)
            seen, inside = (cv2.warpAffine(image, undone, size) for image in (_edges(grey, size), np.ones_like(counts)))
            try:
                correlation, found = cv2.findTransformECC(
                    edges, seen, start, cv2.MOTION_EUCLIDEAN, _UNTIL, counts * inside, 1
                )
            except cv2.error:  # it did not converge
                break
            # Parts differ in their fine detail, so the finest level that still matches has the last word.
            if not correlation >= LEAST_CORRELATION:
                break
            placement = matched = placement @ _as_shares(found, size)
        return None if matched is None else matched[:2]

    def _search(self, grey: MatLike) -> Floats:
        """Every turn at its best shift, by cross-correlation."""
        size = self._levels[0][0]
        spectrum = cv2.dft(_edges(grey, size))
        peaks = [cv2.minMaxLoc(cv2.idft(cv2.mulSpectrums(spectrum, own, 0, conjB=True))) for own in self._spectra]
        heights = np.array([peak[1] for peak in peaks])
        best = int(np.argmax(heights >= _AS_GOOD * heights.max()))
        shift = (np.array(peaks[best][3]) + np.array(size) // 2) % size - np.array(size) // 2
        return _as_shares(self._turns[best] + np.c_[np.zeros((2, 2)), shift], size)


def _as_shares(matrix: MatLike, size: Size) -> Floats:
    return np.asarray(np.linalg.inv(to_pixels(size)) @ np.vstack([matrix, (0, 0, 1)]) @ to_pixels(size))


def _within(size: Size, side: int) -> Size:
    scale = min(1.0, side / math.sqrt(size.width * size.height))
    return Size(*(max(8, round(length * scale)) for length in size))


def _edges(grey: MatLike, size: Size) -> MatLike:
    """Without the noise, and without the light."""
    levels = resized(grey, size).astype(np.float32)
    return cv2.GaussianBlur(levels, (0, 0), 1) - cv2.GaussianBlur(levels, (0, 0), 3)
