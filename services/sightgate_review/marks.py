"""Boxes and masks that a person draws, and the area that they checked."""

import hashlib
import io
from math import ceil
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, NonNegativeInt

from sightgate.adapters.store import Store
from sightgate.arrays import Flags
from sightgate.errors import SightgateError
from sightgate.imaging.regions import MASK_SIDE
from sightgate.v1 import events_pb2 as pb

_Box = tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt]


class Marks(BaseModel):
    """Boxes are left, top, right and bottom in the frame's pixels. The mask is a PNG, stretched over the frame."""

    model_config = ConfigDict(extra="forbid")

    boxes: Annotated[list[_Box], Field(max_length=500)] = []
    mask: Base64Bytes | None = None
    # Training learns from this part of the frame only.
    area: _Box | None = None


def keep_marks(store: Store, part: pb.Decision, marks: dict[int, Marks]) -> dict[str, Any]:
    """By frame id, with each mask replaced by its key in the store."""
    kept = {}
    for number, drawn in marks.items():
        if not 0 <= number < len(part.frames):
            raise SightgateError(f"This part has no frame {number}.")
        result = part.frames[number]
        for left, top, right, bottom in filter(None, [*drawn.boxes, drawn.area]):
            if not (left < right <= (result.stats.width or right) and top < bottom <= (result.stats.height or bottom)):
                raise SightgateError(
                    f"The box or area {left, top, right, bottom} is empty or reaches outside the frame."
                )
        painted = _read_mask(drawn.mask) if drawn.mask else np.zeros((1, 1), bool)
        if drawn.area and not _holds_a_mark(drawn.area, drawn.boxes, painted, result.stats):
            raise SightgateError("The checked area holds no mark. Mark the defect in it, or clear the marks.")
        kept[result.frame.id] = {"boxes": drawn.boxes, "mask": _keep_mask(store, painted), "area": drawn.area}
    return kept


def _holds_a_mark(area: _Box, boxes: list[_Box], painted: Flags, frame: pb.FrameStats) -> bool:
    """Training ignores marks outside the area, and would take an area with none for one that shows the defect."""
    left, top, right, bottom = area
    if not painted.any():
        return any(x0 < right and left < x1 and y0 < bottom and top < y1 for x0, y0, x1, y1 in boxes)
    if not frame.width:  # never measured, so the mask cannot be placed
        return True
    across, down = painted.shape[1] / frame.width, painted.shape[0] / frame.height
    return bool(painted[int(top * down) : ceil(bottom * down), int(left * across) : ceil(right * across)].any())


def _read_mask(png: bytes) -> Flags:
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            if max(image.size) > MASK_SIDE:
                raise SightgateError(f"The mask is over {MASK_SIDE} pixels a side. It is stretched over the frame.")
            levels = np.asarray(image.convert("LA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise SightgateError("The mask is not a readable PNG file.") from error
    return np.asarray((levels[..., 0] > 0) & (levels[..., 1] > 127))


def _keep_mask(store: Store, marked: Flags) -> str | None:
    if not marked.any():
        return None
    file = io.BytesIO()
    Image.fromarray(marked).save(file, "PNG")
    key = f"masks/{hashlib.sha256(file.getvalue()).hexdigest()[:32]}.png"
    store.put(key, file.getvalue())
    return key
