"""Where described frames are compared: textures against those of all labelled frames, patches against good ones."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cholesky, lapack

from sightgate.arrays import Flags, Floats, Integers
from sightgate.learning.describe import TEXTURE_ROWS

_SHRINKAGE = 0.05
_MOST_WHITENED_FROM = 200


@dataclass(frozen=True, kw_only=True)
class Space:
    origin: Floats  # (TEXTURE_ROWS * features,)
    deviation: Floats  # (TEXTURE_ROWS * features,)
    patch_origin: Floats  # (features,)
    whitening: Floats  # (features, features), lower triangular
    # The share of the textures' variance that lies between the classes.
    told_by_texture: float

    @classmethod
    def of(cls, described: Floats, labels: Integers, is_good: Flags) -> Space:
        textures = _textures(described)
        usual = np.flatnonzero(is_good if is_good.any() else ~is_good)
        patches = described[usual[:: 1 + len(usual) // _MOST_WHITENED_FROM], TEXTURE_ROWS:].astype(np.float32)
        patches = patches.reshape(-1, described.shape[2])
        mean, spread, deviation = patches.mean(axis=0), patches.std(axis=0) + 1e-3, textures.std(axis=0)
        standard = (patches - mean) / spread
        covariance = standard.T @ standard / len(standard) + _SHRINKAGE * np.eye(len(spread), dtype=np.float32)
        within = sum(textures[labels == label].var(axis=0) * np.mean(labels == label) for label in np.unique(labels))
        return cls(
            origin=textures.mean(axis=0),
            # A few frames say little about one feature's deviation.
            deviation=deviation + deviation.mean() / 2 + 1e-6,
            patch_origin=mean,
            whitening=lapack.strtri(cholesky(covariance, lower=True), lower=True)[0] / spread,
            told_by_texture=float(np.mean((deviation**2 - within) / (deviation**2 + 1e-9))),
        )

    def textures(self, described: Floats) -> Floats:
        """(frames, dimensions), of length 1."""
        standard = (_textures(described) - self.origin) / self.deviation
        return np.asarray(standard / np.sqrt(squared_lengths(standard) + 1e-6)[:, None])

    def patches(self, described: Floats, most: int) -> Floats:
        """(frames, most, features): each frame's patches that are least like good ones, the least first."""
        centred = np.subtract(described[:, TEXTURE_ROWS:], self.patch_origin, dtype=np.float32, order="C")
        columns = centred.reshape(-1, centred.shape[2]).T
        # In place, and half the work of a full product.
        white = np.reshape(blas.strmm(1, self.whitening, columns, lower=True, overwrite_b=True).T, centred.shape)
        return white[np.arange(len(white))[:, None], np.argsort(-squared_lengths(white), axis=1)[:, :most]]

    def locate(self, described: Floats) -> Floats:
        """(frames, dimensions): frames lie close if both their textures and their least usual patches are alike."""
        oddest = self.patches(described, 1)[:, 0]
        return np.hstack([self.textures(described), oddest / np.float32(np.sqrt(oddest.shape[1]))])


def squared_lengths(vectors: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", vectors, vectors))


def _textures(described: Floats) -> Floats:
    return described[:, :TEXTURE_ROWS].reshape(len(described), TEXTURE_ROWS * described.shape[2]).astype(np.float32)
