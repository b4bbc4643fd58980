"""Order statistics: where a threshold may lie, and what can then be said about escapes."""

import math

import numpy as np
from scipy import stats

from sightgate.arrays import Floats
from sightgate.rules.aim import CONFIDENCE


def upper_bound(escapes: int, parts: int, confidence: float = CONFIDENCE) -> float:
    """Clopper-Pearson. It also bounds the share of scores below the lowest but `escapes` of `parts`."""
    return 1.0 if escapes >= parts else float(stats.beta.ppf(confidence, escapes + 1, parts - escapes))


def upper_bound_at_any_threshold(escapes: int, parts: int) -> float:
    """Holds for every count at once, so the threshold may be chosen after seeing the scores."""
    # These shares of the 5% sum to one over all counts.
    return upper_bound(escapes, parts, 1 - (1 - CONFIDENCE) / ((escapes + 1) * (escapes + 2)))


def escapes_allowed(parts: int, max_escape_rate: float) -> int:
    """The most escapes at which the bound meets the aim; 0 if it cannot. It depends on no score."""
    return int(np.sum(stats.binom.cdf(np.arange(1, parts), parts, max_escape_rate) <= 1 - CONFIDENCE))


def upper_limit(values: Floats, rate: float) -> float:
    """A limit that a new value exceeds with chance `rate`. Past what the sample can show, assume it is normal."""
    count = len(values)
    rank = math.ceil((count + 1) * (1 - rate) - 1e-9)
    if rank <= count:
        return float(np.sort(values)[rank - 1])
    reach = stats.t.ppf(1 - rate, count - 1) * values.std(ddof=1) * math.sqrt(1 + 1 / count)
    return float(max(values.max(), values.mean() + reach))


def upper_fence(values: Floats) -> float:
    lower, upper = np.quantile(values, [0.25, 0.75])
    return float(upper + 1.5 * (upper - lower))
