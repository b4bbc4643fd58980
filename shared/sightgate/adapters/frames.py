"""Stored frames, read the way that their model expects them."""

from dataclasses import dataclass
from functools import lru_cache

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.store import Store
from sightgate.arrays import Pixels
from sightgate.errors import UnreadableImageError
from sightgate.imaging.decode import decode_image
from sightgate.runtime.preprocess import Size, prepare
from sightgate.v1 import events_pb2 as pb

# Enough for a frame to wait between two handlers in one process, which then decodes it only once.
_KEPT = 160


@dataclass(frozen=True)
class PreparedFrame:
    pixels: Pixels
    original: Size


class FrameReader:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._store = store
        self._catalogue = catalogue
        self._prepared = lru_cache(_KEPT)(self._prepare)

    def pixels(self, frame: pb.Frame, bit_depth: int | None = None) -> Pixels:
        return self._decode(frame.key, frame.recipe, bit_depth)

    def prepared(self, frame: pb.Frame) -> PreparedFrame:
        return self._prepared(frame.key, frame.recipe, frame.view)

    def _decode(self, key: str, recipe: str, bit_depth: int | None = None) -> Pixels:
        try:
            return decode_image(self._store.get(key), bit_depth or self._catalogue.release(recipe).bit_depth)
        except FileNotFoundError as error:
            raise UnreadableImageError("is missing from the store.") from error

    def _prepare(self, key: str, recipe: str, view: str) -> PreparedFrame:
        pixels = self._decode(key, recipe)
        size = self._catalogue.release(recipe).view(view).size
        return PreparedFrame(prepare(pixels, size), Size.of(pixels))
