"""Monte Carlo dropout as stored masks, because exporters strip dropout layers and decisions must replay."""

import numpy as np

from sightgate.arrays import Floats

RATE = 0.2
SAMPLES = 20


def dropout_masks(units: int, rng: np.random.Generator) -> Floats:
    """(samples, units). Each unit is dropped equally often, so the samples average to the head without dropout."""
    kept = np.arange(SAMPLES) >= round(RATE * SAMPLES)
    return np.asarray(rng.permuted(np.tile(kept[:, None], units), axis=0) / kept.mean(), np.float32)
