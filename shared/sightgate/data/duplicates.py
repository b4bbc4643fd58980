"""Copies of one picture, in any format, size or compression."""

from dataclasses import dataclass

import numpy as np
from sklearn.neighbors import NearestNeighbors

from sightgate.arrays import Flags, Floats, Integers
from sightgate.runtime.package import Package, pack_arrays

SEEN_FILE = "seen.npz"


@dataclass(frozen=True)
class Seen:
    """The frames that a model was trained on, kept with it so that an evaluation can leave them out."""

    thumbnails: Floats
    defective: Flags
    tolerance: float

    @classmethod
    def of(cls, thumbnails: Floats, defective: Flags) -> Seen:
        # Parts on a line look alike, so a copy must be far closer than the usual nearest neighbour.
        distances, _ = _index(thumbnails).kneighbors(n_neighbors=1)
        distinct = distances[distances > 1e-3]
        return cls(thumbnails, defective, max(1e-3, min(0.5, float(np.median(distinct)) / 4 if len(distinct) else 0)))

    def pairs(self) -> list[tuple[int, int]]:
        """Rows that are copies of each other."""
        neighbours = _index(self.thumbnails).radius_neighbors(radius=self.tolerance, return_distance=False)
        return [(row, int(others.min())) for row, others in enumerate(neighbours) if len(others)]

    def contains(self, thumbnails: Floats, defective: Flags) -> Flags:
        """A small defect can leave a frame as close as a copy, so good and defective frames never match."""
        neighbours = _index(self.thumbnails).radius_neighbors(
            thumbnails.astype(float), self.tolerance, return_distance=False
        )
        return np.array(
            [(self.defective[rows] == kind).any() for rows, kind in zip(neighbours, defective, strict=True)]
        )

    def pack(self) -> bytes:
        return pack_arrays({name: np.asarray(value) for name, value in vars(self).items()})

    @classmethod
    def unpack(cls, package: Package) -> Seen:
        arrays = package.arrays(SEEN_FILE)
        return cls(arrays["thumbnails"], arrays["defective"], float(arrays["tolerance"]))


def nearest(known: Floats, thumbnails: Floats) -> tuple[Floats, Integers]:
    """Each thumbnail's distance from the closest known one, and that one's row."""
    distances, rows = _index(known).kneighbors(thumbnails.astype(float), n_neighbors=1)
    return distances[:, 0], rows[:, 0]


def _index(thumbnails: Floats) -> NearestNeighbors:
    return NearestNeighbors(algorithm="brute").fit(thumbnails.astype(float))
