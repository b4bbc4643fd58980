"""A large frame as overlapping tiles, so that a network's memory does not grow with the frame."""

import itertools
import math
from collections.abc import Iterable, Sequence

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.preprocess import PATCH, Size

# In patches: the most that go through a network whole, a tile's longest side, and the rim that is only context.
MOST_WHOLE, TILE, RIM = 44 * 44, 32, 2
# Training and explanations work on windows of a tiled frame, with this side.
WINDOW = 16


def is_tiled(size: Size) -> bool:
    return math.prod(size.grid) > MOST_WHOLE


def cut(pixels: Pixels) -> list[Pixels]:
    """The frame's tiles, all of one size. A small frame is its own tile."""
    if not is_tiled(size := Size.of(pixels)):
        return [pixels]
    return [pixels[in_pixels(rows, columns)] for (rows, _), (columns, _) in itertools.product(*map(spans, size.grid))]


def stitch(tiles: Iterable[Floats], size: Size) -> Floats:
    """Each tile's (rows, columns, features) to the frame's (patches, features). Each patch comes from one tile."""
    whole = None
    if is_tiled(size):
        places = itertools.product(*map(spans, size.grid))
        for ((rows, kept_rows), (columns, kept_columns)), features in zip(places, tiles, strict=True):
            whole = np.empty((*size.grid, features.shape[-1]), features.dtype) if whole is None else whole
            whole[kept_rows, kept_columns] = features[_within(kept_rows, rows), _within(kept_columns, columns)]
    else:
        (whole,) = tiles
    assert whole is not None
    return whole.reshape(-1, whole.shape[-1])


def spans(patches: int) -> list[tuple[slice, slice]]:
    """Along one side: each tile's patches, and those that are kept of it. The tiles are equally long."""
    count = max(1, math.ceil((patches - 2 * RIM) / (TILE - 2 * RIM)))
    length = math.ceil((patches - 2 * RIM) / count) + 2 * RIM
    starts = np.linspace(0, patches - length, count).astype(int).tolist()
    seams = [0, *(start + RIM for start in starts[1:]), patches]
    return [(slice(start, start + length), slice(*seams[n : n + 2])) for n, start in enumerate(starts)]


def window_about(patch: Iterable[int], grid: Sequence[int]) -> tuple[slice, slice]:
    """The rows and columns of a window about a (row, column), moved and cut to fit the grid."""
    top, left = (max(0, min(at - WINDOW // 2, length - WINDOW)) for at, length in zip(patch, grid, strict=True))
    return slice(top, min(top + WINDOW, grid[0])), slice(left, min(left + WINDOW, grid[1]))


def in_pixels(rows: slice, columns: slice) -> tuple[slice, slice]:
    return slice(rows.start * PATCH, rows.stop * PATCH), slice(columns.start * PATCH, columns.stop * PATCH)


def _within(kept: slice, tile: slice) -> slice:
    return slice(kept.start - tile.start, kept.stop - tile.start)
