"""Fitting the novelty head on a bounded sample of known patches."""

from collections.abc import Sequence

import numpy as np

from sightgate.arrays import Floats, Integers
from sightgate.runtime.heads import NoveltyHead
from sightgate.training.feature_file import FeatureFile
from sightgate.training.presets import Capacity

POOL = 32_000
_CANDIDATES, _PICKS_PER_ROUND = 256, 32


def sample_patches(
    file: FeatureFile, rows: Sequence[int], folds: Integers, rng: np.random.Generator
) -> tuple[Floats, Integers]:
    """About POOL patches, evenly from the rows, and the fold of each."""
    patches = file.shape[0]
    each = max(1, min(patches, POOL // len(rows)))
    pool = np.concatenate([file[row][rng.permutation(patches)[:each]] for row in rows])
    return pool, np.repeat(folds, each)


def fit_novelty(patches: Floats, capacity: Capacity) -> NoveltyHead:
    origin, deviation = patches.mean(axis=0), patches.std(axis=0)
    deviation += 1e-3 * deviation.mean() + 1e-6
    standard = (patches - origin) / deviation
    variances, axes = np.linalg.eigh((standard.T @ standard).astype(float) / len(standard))
    variances, axes = variances[-capacity.dimensions :].clip(0), axes[:, -capacity.dimensions :]
    whitening = (axes / np.sqrt(variances + 0.01 * variances.mean() + 1e-9) / deviation[:, None]).astype(np.float32)
    coreset = _farthest_points((patches - origin) @ whitening, capacity.patches)
    return NoveltyHead(
        origin=origin, whitening=whitening, coreset=coreset.T.copy(), half_norms=(coreset**2).sum(axis=1) / 2
    )


def _farthest_points(points: Floats, count: int) -> Floats:
    """Greedy k-centre. Each round picks among the farthest few, so that the full update is one matrix product."""
    if len(points) <= count:
        return points
    norms = (points**2).sum(axis=1)
    gaps = norms.copy()
    chosen: list[int] = []
    while len(chosen) < count:
        candidates = np.argpartition(gaps, -_CANDIDATES)[-_CANDIDATES:]
        between = norms[candidates, None] + norms[candidates] - 2 * points[candidates] @ points[candidates].T
        remaining, picks = gaps[candidates], []
        for _ in range(_PICKS_PER_ROUND):
            best = remaining.argmax()
            picks.append(int(candidates[best]))
            remaining = np.minimum(remaining, between[best])
        gaps = np.minimum(gaps, norms + (norms[picks, None] - 2 * points[picks] @ points.T).min(axis=0))
        chosen += picks
    return points[chosen]
