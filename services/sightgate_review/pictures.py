"""A stored frame's pictures."""

from typing import Any

from sightgate.adapters.frames import FrameReader
from sightgate.arrays import Floats, Pixels
from sightgate.errors import ModelError, NotFoundError, UnreadableImageError
from sightgate.events.convert import heat_from_wire
from sightgate.imaging.overlay import encode_jpeg, shrink
from sightgate.runtime.preprocess import Size
from sightgate.v1 import events_pb2 as pb
from sightgate_review.tiles import Decoded, cut_tile, describe_tiles

THUMBNAIL = 256


class Pictures:
    def __init__(self, frames: FrameReader) -> None:
        self._frames = frames
        self._decoded = Decoded()

    def describe(self, frame: pb.Frame) -> dict[str, Any]:
        try:
            return describe_tiles(self._pixels(frame))
        except NotFoundError as error:
            return {"fault": str(error)}

    def size(self, frame: pb.Frame) -> Size:
        return Size.of(self._pixels(frame))

    def heat(self, result: pb.FrameResult) -> Floats:
        """The map that subscribers get, or the model's patches once the frame is gone."""
        try:
            return self._frames.heat(result, self._pixels(result.frame))
        except NotFoundError:
            return heat_from_wire(result.heat)

    def thumbnail(self, frame: pb.Frame) -> bytes:
        return encode_jpeg(shrink(self._pixels(frame), THUMBNAIL))

    def tile(self, frame: pb.Frame, level: int, column: int, row: int) -> bytes:
        return cut_tile(self._pixels(frame), level, column, row)

    def _pixels(self, frame: pb.Frame) -> Pixels:
        try:
            return self._decoded.get(frame.id, lambda: self._frames.pixels(frame))
        except (UnreadableImageError, ModelError) as error:
            raise NotFoundError(f"The file {error}") from error
