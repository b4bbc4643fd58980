"""What people draw: boxes, polygons and masks. Coordinates count pixel edges from the top left corner."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as rle

from sightgate.arrays import Flags, Floats, Integers
from sightgate.errors import DataError
from sightgate.runtime.preprocess import Size

# Left, top, right and bottom.
Box = tuple[float, ...]


@dataclass(frozen=True)
class Shape:
    label: str
    where: str
    # Given the frame's size: a box, or the marked pixels.
    place: Callable[[Size], Box | Flags]

    def __post_init__(self) -> None:
        if not is_plain(self.label):
            raise DataError(f"{self.where}: the class {self.label!r} has a line break or a control character.")


def is_plain(name: str) -> bool:
    """Whether XML, and a list with a name on each line, can hold it."""
    return not re.search(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", name)


def whole(size: Size) -> Box:
    """A box around the frame gives a class and no place."""
    return (0, 0, *size)


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def box_around(points: Floats | Integers, size: Size) -> Box:
    """Of (points, 2), cut to the frame. One with no width, as a click leaves, takes the pixel that it touches."""
    low, high, frame = points.min(axis=0).round(2), points.max(axis=0).round(2), np.array(size)
    if not ((-frame <= low) & (low <= frame) & (high >= 0) & (high <= 2 * frame)).all():
        span = "from ({:g}, {:g}) to ({:g}, {:g})".format(*low, *high)
        raise DataError(f"a shape {span} does not fit the image's {size.width}x{size.height} pixels.")
    low, high = low.clip(0, frame), high.clip(0, frame)
    low = np.where(high > low, low, np.minimum(np.floor(low), frame - 1))
    return tuple(map(float, (*low, *np.where(high > low, high, low + 1))))


def fill(polygons: Sequence[Floats], size: Size) -> Box | Flags:
    """A box for an upright rectangle, which is how some tools write one, and for what is too thin to hold a pixel."""
    points = np.concatenate(polygons)
    box = box_around(points, size)
    is_rectangle = len(points) == 4 and all(len(set(axis)) <= 2 for axis in points.T)
    closed = [polygon.ravel().tolist() for polygon in polygons if len(polygon) > 2]
    if is_rectangle or not closed:
        return box
    marked = decode(rle.merge(rle.frPyObjects(closed, size.height, size.width)))
    return marked if marked.any() else box


def decode(runs: Any) -> Flags:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # about its own use of NumPy
        return np.asarray(rle.decode(runs), bool)


def outlines(marked: Flags) -> list[Integers]:
    """A closed polygon for each region, which `fill` turns back into the same pixels."""
    left, top, width, height = cv2.boundingRect(marked.astype(np.uint8))
    # OpenCV follows pixel centres. At twice the size, they round to the pixels' edges.
    doubled = marked[top : top + height, left : left + width].astype(np.uint8).repeat(2, axis=0).repeat(2, axis=1)
    contours, tree = cv2.findContours(doubled, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [_closed((contour[:, 0].astype(int) + 1) // 2 + (left, top)) for contour in contours]
    parents = tree[0, :, 3].tolist() if rings else []
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:  # a polygon has no holes, so a cut of no width leads to each and back
            at = np.abs(rings[parent] - hole[0]).sum(axis=1).argmin()
            rings[parent] = np.concatenate([rings[parent][: at + 1], hole, rings[parent][at:]])
    return [ring for ring, parent in zip(rings, parents, strict=True) if parent < 0]


def _closed(points: Integers) -> Integers:
    distinct = points[(points != np.roll(points, 1, axis=0)).any(axis=1)]
    return np.concatenate([distinct, distinct[:1]])


def boxes_around(marked: Flags) -> list[Box]:
    regions = cv2.connectedComponentsWithStats(marked.astype(np.uint8))[2][1:].tolist()
    return [(left, top, left + width, top + height) for left, top, width, height, _ in regions]
