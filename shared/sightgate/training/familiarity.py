"""What a whole frame usually looks like to the backbones. A defect changes a few patches; a fault changes them all."""

from collections.abc import Sequence

import numpy as np
from sklearn.covariance import ledoit_wolf

from sightgate.arrays import Floats
from sightgate.parallel import stream_map
from sightgate.rules.cluster import Cluster
from sightgate.runtime.backbone import Backbone
from sightgate.training.crossfit import ViewFit
from sightgate.training.features import Origin
from sightgate.training.plan import HELD_OUT

MARGIN = 1.2


def fit_familiar(fit: ViewFit, reduced: Sequence[Backbone | None]) -> Cluster:
    """Scaled so that its edge is at a distance of 1. `reduced` holds the backbones that are served in int8."""
    data = fit.data
    frames = np.array([example.frame for example in data.examples])
    origins = np.array([example.origin for example in data.examples])
    members = zip(fit.heads[HELD_OUT], data.means, reduced, strict=True)
    points = np.hstack(
        [heads.novelty.place(means + _rounding(fit, means, run)[frames]) for heads, means, run in members]
    )
    # With no real defects to go by, drawn ones show how far a defect moves a frame.
    drawn = (origins == Origin.DRAWN) & data.good_only
    used = drawn | (origins == Origin.REAL) | (origins == Origin.DEGRADED)
    folds, distances = fit.folds[frames], np.zeros(len(points))
    for fold in np.unique(folds):
        distances[folds == fold] = _cluster(points[used & (folds != fold)]).distances(points[folds == fold])
    edges = [_edge(distances[rows]) for rows in (origins == Origin.REAL, drawn) if rows.any()]
    if (degraded := origins == Origin.DEGRADED).any():
        edges.append(float(np.quantile(distances[degraded], 0.95)))
    return _cluster(points[used], max(edges))


def _edge(distances: Floats) -> float:
    return float(max(distances.max(), (MARGIN + 3 / len(distances)) * np.quantile(distances, 0.98)))


def _cluster(points: Floats, edge: float = 1.0) -> Cluster:
    covariance = ledoit_wolf(points)[0]
    # Two or three frames span too few directions for the estimate to fill in the rest.
    covariance += np.trace(covariance) / len(covariance) / len(points) ** 2 * np.eye(len(covariance))
    return Cluster.of(points.mean(axis=0), edge**2 * covariance)


def _rounding(fit: ViewFit, means: Floats, reduced: Backbone | None) -> Floats:
    """By frame: what quantisation adds to its mean features."""
    real = means[fit.data.real]
    if reduced is None:
        return np.zeros_like(real)
    served = stream_map(lambda number: reduced(fit.data.prepared(number)).mean(axis=0), range(len(real)))
    return np.asarray(np.stack(list(served)) - real)
