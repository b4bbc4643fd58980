"""Where a frame's defect is, from masks or boxes."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from sightgate.arrays import Flags
from sightgate.data.dataset import MASK_FOLDERS
from sightgate.data.sample import Sample
from sightgate.data.tables import Row, read_table
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import decode_raw, read_file
from sightgate.imaging.files import looks_like_image, printable, walk_files

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ALIASES = {"path": "image", "file": "image", "filename": "image"}


@dataclass(frozen=True)
class Annotation:
    """A mask marks the defect's own pixels; boxes only contain it."""

    mask: Path | None = None
    boxes: tuple[tuple[float, ...], ...] = ()
    # Left, top, right and bottom of what a person checked. The rest counts neither as good nor as defect.
    area: tuple[float, float, float, float] | None = None

    def draw(self, frame: Path, height: int, width: int) -> Flags:
        """The marked pixels, within the area."""
        for left, top, _, _ in filter(None, (*self.boxes, self.area)):
            if left >= width or top >= height:
                raise DataError(f"A box of {frame} starts at ({left:g}, {top:g}), outside its {width}x{height} pixels.")
        marked = _read_mask(self.mask, height, width) if self.mask else _fill(self.boxes, height, width)
        return marked & self.known(height, width)

    def known(self, height: int, width: int) -> Flags:
        """The pixels that training may learn from."""
        return _fill([self.area or (0, 0, width, height)], height, width)


def _fill(boxes: Sequence[Sequence[float]], height: int, width: int) -> Flags:
    inside = np.zeros((height, width), bool)
    for left, top, right, bottom in boxes:
        inside[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = True
    return inside


def find_annotations(root: Path, samples: Sequence[Sample], boxes: Path | None) -> dict[Path, Annotation]:
    """For the defective samples that have one. A mask wins over boxes."""
    masks = {
        printable(path.relative_to(folder).with_suffix("").as_posix()).removesuffix("_mask"): path
        for folder in root.iterdir()
        if folder.is_dir() and folder.name.lower() in MASK_FOLDERS
        for path in filter(looks_like_image, walk_files(folder))
    }
    if boxes is None and (root / "boxes.csv").is_file():
        boxes = root / "boxes.csv"
    boxed = _read_boxes(boxes) if boxes else {}
    defective = [sample for sample in samples if sample.defective]
    found: dict[Path, Annotation] = {}
    claimed: dict[str, Path] = {}
    for sample in defective:
        parts = sample.path.parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        # A manifest may name a class that no folder could be called.
        if mask := masks.get(f"{sample.folder}/{sample.name}") or masks.get(f"{sample.path.parent.name}/{sample.name}"):
            found[sample.path] = Annotation(mask=mask)
        elif key := next((ending for ending in endings if ending in boxed), None):
            if claimed.setdefault(key, sample.path) != sample.path:
                raise DataError(f"{boxes}: {key} could be {claimed[key]} or {sample.path}. Add its folder to its name.")
            found[sample.path] = Annotation(boxes=tuple(boxed[key]))
    if boxes and defective and not claimed and not masks:
        raise DataError(f"{boxes} names none of the defective training images, such as {defective[0].path.name}.")
    return found


def _read_mask(path: Path, height: int, width: int) -> Flags:
    try:
        raw = decode_raw(read_file(path))
        pixels = raw.pixels(8 if raw.samples.max() <= 255 else 16)
    except UnreadableImageError as error:
        raise DataError(f"The mask {path} {error}") from error
    if pixels.shape[:2] != (height, width):
        raise DataError(f"The mask {path} is {pixels.shape[1]}x{pixels.shape[0]}, but its image is {width}x{height}.")
    level = pixels if pixels.ndim == 2 else pixels.max(axis=2)
    # Tools write 1, a class number or 255, and JPEG blurs the edge of the last.
    marked: Flags = level > (127 if level.max() > 200 else 0)
    return marked


def _read_boxes(path: Path) -> dict[str, list[tuple[float, ...]]]:
    boxes = defaultdict(list)
    for row in read_table(path, ("image", *_CORNERS), _ALIASES):
        left, top, right, bottom = corners = tuple(_number(row, column) for column in _CORNERS)
        if not (0 <= left < right < math.inf and 0 <= top < bottom < math.inf) or max(corners) <= 1:
            raise DataError(f"{row.where}: {corners} is no box. Give pixels, with xmin < xmax and ymin < ymax.")
        boxes[str(PurePosixPath(row["image"].replace("\\", "/")))].append(corners)
    return boxes


def _number(row: Row, column: str) -> float:
    try:
        # A decimal comma, unless it could as well separate thousands.
        return float(re.sub(r",(?!\d{3}$)", ".", row[column]))
    except ValueError as error:
        raise DataError(f"{row.where}: {column} is {row[column]!r}, but must be a number like 12 or 12.5.") from error
