"""The support model: it proposes labels, and decides nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Support:
    classes: list[str]
    centres: Floats

    def distances(self, described: Floats) -> Floats:
        rows = described.reshape(len(described), self.centres.shape[1])
        return np.stack([np.linalg.norm(rows - centre, axis=1) for centre in self.centres], axis=1)

    def propose(self, described: Floats) -> list[str]:
        return [self.classes[number] for number in self.distances(described).argmin(axis=1)]


def fit_support(described: Floats, labels: Sequence[str]) -> Support:
    classes = sorted(set(labels))
    centres = [described[np.array(labels) == name].mean(axis=0).ravel() for name in classes]
    return Support(classes=classes, centres=np.stack(centres))
