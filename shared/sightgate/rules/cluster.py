"""Where known frames lie, in some of the model's measures."""

from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Cluster:
    centre: list[float]
    whitening: list[list[float]]

    @classmethod
    def of(cls, centre: Floats, covariance: Floats) -> "Cluster":
        """Distances from it are Mahalanobis distances."""
        variances, axes = np.linalg.eigh(covariance)
        return cls(centre=centre.tolist(), whitening=(axes / np.sqrt(variances.clip(0) + 1e-9)).tolist())

    def distances(self, points: Floats) -> Floats:
        return np.asarray(np.linalg.norm((points - self.centre) @ self.whitening, axis=-1))
