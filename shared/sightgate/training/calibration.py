"""From cross-fitted readings to probabilities that mean what they say."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

from sightgate.arrays import Flags, Floats, Integers
from sightgate.runtime.fusion import Fusion, MemberCalibration, any_defect
from sightgate.runtime.heads import Reading
from sightgate.training.bounds import upper_limit

# Log-likelihood that the data must gain before one of a member's heads outweighs the other entirely.
_EVEN_MIX_PRIOR = 2.0
_GOOD_ONLY_SLOPE = 2.0
_GOOD_ONLY_FALSE_ALARMS = 0.01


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
        head, novel = any_defect(logits[:, number]), novelty[:, number]
        head_weight, novelty_weight, bias = _weigh_heads(head, novel, defective) if knows_good else (0.0, 0.0, 0.0)
        members.append(
            MemberCalibration(
                name=name,
                head_weight=head_weight,
                novelty_weight=novelty_weight,
                bias=bias,
                class_scale=_temperature(logits[defective, number, : len(classes)], labels[defective]),
                novelty_centre=float(novel[known].mean()),
                novelty_scale=_deviation(novel[known]),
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


def _weigh_heads(head: Floats, novelty: Floats, defective: Flags) -> tuple[float, float, float]:
    """The weights of the class head and the novelty head, and the bias."""
    units = np.array([_deviation(head[~defective]), _deviation(novelty[~defective])])
    both = np.c_[head, novelty]
    if not defective.any():
        # Nothing to calibrate on: even odds lie where good frames end.
        weights = _GOOD_ONLY_SLOPE * 0.5 / units
        return float(weights[0]), float(weights[1]), -upper_limit(both @ weights, _GOOD_ONLY_FALSE_ALARMS)
    fits = []
    for share in np.linspace(0, 1, 11):
        weights = np.array([share, 1 - share]) / units
        slope, bias, loss = _platt(both @ weights, defective)
        fits.append((loss + _EVEN_MIX_PRIOR * (2 * share - 1) ** 2, *(slope * weights), bias))
    _, head_weight, novelty_weight, bias = min(fits)
    return float(head_weight), float(novelty_weight), bias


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
