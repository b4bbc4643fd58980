"""A training frame as the networks see it, with its marks."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import read_image
from sightgate.runtime.framing import Framed, Framing
from sightgate.runtime.preprocess import Size
from sightgate.runtime.tiles import in_pixels
from sightgate.training.survey import Frame

# The mark of a patch outside the area that a person checked.
UNKNOWN = -1.0


@dataclass(frozen=True, kw_only=True)
class Shown:
    pixels: Pixels
    marked: Flags
    # By patch, as (rows, columns): the share that is marked, and the share that a person checked.
    shares: Floats
    known: Floats

    @property
    def marks(self) -> Floats:
        return np.where((self.known < 0.5) & (self.shares == 0), np.float32(UNKNOWN), self.shares)

    def window(self, patches: tuple[slice, slice]) -> Shown:
        area = in_pixels(*patches)
        pixels = np.ascontiguousarray(self.pixels[area])
        return Shown(pixels=pixels, marked=self.marked[area], shares=self.shares[patches], known=self.known[patches])


@dataclass(frozen=True, kw_only=True)
class Sight:
    """How one view's files become the networks' input."""

    framing: Framing
    size: Size
    bit_depth: int

    def framed(self, frame: Frame) -> Framed:
        return self.framing(read_frame(frame, self.bit_depth), self.size)

    def show(self, frame: Frame) -> Shown:
        framed, grid = self.framed(frame), self.size.grid
        marked, known = np.zeros(self.size[::-1], np.float32), np.ones(grid, np.float32)
        if frame.annotation:
            drawing = frame.annotation.draw(frame.sample.path, frame.height, frame.width)
            unchecked = ~frame.annotation.known(frame.height, frame.width)
            marked = self.framing.shares(drawing, framed.placement, self.size)
            known -= shares_on_grid(self.framing.shares(unchecked, framed.placement, self.size), grid)
        return Shown(pixels=framed.pixels, marked=marked > 0, shares=shares_on_grid(marked, grid), known=known)


def shares_on_grid(marked: Flags | Floats, grid: Sequence[int]) -> Floats:
    """The marked share of each patch. `grid` is rows and columns."""
    return np.asarray(cv2.resize(marked.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA))


def read_frame(frame: Frame, bit_depth: int) -> Pixels:
    try:
        return read_image(frame.sample.path, bit_depth)
    except UnreadableImageError as error:
        raise DataError(f"{frame.sample.path} changed during training: it {error}") from error
