"""What to label next."""

from enum import StrEnum

import numpy as np
from scipy.special import entr
from sklearn.metrics import pairwise_distances_argmin_min

from sightgate.arrays import Floats, Integers
from sightgate.learning.space import squared_lengths
from sightgate.learning.support import Support

# So many are chosen each in view of those before. By then the support model has been refreshed.
_SPREAD_OUT = 200


class Choice(StrEnum):
    UNCERTAINTY = "uncertainty"
    COMMITTEE = "committee"
    DIVERSITY = "diversity"
    MIX = "mix"
    RANDOM = "random"


def rank(choice: Choice, support: Support, labelled: Floats, waiting: Floats, rng: np.random.Generator) -> Integers:
    """The order in which to label the waiting rows. `rng` breaks ties."""
    shuffled = rng.permutation(len(waiting))
    if choice == Choice.RANDOM or not len(waiting):
        return shuffled
    # A model of one class is sure of everything, so all it can do is look for something else.
    if choice == Choice.DIVERSITY or len(support.classes) == 1:
        worth: Floats = np.ones(len(waiting))
    elif choice == Choice.COMMITTEE:
        return shuffled[np.argsort(-_disagreement(support.votes(waiting, rng))[shuffled], kind="stable")]
    else:
        worth = _doubt(support.chances(waiting))[shuffled]
        if choice == Choice.UNCERTAINTY:
            return shuffled[np.argsort(-worth, kind="stable")]
    return shuffled[_spread(support.space.locate(labelled), support.space.locate(waiting)[shuffled], worth)]


def _doubt(chances: Floats) -> Floats:
    """The chance that the proposal is wrong."""
    return np.asarray(np.sort(chances, axis=1)[:, :-1].sum(axis=1))


def _disagreement(votes: Floats) -> Floats:
    """The committee's entropy, less what its members have on their own."""
    return np.asarray(entr(votes.mean(axis=0)).sum(axis=1) - entr(votes).sum(axis=2).mean(axis=0))


def _spread(labelled: Floats, waiting: Floats, worth: Floats) -> Integers:
    """Again and again the row with the most worth times squared distance to any that is labelled or chosen."""
    gaps = pairwise_distances_argmin_min(waiting, labelled)[1] ** 2
    lengths, chosen = squared_lengths(waiting), []
    is_left = np.ones(len(waiting), bool)
    for _ in range(min(_SPREAD_OUT, len(waiting))):
        chosen.append(row := np.where(is_left, worth * gaps, -np.inf).argmax())
        is_left[row] = False
        gaps = np.minimum(gaps, lengths + lengths[row] - 2 * (waiting @ waiting[row]))
    rest = np.argsort(-worth * gaps, kind="stable")
    return np.concatenate([chosen, rest[is_left[rest]]])
