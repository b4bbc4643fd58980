"""What a model has already learnt from each part, so that its successor is measured only on what it has not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Flags, Floats, Integers
from sightgate.data.duplicates import Seen, nearest
from sightgate.runtime.package import Package, pack_arrays
from sightgate.training.survey import Frame

LINEAGE_FILE = "lineage.npz"


@dataclass(frozen=True)
class Lineage:
    """By frame. Frames are recognised by their pictures, since their names change on the way into a data set."""

    thumbnails: Floats
    # The fold whose heads never saw it.
    folds: Integers
    # The backbones have learnt from it.
    is_tuned: Flags

    @classmethod
    def of(cls, frames: Sequence[Frame], fold_of: Mapping[str, int], tuned: Collection[str]) -> Lineage:
        parts = [frame.sample.part for frame in frames]
        thumbnails = np.stack([frame.thumbnail for frame in frames])
        return cls(thumbnails, np.array([fold_of[part] for part in parts]), np.array([part in tuned for part in parts]))

    def recognise(self, frames: Sequence[Frame], seen: Seen) -> dict[str, list[int]]:
        """The rows of each known part, the closest first."""
        distances, rows = nearest(self.thumbnails, np.stack([frame.thumbnail for frame in frames]))
        found: dict[str, list[int]] = {}
        for number in np.argsort(distances)[: (distances <= seen.tolerance).sum()]:
            found.setdefault(frames[number].sample.part, []).append(int(rows[number]))
        return found

    def without(self, recognised: Mapping[str, Sequence[int]]) -> Lineage:
        known = np.array([row for rows in recognised.values() for row in rows], int)
        return Lineage(**{name: np.delete(own, known, axis=0) for name, own in vars(self).items()})

    def joined(self, other: Lineage) -> Lineage:
        return Lineage(**{name: np.concatenate([own, vars(other)[name]]) for name, own in vars(self).items()})

    def pack(self) -> dict[str, bytes]:
        return {LINEAGE_FILE: pack_arrays(vars(self))}

    @classmethod
    def unpack(cls, package: Package) -> Lineage:
        return cls(**package.arrays(LINEAGE_FILE))
