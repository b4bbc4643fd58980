"""How often the stated escape bound is below the true escape rate, where that rate is known."""

import numpy as np

from sightgate.training.thresholds import Observation, set_limits
from tests.helpers import evidence


def _defective(rng, parts, shots, views):
    """(parts, views, shots) scores. Shots of a part are alike, and only its first view shows the defect."""
    scores = rng.normal(0, 1.5, (parts, 1, 1)) + rng.normal(0, 0.7, (parts, views, shots))
    scores[:, 1:] -= 6
    return scores


def coverage(aim, *, trials, parts, shots=1, views=1, seed=0):
    """The share of trials in which the bound held, and the mean of bound and truth."""
    rng = np.random.default_rng(seed)
    population = _defective(rng, 100_000, shots, views).min(axis=2)
    bounds, truths = [], []
    for _ in range(trials):
        sample = {"pit": _defective(rng, parts, shots, views), "good": rng.normal(-4, 2.5, (40, views, 1))}
        seen = [
            Observation(part=f"{label}{part}", view=str(view), label=label, evidence=evidence(score))
            for label, scores in sample.items()
            for (part, view, _), score in np.ndenumerate(scores)
        ]
        limits, bound = set_limits(seen, aim, approximate=False)
        bounds.append(bound.upper)
        truths.append((population < [limits[str(view)].pass_below for view in range(views)]).all(axis=1).mean())
    return float(np.mean(np.array(truths) <= bounds)), float(np.mean(bounds)), float(np.mean(truths))
