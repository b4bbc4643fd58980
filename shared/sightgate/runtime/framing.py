"""What of a frame the networks see: aligned to a reference, cut to the regions of interest, with the rest hidden."""

import base64
import math
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import cv2
import numpy as np
from cv2.typing import MatLike

from sightgate.arrays import Flags, Floats, Integers, Pixels
from sightgate.rules.verdict import Reason
from sightgate.runtime.alignment import Aligner, between
from sightgate.runtime.preprocess import PATCH, Size, prepare, resized

# Corners, as shares of the frame's width and height.
Polygons = tuple[tuple[tuple[float, float], ...], ...]
# Of a heat map in an event.
MOST_CELLS = 320 * 256
# A corner this near the reference's edge means "up to the edge", and may leave the frame by up to _MOST_LOST.
_AT_THE_EDGE, _MOST_LOST = 0.01, 0.25
_WHOLE = (((0.0, 0.0), (1.0, 0.0), (1.0, 1.0), (0.0, 1.0)),)
_SUBPIXEL_BITS, _FILL_CELL = 4, PATCH // 2
_FIXTURE = "Check the product, the fixture and the camera's aim."
_UNALIGNED = Reason("alignment", f"the frame does not match the reference picture. {_FIXTURE}")
_CUT_OFF = Reason("alignment", f"an area to inspect lies partly outside the frame. {_FIXTURE}")


@dataclass(frozen=True, kw_only=True)
class Framed:
    pixels: Pixels
    original: Size
    # The 3 x 3 matrix from shares of `pixels` to shares of the frame. None where they show the whole frame.
    placement: Floats | None = None
    doubts: tuple[Reason, ...] = ()

    def over_frame(self, heat: Floats, most_cells: int = MOST_CELLS) -> Floats:
        """A map of `pixels` as one of the whole frame. Its peak keeps its height."""
        if self.placement is None and heat.size <= most_cells:
            return heat
        placement = np.eye(3) if self.placement is None else self.placement
        wanted = heat.size / abs(np.linalg.det(placement))
        scale = math.sqrt(min(wanted, most_cells) / math.prod(self.original))
        grid = Size(*(max(1, round(side * scale)) for side in self.original))
        # Or a peak could fall between the cells of a coarser grid.
        reach = 2 * math.ceil(math.sqrt(wanted / most_cells)) - 1
        widened = cv2.dilate(heat.astype(np.float32), np.ones((reach, reach), np.uint8))
        moved = cv2.warpAffine(widened, between(placement, Size(*heat.shape[::-1]), grid), grid)
        return np.asarray(moved * (heat.max() / (moved.max() or 1)))

    def window(self, area: tuple[slice, slice]) -> "Framed":
        (height, width), (rows, columns) = self.pixels.shape[:2], area
        inner = _box(columns.start / width, rows.start / height, columns.stop / width, rows.stop / height)
        placement = inner if self.placement is None else self.placement @ inner
        return replace(self, pixels=np.ascontiguousarray(self.pixels[area]), placement=placement)


