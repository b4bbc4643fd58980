"""Rates and scores with 95% intervals. Shots of one part are not independent, so intervals count parts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sightgate.arrays import Flags, Floats, Integers

_RESAMPLES = 1000
CALIBRATION_BINS = 10


@dataclass(frozen=True, kw_only=True)
class Estimate:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True, kw_only=True)
class Rate(Estimate):
    count: int
    of: int

    def __str__(self) -> str:
        return f"{self.count} of {self.of} = {self.value:.2%} ({self.low:.2%} to {self.high:.2%})"


def rate(happened: Sequence[bool], parts: int | None = None) -> Rate | None:
    """Clopper-Pearson, as if there were only `parts` independent cases."""
    if not happened:
        return None
    count, total = sum(happened), len(happened)
    trials = parts or total
    hits = count / total * trials
    low = stats.beta.ppf(0.025, hits, trials - hits + 1) if count else 0.0
    high = stats.beta.ppf(0.975, hits + 1, trials - hits) if count < total else 1.0
    return Rate(value=count / total, low=float(low), high=float(high), count=count, of=total)


def auroc(scores: Floats, defective: Flags, parts: Sequence[str]) -> Estimate | None:
    """With a seeded bootstrap over good parts and over defective parts."""
    if defective.all() or not defective.any():
        return None
    _, rank = np.unique(scores, return_inverse=True)
    sides = [np.unique(np.asarray(parts)[side], return_inverse=True)[1] for side in (~defective, defective)]

    def area(good_weights: Floats, defective_weights: Floats) -> float:
        good = np.bincount(rank[~defective], good_weights, rank.max() + 1)
        bad = np.bincount(rank[defective], defective_weights, rank.max() + 1)
        return float(bad @ (good.cumsum() - good / 2) / (good.sum() * bad.sum()))

    def resample(part: Integers) -> Floats:
        count = part.max() + 1
        return np.bincount(rng.integers(count, size=count), minlength=count)[part].astype(float)

    rng = np.random.default_rng(0)
    low, high = np.quantile([area(*map(resample, sides)) for _ in range(_RESAMPLES)], [0.025, 0.975])
    return Estimate(value=area(*(np.ones(len(side)) for side in sides)), low=float(low), high=float(high))


def reliability(confidence: Floats, correct: Flags) -> list[tuple[float, float, int]]:
    """(mean confidence, share correct, cases) for each occupied bin of equal width."""
    bins = np.minimum((confidence * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)
    inside = [bins == number for number in np.unique(bins)]
    return [(float(confidence[rows].mean()), float(correct[rows].mean()), int(rows.sum())) for rows in inside]


def calibration_floor(confidence: Floats) -> float:
    """The mean error that chance alone gives a perfectly calibrated model that states these confidences."""
    rng = np.random.default_rng(0)
    draws = (rng.random(len(confidence)) < confidence for _ in range(_RESAMPLES))
    return float(np.mean([calibration_error(reliability(confidence, correct)) for correct in draws]))


def calibration_error(bins: Sequence[tuple[float, float, int]]) -> float:
    return sum(abs(stated - found) * cases for stated, found, cases in bins) / sum(cases for *_, cases in bins)
