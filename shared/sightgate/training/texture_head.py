"""Fitting the texture head: linear discriminant analysis with shrinkage and equal class priors."""

from collections.abc import Iterable

import numpy as np
from sklearn.covariance import ledoit_wolf

from sightgate.arrays import Floats, Integers
from sightgate.runtime.heads import TextureHead

MIN_SHRINKAGE = 0.05
_LOCATOR_RIDGE = 0.01


def fit_locator(frames: Iterable[tuple[Floats, Floats]], width: int) -> Floats:
    """Ridge regression of one class's marks on its patches' features, each less its frame's mean."""
    scatter, moments = np.zeros((width, width)), np.zeros(width)
    for features, marks in frames:
        centred, known = (features - features.mean(axis=0))[marks >= 0], marks[marks >= 0]
        scatter += centred.T @ centred
        moments += centred.T @ (known - known.mean())
    return np.linalg.solve(scatter + np.diag(_LOCATOR_RIDGE * scatter.diagonal() + 1e-6), moments).astype(np.float32)


def fit_texture_head(textures: Floats, labels: Integers, masks: Floats, locator: Floats) -> TextureHead:
    origin, deviation = textures.mean(axis=0), textures.std(axis=0) + 1e-6
    standard = (textures - origin).astype(float) / deviation
    means = np.stack([standard[labels == label].mean(axis=0) for label in range(locator.shape[1])])
    covariance, _ = ledoit_wolf(standard - means[labels], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    # Symmetric whitening spreads the signal over all units, so that dropping some is informative.
    whitening = axes / np.sqrt(variances.clip(0) + MIN_SHRINKAGE * variances.mean() + 1e-9) @ axes.T
    centres = means @ whitening
    return TextureHead(
        origin=origin,
        whitening=(whitening / deviation[:, None]).astype(np.float32),
        weights=centres.T.astype(np.float32),
        bias=(-0.5 * (centres**2).sum(axis=1)).astype(np.float32),
        masks=masks,
        locator=locator,
    )