@dataclass(frozen=True, kw_only=True)
class Framing:
    # With none, the whole frame is inspected.
    inspect: Polygons = ()
    ignore: Polygons = ()
    # A grey JPEG in base64. With none, frames are taken as they lie.
    reference: str | None = field(default=None, repr=False)

    def __call__(self, pixels: Pixels, size: Size) -> Framed:
        if self == Framing():
            return Framed(pixels=prepare(pixels, size), original=Size.of(pixels))
        placement, doubts = self.place(pixels)
        shown = self.hide(prepare(np.asarray(self._cut(pixels, placement)), size))
        return Framed(pixels=shown, original=Size.of(pixels), placement=placement, doubts=doubts)

    def place(self, pixels: Pixels) -> tuple[Floats, tuple[Reason, ...]]:
        """Where the inspected box lies in the frame, and why that is in doubt."""
        if self.reference is None:
            return self._bounds, ()
        if (found := self._aligner(pixels)) is None:
            return self._bounds, (_UNALIGNED,)
        moved = self._corners @ found[:, :2].T + found[:, 2]
        leeway = np.where(abs(self._corners - 0.5) >= 0.5 - _AT_THE_EDGE, _MOST_LOST, 0)
        is_inside = (abs(moved - 0.5) <= 0.5 + leeway).all()
        return np.vstack([found, (0, 0, 1)]) @ self._bounds, () if is_inside else (_CUT_OFF,)

    def extent(self, frame: Size) -> Size:
        """Of the inspected box, in the frame's pixels."""
        return Size(*(max(1, round(share * side)) for share, side in zip(self._bounds.diagonal(), frame, strict=False)))

    def shares(self, flags: Flags, placement: Floats | None, size: Size) -> Floats:
        """Flags on a frame, as the flagged share of each pixel that the networks see."""
        levels = flags.astype(np.float32)
        if placement is None:
            return np.asarray(resized(levels, size))
        return np.asarray(resized(self._cut(levels, placement, cv2.INTER_LINEAR), size) * self.shown(size))

    def shown(self, size: Size) -> Pixels:
        """1 for each pixel of the box that is inspected."""
        return _shown(self, size)

    def hide(self, prepared: Pixels) -> Pixels:
        """Under a blur of the nearest inspected pixels. A flat colour's edges would mask a change of focus or light."""
        if not (self.inspect or self.ignore) or (shown := self.shown(size := Size.of(prepared))).all():
            return prepared
        weights, nearest = _filling(self, size)
        sums = resized(cv2.copyTo(prepared, shown), Size(*nearest.shape[::-1])).reshape(-1, 3)
        fill = cv2.blur((sums[nearest] / weights[nearest, None]).clip(0, 255).astype(np.uint8), (3, 3))
        return np.asarray(cv2.copyTo(prepared, shown, cv2.resize(fill, size)))

    def _cut(self, image: MatLike, placement: Floats, interpolation: int = cv2.INTER_CUBIC) -> MatLike:
        frame = Size(image.shape[1], image.shape[0])
        extent = self.extent(frame)
        if self.reference is None:
            left, top = (min(round(at * side), side - 1) for at, side in zip(placement[:2, 2], frame, strict=True))
            return image[top : top + extent.height, left : left + extent.width]
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, between(placement, extent, frame), extent, None, flags, cv2.BORDER_REPLICATE)

    @cached_property
    def _corners(self) -> Floats:
        return np.concatenate(self.inspect or _WHOLE)

    @cached_property
    def _bounds(self) -> Floats:
        return _box(*self._corners.min(axis=0), *self._corners.max(axis=0))

    @cached_property
    def _aligner(self) -> Aligner:
        picture = decode_reference(base64.b64decode(self.reference or ""))
        assert picture is not None, "training has checked it"
        return Aligner(picture, _draw(self.ignore, np.eye(3), Size.of(picture)) > 0)


def decode_reference(jpeg: bytes) -> Pixels | None:
    picture = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) if jpeg else None
    return None if picture is None else np.asarray(picture, np.uint8)


@lru_cache(16)
def _shown(framing: Framing, size: Size) -> Pixels:
    inward = np.linalg.inv(framing._bounds)
    return np.asarray(_draw(framing.inspect or _WHOLE, inward, size) > _draw(framing.ignore, inward, size), np.uint8)


@lru_cache(16)
def _filling(framing: Framing, size: Size) -> tuple[Floats, Integers]:
    """On a coarse grid: the inspected share of each cell, and for each the number of the nearest that has enough."""
    weights = resized(framing.shown(size).astype(np.float32), Size(*(side // _FILL_CELL for side in size)))
    lacking = np.asarray(weights < min(0.5, weights.max()), np.uint8)
    _, labels = cv2.distanceTransformWithLabels(lacking, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return np.asarray(weights, np.float32).ravel(), np.flatnonzero(lacking == 0)[labels.astype(int) - 1]


def _draw(polygons: Polygons, placement: Floats, size: Size) -> Pixels:
    canvas, matrix = np.zeros(size[::-1], np.uint8), between(placement, Size(1, 1), size)
    for corners in polygons:  # one by one, or overlaps would cancel
        points = (np.array(corners) - 0.5) @ matrix[:, :2].T + matrix[:, 2]
        cv2.fillPoly(canvas, [np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)], 1, shift=_SUBPIXEL_BITS)
    return canvas


def _box(left: float, top: float, right: float, bottom: float) -> Floats:
    return np.array([[right - left, 0, left], [0, bottom - top, top], [0, 0, 1]])
