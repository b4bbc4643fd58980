"""`regions.json`: where in each view to look, what to ignore, and the picture that frames are aligned to."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sightgate.errors import SightgateError

REGIONS_FILE = "regions.json"
REFERENCE_SIDE = 512
_MOST_BYTES = 10_000_000

# Of the frame's width or height.
_Share = Annotated[float, Field(ge=0, le=1)]
_Polygons = Annotated[
    tuple[Annotated[tuple[tuple[_Share, _Share], ...], Field(min_length=3, max_length=1000)], ...],
    Field(max_length=200),
]
_STRICT = ConfigDict(extra="forbid", frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class ViewRegions(BaseModel):
    model_config = _STRICT

    # With none, the whole frame is inspected.
    inspect: _Polygons = ()
    ignore: _Polygons = ()
    # The frame that they were drawn on, as a grey JPEG within REFERENCE_SIDE. With none, frames are not aligned.
    reference: bytes | None = Field(default=None, repr=False)


class Regions(BaseModel):
    model_config = _STRICT

    format: Literal[1] = 1
    views: dict[str, ViewRegions] = {}


def read_regions(path: Path) -> Regions:
    if path.stat().st_size > _MOST_BYTES:
        raise SightgateError(f"{path} is larger than the {_MOST_BYTES // 10**6} MB that a regions file may have.")
    try:
        return Regions.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        found = error.errors()[0]
        where = ".".join(map(str, found["loc"]))
        raise SightgateError(
            f"{path} is not a regions file: {where}{where and ': '}{found['msg']}. `sightgate regions` writes one."
        ) from None
