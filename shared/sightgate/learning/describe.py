"""A frame as the support model sees it: its texture, and the few patches that are least like the rest."""

import math
from collections.abc import Sequence

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import describe_texture
from sightgate.runtime.preprocess import PATCH, Size

TEXTURE_ROWS, PATCH_ROWS = 2, 32
# Sides of a square with the input's area. A large frame shrinks by 3, within the last two.
_SMALLEST_SIDE, _USUAL_SIDE, _LARGEST_SIDE, _SHRINK = 128, 256, 640, 3


def support_size(frame: Size) -> Size:
    """The size to `prepare` a frame at."""
    native = math.sqrt(frame.width * frame.height)
    side = max(_SMALLEST_SIDE, min(native, max(_USUAL_SIDE, native / _SHRINK), _LARGEST_SIDE))
    return Size(*(PATCH * max(3, round(length * side / native / PATCH)) for length in frame))


def describe(backbones: Sequence[Backbone], prepared: Pixels) -> Floats:
    """(TEXTURE_ROWS + PATCH_ROWS, features) for a frame of any size. A part's views are joined along the last axis."""
    patches = np.hstack([run(prepared) for run in backbones])
    mean, spread = texture = describe_texture(patches).reshape(TEXTURE_ROWS, -1)
    centred = patches - mean
    unusual = _least_explained(centred / (spread + 0.1 * spread.mean() + 1e-6))
    return np.vstack([texture, centred[unusual]]).astype(np.float16)


def _least_explained(patches: Floats) -> list[int]:
    """Each is the one that those before it account for least, so that a long edge cannot crowd out a faint defect."""
    unexplained = np.einsum("ij,ij->i", patches, patches)
    chosen, shares = [], np.zeros((PATCH_ROWS, len(patches)), np.float32)
    for row in range(PATCH_ROWS):  # the first steps of a pivoted Cholesky factorisation
        chosen.append(patch := int(unexplained.argmax()))
        if unexplained[patch] > 1e-2:
            shares[row] = (patches @ patches[patch] - shares[:, patch] @ shares) / np.sqrt(unexplained[patch])
            unexplained -= shares[row] ** 2
    return chosen
