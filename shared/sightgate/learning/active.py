"""What to label next."""

from enum import StrEnum

import numpy as np

from sightgate.arrays import Floats, Integers
from sightgate.learning.support import Support


class Choice(StrEnum):
    UNCERTAINTY = "uncertainty"
    COMMITTEE = "committee"
    DIVERSITY = "diversity"
    MIX = "mix"
    RANDOM = "random"


def rank(choice: Choice, support: Support, labelled: Floats, waiting: Floats, rng: np.random.Generator) -> Integers:
    """The order in which to label the waiting rows."""
    if choice == Choice.RANDOM:
        return rng.permutation(len(waiting))
    return np.argsort(-support.distances(waiting).min(axis=1))
