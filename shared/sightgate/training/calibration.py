"""From cross-fitted readings to probabilities that mean what they say."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from sightgate.arrays import Flags, Floats, Integers
from sightgate.rules.cluster import Cluster
from sightgate.runtime.fusion import Fusion, MemberCalibration, any_defect, distance_from_class
from sightgate.runtime.heads import Reading
from sightgate.training.bounds import upper_limit

# Log-likelihood that the data must gain before one of a member's heads outweighs the other entirely.
_EVEN_MIX_PRIOR = 2.0
# And for each unit that it takes from the logit for drawn defects.
_DRAWN_PRIOR = 0.2
_DRAWN_OFFSETS = (0.0, -2.0, -4.0, -8.0)
_GOOD_ONLY_HEAD_SHARE = 0.65
_GOOD_ONLY_SLOPE = 2.0
_GOOD_ONLY_FALSE_ALARMS = 0.01
# With this many frames, a class's own spread counts as much as that of all classes.
_OWN_SPREAD_FRAMES = 100


class _Weights(NamedTuple):
    head_weight: float
    novelty_weight: float
    bias: float
    drawn_offset: float


def calibrate(
    names: Sequence[str], readings: Sequence[Sequence[Reading]], labels: Integers, classes: Sequence[str]
) -> Fusion:
    """`readings` is by frame, then member. A label is an index into `classes`, or -1 for good."""
    logits = np.array([[reading.logits.mean(axis=0) for reading in frame] for frame in readings], float)
    novelty = np.array([[reading.novelty for reading in frame] for frame in readings])
    defective = labels >= 0
    knows_good = not defective.all()
    known = ~defective if knows_good else defective
    members = []
    for number, name in enumerate(names):
        own, novel = logits[:, number], novelty[:, number]
        weights = _weigh_heads(own, novel, defective) if knows_good else _Weights(0.0, 0.0, 0.0, 0.0)
        clusters = () if knows_good else _clusters(own, labels)
        distances = np.array([distance_from_class(frame, clusters) for frame in own] if clusters else [])
        members.append(
            MemberCalibration(
                name=name,
                **weights._asdict(),
                class_scale=_temperature(own[defective, : len(classes)], labels[defective]),
                usual_novelty=(float(novel[known].mean()), _deviation(novel[known])),
                usual_drawn=(float(own[known, -1].mean()), _deviation(own[known, -1])) if knows_good else None,
                clusters=clusters,
                usual_distance=(float(distances.mean()), _deviation(distances)) if clusters else None,
            )
        )
    scale, bias = 1.0, 0.0
    if not knows_good:
        scale = _temperature(np.mean([m.class_scale * logits[:, n] for n, m in enumerate(members)], axis=0), labels)
    elif defective.any():
        odds = np.mean([m.log_odds(logits[:, n], novelty[:, n]) for n, m in enumerate(members)], axis=0)
        scale, bias, _ = _platt(odds, defective)
    return Fusion(
        knows_good=knows_good,
        classes=tuple(classes) or ("anomaly",),
        members=tuple(members),
        scale=scale,
        bias=bias,
        calibrated=bool(defective.any()),
    )


def _deviation(values: Floats) -> float:
    return float(values.std() + 1e-6)


def _clusters(logits: Floats, labels: Integers) -> tuple[Cluster, ...]:
    """From the rightly named frames of each class, or all of its frames if none is."""
    centred, classes = logits - logits.mean(axis=1, keepdims=True), logits.shape[1]
    right = logits.argmax(axis=1) == labels
    groups = [centred[(labels == label) & (right | ~right[labels == label].any())] for label in range(classes)]
    scatters = [(group - group.mean(axis=0)).T @ (group - group.mean(axis=0)) for group in groups]
    frames = sum(map(len, groups))
    pooled = np.sum(scatters, axis=0) / frames
    # Few frames understate the narrowest directions.
    pooled += np.trace(pooled) / frames * np.eye(classes)
    return tuple(
        Cluster.of(group.mean(axis=0), (scatter + _OWN_SPREAD_FRAMES * pooled) / (len(group) + _OWN_SPREAD_FRAMES))
        for group, scatter in zip(groups, scatters, strict=True)
    )


def _weigh_heads(logits: Floats, novelty: Floats, defective: Flags) -> _Weights:
    """The best of a few mixes of the class head and the novelty head, each in deviations of good frames."""

    def mix(share: float, drawn_offset: float) -> tuple[Floats, Floats]:
        both = np.c_[any_defect(logits, drawn_offset), novelty]
        weights = np.array([share, 1 - share]) / (both[~defective].std(axis=0) + 1e-6)
        return weights, both @ weights

    if not defective.any():
        # Nothing to calibrate on: even odds lie where good frames end.
        weights, scores = (_GOOD_ONLY_SLOPE * array for array in mix(_GOOD_ONLY_HEAD_SHARE, 0.0))
        return _Weights(float(weights[0]), float(weights[1]), -upper_limit(scores, _GOOD_ONLY_FALSE_ALARMS), 0.0)
    fits = []
    for share, drawn_offset in itertools.product(np.linspace(0, 1, 11), _DRAWN_OFFSETS):
        weights, scores = mix(share, drawn_offset)
        slope, bias, loss = _platt(scores, defective)
        loss += _EVEN_MIX_PRIOR * (2 * share - 1) ** 2 - _DRAWN_PRIOR * drawn_offset
        fits.append((loss, _Weights(float(slope * weights[0]), float(slope * weights[1]), bias, drawn_offset)))
    return min(fits)[1]


def _platt(scores: Floats, defective: Flags) -> tuple[float, float, float]:
    """Slope, bias and loss of a rising logistic curve. Platt's soft targets keep it finite on separable data."""
    targets = np.where(defective, 1 - 1 / (defective.sum() + 2), 1 / ((~defective).sum() + 2))
    middle, unit = float(scores.mean()), _deviation(scores)
    design = np.c_[(scores - middle) / unit, np.ones(len(scores))]

    def loss(line: Floats) -> tuple[float, Floats]:
        odds = design @ line
        return float((np.logaddexp(0, odds) - targets * odds).sum()), design.T @ (special.expit(odds) - targets)

    best = optimize.minimize(loss, [1.0, 0.0], jac=True, bounds=[(0.01, None), (None, None)])
    slope = float(best.x[0]) / unit
    return slope, float(best.x[1]) - slope * middle, float(best.fun)


def _temperature(logits: Floats, labels: Integers) -> float:
    """The factor on (frames, classes) logits that best predicts the labels, again with soft targets."""
    if len(np.unique(labels)) < 2:
        return 1.0
    doubt = 1 / (len(labels) + 2)
    targets = np.eye(logits.shape[1])[labels] * (1 - doubt) + doubt / logits.shape[1]

    def loss(log_scale: float) -> float:
        return float(-(targets * special.log_softmax(np.exp(log_scale) * logits, axis=1)).sum())

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-10, 3), method="bounded").x))
