"""Stored frames, read the way that their model expects them."""

import logging
from functools import lru_cache

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.store import Store
from sightgate.arrays import Floats, Pixels
from sightgate.errors import ModelError, UnreadableImageError
from sightgate.events.convert import heat_from_wire
from sightgate.imaging.decode import decode_image
from sightgate.imaging.regions import focus
from sightgate.runtime.framing import Framed
from sightgate.runtime.pixel_head import PixelHead, read_pixel_head
from sightgate.runtime.tiles import is_tiled
from sightgate.v1 import events_pb2 as pb

# Enough for a frame to wait between two handlers in one process, which then decodes it only once.
_KEPT, _KEPT_TILED = 160, 8
_log = logging.getLogger(__name__)


class FrameReader:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self._store = store
        self._catalogue = catalogue
        self._small, self._tiled = (lru_cache(kept)(self._prepare) for kept in (_KEPT, _KEPT_TILED))
        self._pixel_head = lru_cache(64)(self._read_pixel_head)

    def pixels(self, frame: pb.Frame, bit_depth: int | None = None) -> Pixels:
        return self._decode(frame.key, frame.recipe, bit_depth)

    def prepared(self, frame: pb.Frame) -> Framed:
        size = self._catalogue.release(frame.recipe).view(frame.view).size
        return (self._tiled if is_tiled(size) else self._small)(frame.key, frame.recipe, frame.view)

    def heat(self, result: pb.FrameResult, pixels: Pixels) -> Floats:
        """The map that people and subscribers get, given the frame's pixels."""
        return focus(heat_from_wire(result.heat), pixels, self._pixel_head(result.frame.recipe, result.frame.view))

    def _read_pixel_head(self, recipe: str, view: str) -> PixelHead | None:
        release = self._catalogue.release(recipe)
        if not release.recipe.model or view not in release.views:
            return None
        try:
            return read_pixel_head(self._catalogue.package(release.recipe.model), view)
        except ModelError as error:
            _log.warning("Heat maps are drawn with no pixel head: %s", error)
            return None

    def _decode(self, key: str, recipe: str, bit_depth: int | None = None) -> Pixels:
        try:
            return decode_image(self._store.get(key), bit_depth or self._catalogue.release(recipe).bit_depth)
        except FileNotFoundError as error:
            raise UnreadableImageError("is missing from the store.") from error

    def _prepare(self, key: str, recipe: str, view: str) -> Framed:
        return self._catalogue.release(recipe).view(view).prepare(self._decode(key, recipe))
