"""Methods that only cover regions of the frame and ask the served model. The maps are unscaled."""

import math

import numpy as np
import torch
from captum import attr
from torch import Tensor

from sightgate.arrays import Floats
from sightgate.attribution.subject import Subject

REGIONS = 64
SAMPLES = 320


def lime(subject: Subject) -> Floats:
    return _sample(attr.Lime, subject)


def shap(subject: Subject) -> Floats:
    return _sample(attr.KernelShap, subject)


def _sample(method: type[attr.Lime], subject: Subject) -> Floats:
    height, width = subject.pixels.shape[:2]
    side = math.sqrt(height * width / REGIONS)
    everything = torch.ones(1, max(1, round(height / side)), max(1, round(width / side)))

    def score(kept: Tensor) -> Tensor:
        return torch.tensor([subject.score(subject.evidence(subject.showing(kept[0].numpy())))])

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return np.asarray(method(score).attribute(everything, n_samples=SAMPLES)[0])
