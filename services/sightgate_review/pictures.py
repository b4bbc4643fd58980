"""Frames for the browser, as tiles of a pyramid, so that a large one shows at once and sharpens where it is zoomed."""

import threading
from collections import OrderedDict
from typing import Any

import cv2
import numpy as np

from sightgate.adapters.frames import FrameReader
from sightgate.arrays import Floats, Pixels
from sightgate.errors import ModelError, NotFoundError, UnreadableImageError
from sightgate.events.convert import heat_from_wire
from sightgate.imaging.overlay import encode_jpeg, encode_png, shrink
from sightgate.runtime.preprocess import Size, prepare
from sightgate.v1 import events_pb2 as pb

TILE = 1024
THUMBNAIL = 256
_KEPT_BYTES = 400 * 2**20


class Pictures:
    def __init__(self, frames: FrameReader) -> None:
        self._frames = frames
        self._decoded: OrderedDict[str, Pixels] = OrderedDict()
        self._lock = threading.Lock()
        # A page asks for many pictures at once, and each takes a whole frame's memory and a core.
        self._decoding = threading.Semaphore(2)

    def describe(self, frame: pb.Frame) -> dict[str, Any]:
        try:
            return {**self.size(frame)._asdict(), "tile": TILE}
        except NotFoundError as error:
            return {"fault": str(error)}

    def size(self, frame: pb.Frame) -> Size:
        return Size.of(self._pixels(frame))

    def heat(self, result: pb.FrameResult) -> Floats:
        """The map that subscribers get, no larger than a tile, or the model's patches once the frame is gone."""
        try:
            heat = self._frames.heat(result, self._pixels(result.frame))
        except NotFoundError:
            return heat_from_wire(result.heat)
        scale = min(1.0, TILE / max(heat.shape))
        size = [max(1, round(side * scale)) for side in heat.shape[::-1]]
        return np.asarray(cv2.resize(heat, size, interpolation=cv2.INTER_AREA))

    def thumbnail(self, frame: pb.Frame) -> bytes:
        return encode_jpeg(shrink(self._pixels(frame), THUMBNAIL))

    def tile(self, frame: pb.Frame, level: int, column: int, row: int) -> bytes:
        """A PNG, since a lossy format could hide a small defect. Level 0 is full size, and each next halves it."""
        span = TILE << level
        region = self._pixels(frame)[row * span : (row + 1) * span, column * span : (column + 1) * span]
        if not region.size:
            raise NotFoundError("The tile is outside the frame.")
        size = Size(*(max(1, side >> level) for side in Size.of(region)))
        return encode_png(prepare(region, size).copy())

    def _pixels(self, frame: pb.Frame) -> Pixels:
        with self._lock:
            if frame.id in self._decoded:
                self._decoded.move_to_end(frame.id)
                return self._decoded[frame.id]
        try:
            with self._decoding:
                pixels = self._frames.pixels(frame)
        except (UnreadableImageError, ModelError) as error:
            raise NotFoundError(f"The file {error}") from error
        with self._lock:
            self._decoded[frame.id] = pixels
            while len(self._decoded) > 1 and (
                len(self._decoded) > 64 or sum(kept.nbytes for kept in self._decoded.values()) > _KEPT_BYTES
            ):
                self._decoded.popitem(last=False)
        return pixels
