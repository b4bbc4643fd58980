"""Fitting the layout head: the directions in which good frames' patches differ most and their means differ least."""

import math
from collections.abc import Iterable

import numpy as np
from scipy import linalg

from sightgate.arrays import Floats, Integers
from sightgate.runtime.heads import LayoutHead
from sightgate.training.feature_file import FeatureFile
from sightgate.training.features import Origin, ViewData
from sightgate.training.plan import HELD_OUT

# Few, so that a change along one of them is not lost in the noise of the rest.
DIRECTIONS = 8
# A share of the frames' mean variance. Without it, directions that were steady by chance would be chosen.
_SHRINKAGE = 0.1
_PATCHES = 16_000


def fit_layout_heads(
    data: ViewData, file: FeatureFile, means: Floats, folds: Integers, wanted: Iterable[int]
) -> dict[int, LayoutHead]:
    """By fold, on good frames and their relit and degraded copies. `file` and `means` are one member's."""
    known = np.array([not frame.sample.defective for frame in data.frames]) & (folds != HELD_OUT)
    frames = np.array([example.frame for example in data.examples])
    used = known[frames] & [example.origin is not Origin.DRAWN for example in data.examples]
    # One sample serves every fold: it only says which kinds of patch there are, and makes no frame look usual.
    rows = np.array(data.real)[known]
    patches = file.read(rows[:: math.ceil(len(rows) * file.shape[0] / _PATCHES)]).reshape(-1, file.shape[-1])
    between_patches = np.cov(patches, rowvar=False)
    return {fold: fit_layout(means[used & (folds[frames] != fold)], between_patches) for fold in wanted}


def fit_layout(means: Floats, between_patches: Floats) -> LayoutHead:
    """From frames' (frames, features) means, and the covariance of their patches."""
    deviation = np.sqrt(between_patches.diagonal())
    deviation += 1e-3 * deviation.mean() + 1e-6
    between_frames = np.cov(means / deviation, rowvar=False)
    between_frames += (_SHRINKAGE * between_frames.diagonal().mean() + 1e-9) * np.eye(len(deviation))
    last = (len(deviation) - DIRECTIONS, len(deviation) - 1)
    _, axes = linalg.eigh(between_patches / np.outer(deviation, deviation), between_frames, subset_by_index=last)
    return LayoutHead(origin=means.mean(axis=0), axes=(axes / deviation[:, None]).astype(np.float32))
