"""A frame on its way out, and the ways to write it."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightgate.arrays import Flags
from sightgate.data.annotations import Annotation
from sightgate.data.exchange.shapes import Box, box_around, whole
from sightgate.data.sample import Sample
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import decode_image, read_file
from sightgate.runtime.preprocess import Size

# By a file's first bytes, of the kinds that the decoder reads.
_SUFFIXES = {b"\x89P": ".png", b"\xff\xd8": ".jpg", b"BM": ".bmp", b"II": ".tif", b"MM": ".tif", b"RI": ".webp"}
# In letters, of up to four bytes each.
_LONGEST_NAME = 50


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    sample: Sample
    # No two frames share one, even where case is ignored.
    stem: str
    file_name: str
    content: bytes
    size: Size
    mask: Flags | None
    # Only where there is no mask.
    boxes: list[Box]

    @property
    def subset(self) -> str:
        """The split, as COCO, VOC and YOLO spell it."""
        return "val" if self.sample.split == "valid" else self.sample.split

    @property
    def boxes_or_frame(self) -> list[Box]:
        """A detector's formats would show a defective frame with no shape as a good one."""
        return self.boxes or ([whole(self.size)] if self.sample.defective and self.mask is None else [])


def outgoing(items: Sequence[tuple[Sample, Annotation | None]]) -> Iterator[Outgoing]:
    shots: Counter[str] = Counter()
    for sample, annotation in items:
        try:
            content = read_file(sample.path)
            size = Size.of(decode_image(content))
        except UnreadableImageError as error:
            raise DataError(f"{sample.path}, a frame of the part {sample.part}, {error}") from error
        mask, boxes = None, []
        if annotation and sample.defective and (marked := annotation.draw(sample.path, size.height, size.width)).any():
            if annotation.mask:
                mask = marked
            else:
                boxes = [box_around(np.minimum(np.reshape(box, (2, 2)), size), size) for box in annotation.boxes]
        part = safe_name(sample.part).replace(" ", "_")
        shots[part.casefold()] += 1
        # `train` reads PART_1 and PART_2 as shots of one part, should the manifest be lost.
        stem = f"{part}_{shots[part.casefold()]}"
        name = stem + _SUFFIXES.get(content[:2], ".ppm")
        yield Outgoing(sample=sample, stem=stem, file_name=name, content=content, size=size, mask=mask, boxes=boxes)


def safe_name(text: str) -> str:
    """For a file or folder on any system."""
    name = re.sub(r"[^\w -]", "_", text[:_LONGEST_NAME]).strip()
    return f"{name}_" if re.fullmatch(r"|con|prn|aux|nul|(com|lpt)\d|__macosx", name.lower()) else name


def put(path: Path, content: bytes | str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def put_lines(path: Path, lines: Sequence[str]) -> None:
    put(path, "".join(f"{line}\n" for line in lines))
