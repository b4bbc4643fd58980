"""Frames for the browser, as tiles of a pyramid, so that a large one shows at once and sharpens where it is zoomed."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable

from sightgate.arrays import Pixels
from sightgate.errors import NotFoundError
from sightgate.imaging.overlay import encode_png
from sightgate.runtime.preprocess import Size, prepare

TILE = 1024
_KEPT_FRAMES, _KEPT_BYTES = 64, 400 * 2**20


class Decoded:
    """The frames that were looked at last."""

    def __init__(self, most_bytes: int = _KEPT_BYTES) -> None:
        self._most_bytes = most_bytes
        self._kept: OrderedDict[Hashable, Pixels] = OrderedDict()
        self._lock = threading.Lock()
        # A page asks for many tiles at once. Each decoding takes a whole frame's memory and a core, so two run at
        # most, and the tiles of one frame wait for the same one.
        self._turns = (threading.Lock(), threading.Lock())

    def get(self, key: Hashable, decode: Callable[[], Pixels]) -> Pixels:
        if (pixels := self._find(key)) is not None:
            return pixels
        with self._turns[hash(key) % len(self._turns)]:
            if (pixels := self._find(key)) is None:
                self._keep(key, pixels := decode())
        return pixels

    def _find(self, key: Hashable) -> Pixels | None:
        with self._lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def _keep(self, key: Hashable, pixels: Pixels) -> None:
        with self._lock:
            self._kept[key] = pixels
            while len(self._kept) > 1 and (
                len(self._kept) > _KEPT_FRAMES or sum(kept.nbytes for kept in self._kept.values()) > self._most_bytes
            ):
                self._kept.popitem(last=False)


def describe_tiles(pixels: Pixels) -> dict[str, int]:
    return {**Size.of(pixels)._asdict(), "tile": TILE}


def cut_tile(pixels: Pixels, level: int, column: int, row: int) -> bytes:
    """A PNG, since a lossy format could hide a small defect. Level 0 is full size, and each next halves it."""
    span = TILE << level
    region = pixels[row * span : (row + 1) * span, column * span : (column + 1) * span]
    if not region.size:
        raise NotFoundError("The tile is outside the frame.")
    size = Size(*(max(1, side >> level) for side in Size.of(region)))
    return encode_png(prepare(region, size).copy())
