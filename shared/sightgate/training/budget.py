"""A time budget for a frame: what each preset would take on this machine, known before any training."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.errors import SightgateError
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame
from sightgate.progress import Progress
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import Heads, NoveltyHead, PatchHead
from sightgate.runtime.model import Model
from sightgate.runtime.preprocess import PATCH, measure
from sightgate.training.dropout import SAMPLES
from sightgate.training.intake import TrainingSet
from sightgate.training.member import Member
from sightgate.training.patch_head import UNITS
from sightgate.training.plan import FOLDS
from sightgate.training.presets import Capacity, Preset
from sightgate.training.shown import Sight, read_frame

_TIMED_SECONDS = 0.5
# For fusion and the verdict, which cannot be timed before there is a model, and for the timing's own noise.
_ALLOWANCE = 1.1


def check_budget(budget_ms: float | None) -> None:
    if budget_ms is not None and not 0 < budget_ms < math.inf:
        raise SightgateError(f"The budget is {budget_ms:g} ms, but must be a positive number.")


def choose_preset(costs: Iterable[tuple[Preset, float]], budget_ms: float, progress: Progress) -> Preset:
    """The last that fits. `costs` are milliseconds, the cheapest first, and are read no further than is needed."""
    chosen, timed = None, []
    for preset, cost in costs:
        timed.append(f"{preset} about {cost:.1f} ms")
        if cost > budget_ms:
            break
        chosen = preset
    if chosen is None:
        raise SightgateError(
            f"A budget of {budget_ms:g} ms a frame cannot be met on one core of this machine: {timed[0]}. "
            "Raise it, inspect smaller regions, or lower --input-size, which hides small defects."
        )
    progress.note(f"Chose the preset {chosen} for {budget_ms:g} ms a frame. On one core here: {', '.join(timed)}.")
    return chosen


def typical_frames(taken: TrainingSet) -> dict[str, Pixels]:
    """By view: the frame of median area, decoded."""
    frames = {}
    for view in sorted({frame.sample.view for frame in taken.frames}):
        own = sorted((f for f in taken.frames if f.sample.view == view), key=lambda f: f.width * f.height)
        frames[view] = read_frame(own[len(own) // 2], taken.bit_depth)
    return frames


def expected_ms(
    members: Sequence[Member], capacity: Capacity, frames: Mapping[str, Pixels], sights: Mapping[str, Sight]
) -> float:
    """Of the slowest view, with untrained heads, which cost what trained ones do."""
    backbones, blank = [Backbone(member.graph) for member in members], np.zeros((4 * PATCH, 4 * PATCH, 3), np.uint8)
    heads = [_untrained_heads(run(blank).shape[1], capacity) for run in backbones]

    def inspect(view: str) -> None:
        framed = sights[view].framing(frames[view], sights[view].size)
        measure(framed.pixels, framed.original)
        for run, own in zip(backbones, heads, strict=True):
            own(run(framed.pixels))

    return _ALLOWANCE * max(_milliseconds(partial(inspect, view)) for view in frames)


def report_time(model: Model, frames: Mapping[str, Pixels], budget_ms: float, progress: Progress) -> None:
    """Of the trained model, on its slowest view."""
    cost = max(_milliseconds(partial(inspect_pixels, model, frame, view)) for view, frame in frames.items())
    verdict = "within" if cost <= budget_ms else "OVER"
    progress.note(f"The model takes {cost:.1f} ms a frame on one core here, {verdict} the budget of {budget_ms:g} ms.")


def _untrained_heads(features: int, capacity: Capacity) -> Heads:
    rng, dimensions = np.random.default_rng(0), min(features, capacity.dimensions)

    def any_(*shape: int) -> Floats:
        return rng.random(shape, np.float32)

    classes = PatchHead(
        centring=any_(FOLDS, 1, 1),
        hidden_weights=any_(FOLDS, features, UNITS),
        hidden_bias=any_(FOLDS, 1, UNITS),
        weights=any_(FOLDS, UNITS, 2),
        bias=any_(FOLDS, 1, 2),
        masks=any_(FOLDS, SAMPLES, UNITS),
    )
    novelty = NoveltyHead(
        origin=any_(features),
        whitening=any_(features, dimensions),
        coreset=any_(dimensions, capacity.patches),
        half_norms=any_(capacity.patches),
    )
    return Heads(classes, novelty, None)


def _milliseconds(work: Callable[[], object]) -> float:
    """The mean CPU time of this thread, so that waiting for a busy machine does not count."""
    with one_thread_per_frame():
        work()
        started, runs, spent = time.thread_time(), 0, 0.0
        while spent < _TIMED_SECONDS:
            work()
            runs, spent = runs + 1, time.thread_time() - started
    return 1000 * spent / runs
