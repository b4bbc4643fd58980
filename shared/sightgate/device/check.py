"""`sightgate gpu-check`: another engine's outcomes beside the CPU's, and its speed beside eager torch."""

import itertools
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import timm
import torch
from timm.models.vision_transformer import VisionTransformer

from sightgate.adapters.inference import Inference
from sightgate.arrays import Pixels
from sightgate.device.batches import batch_length
from sightgate.inspection import Result
from sightgate.parallel import stream_map
from sightgate.runtime.card import ModelCard
from sightgate.runtime.model import Model, Scored
from sightgate.runtime.package import Package
from sightgate.runtime.tiles import cut
from sightgate.training.sources import split_depth


class Served(Model):
    """A model that a server scores."""

    def __init__(self, package: Package, inference: Inference, engine: str) -> None:
        super().__init__(package)
        self._inference, self.engine = inference, engine

    def score(self, prepared: Pixels, view: str) -> Scored:
        return self._inference.score(self.id, view, prepared)


@dataclass(frozen=True)
class Comparison:
    # As (expected, found). A frame that only one engine scored is among them.
    differing: list[tuple[Result, Result]]
    largest_score_gap: float


def compare(expected: Sequence[Result], found: Sequence[Result]) -> Comparison:
    pairs = list(zip(expected, found, strict=True))
    gaps = [abs(a.evidence.defect_score - b.evidence.defect_score) for a, b in pairs if a.evidence and b.evidence]
    return Comparison([(a, b) for a, b in pairs if _decided(a) != _decided(b)], max(gaps, default=math.nan))


def _decided(result: Result) -> object:
    """With the frame's own outcome, since a risk level that holds every part would hide a difference."""
    return result.outcome, result.frame_verdict.outcome, result.evidence is None


def model_rate(model: Model, frame: Pixels, view: str, seconds: float) -> float:
    """Prepared frames a second, to evidence and heat maps, from as many threads as `inspect` uses."""
    return _rate(stream_map(lambda pixels: model.score(pixels, view), itertools.repeat(frame)), seconds)


def eager_rates(card: ModelCard, frame: Pixels, device: str, seconds: float) -> dict[int, float]:
    """Prepared frames a second through the whole backbones, with no heads: for batches of one tile, and of ours."""
    networks, tiles = [_untrained(member.backbone).eval().to(device) for member in card.members], cut(frame)

    def batches(length: int) -> Iterator[object]:
        while True:
            images = torch.from_numpy(np.stack(tiles[:1] * length)).to(device).permute(0, 3, 1, 2) / 255
            yield torch.cat([network(images) for network in networks], dim=1).cpu()

    with torch.inference_mode():
        lengths = sorted({1, batch_length(tiles[0].shape)})
        return {length: _rate(batches(length), seconds) * length / len(tiles) for length in lengths}


def _untrained(backbone: str) -> torch.nn.Module:
    """Weights do not change the time, and the machine may have no network."""
    name, _ = split_depth(backbone)
    network = timm.create_model(name)
    if isinstance(network, VisionTransformer):
        return timm.create_model(name, dynamic_img_size=True, dynamic_img_pad=True)
    return network


def _rate(steps: Iterator[object], seconds: float) -> float:
    """Steps a second, after a warm-up."""

    def timed(span: float) -> float:
        start, count = time.perf_counter(), 0
        while not count or time.perf_counter() < start + span:
            next(steps)
            count += 1
        return count / (time.perf_counter() - start)

    timed(seconds / 4)
    return timed(seconds)
