"""A frame as the support model sees it."""

import math
from collections.abc import Sequence

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import PATCH, Size


def support_size(frame: Size) -> Size:
    """The size to `prepare` a frame at."""
    scale = min(1.0, 256 / math.sqrt(frame.width * frame.height))
    return Size(*(PATCH * max(3, round(side * scale / PATCH)) for side in frame))


def describe(backbones: Sequence[Backbone], prepared: Pixels) -> Floats:
    """Its shape depends on the backbones alone. A part's views are joined along the last axis."""
    patches = np.hstack([run(prepared) for run in backbones])
    mean = patches.mean(axis=0)
    return np.stack([mean, patches.std(axis=0), patches.max(axis=0) - mean, mean - patches.min(axis=0)])
