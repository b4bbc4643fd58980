"""Boxes and masks that a person draws."""

import hashlib
import io
from typing import Annotated, Any

import numpy as np
from PIL import Image
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, NonNegativeInt

from sightgate.adapters.store import Store
from sightgate.errors import SightgateError
from sightgate.imaging.regions import MASK_SIDE
from sightgate.v1 import events_pb2 as pb


class Marks(BaseModel):
    """Boxes are left, top, right and bottom in the frame's pixels. The mask is a PNG, stretched over the frame."""

    model_config = ConfigDict(extra="forbid")

    boxes: Annotated[
        list[tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt, NonNegativeInt]], Field(max_length=500)
    ] = []
    mask: Base64Bytes | None = None


def keep_marks(store: Store, part: pb.Decision, marks: dict[int, Marks]) -> dict[str, Any]:
    """By frame id, with each mask replaced by its key in the store."""
    kept = {}
    for number, drawn in marks.items():
        if not 0 <= number < len(part.frames):
            raise SightgateError(f"This part has no frame {number}.")
        result = part.frames[number]
        for left, top, right, bottom in drawn.boxes:
            if not (left < right <= (result.stats.width or right) and top < bottom <= (result.stats.height or bottom)):
                raise SightgateError(f"The box {left, top, right, bottom} is empty or reaches outside the frame.")
        kept[result.frame.id] = {"boxes": drawn.boxes, "mask": _keep_mask(store, drawn.mask) if drawn.mask else None}
    return kept


def _keep_mask(store: Store, png: bytes) -> str | None:
    try:
        with Image.open(io.BytesIO(png), formats=["PNG"]) as image:
            if max(image.size) > MASK_SIDE:
                raise SightgateError(f"The mask is over {MASK_SIDE} pixels a side. It is stretched over the frame.")
            levels = np.asarray(image.convert("LA"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise SightgateError("The mask is not a readable PNG file.") from error
    if not (marked := (levels[..., 0] > 0) & (levels[..., 1] > 127)).any():
        return None
    file = io.BytesIO()
    Image.fromarray(marked).save(file, "PNG")
    key = f"masks/{hashlib.sha256(file.getvalue()).hexdigest()[:32]}.png"
    store.put(key, file.getvalue())
    return key
