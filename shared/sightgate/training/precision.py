"""Reduced precision, kept only where the held-out verdicts hold."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from sightgate.arrays import Floats
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.rules.verdict import GOOD, Outcome, Verdict
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import Heads, Reading
from sightgate.runtime.preprocess import PATCH, Size
from sightgate.runtime.tiles import TILE, is_tiled
from sightgate.training.assessment import Assessment, Readings
from sightgate.training.crossfit import ViewFit
from sightgate.training.quantise import is_faster, quantise

MAX_EXTRA_HOLDS = 0.005
MAX_AUROC_LOSS = 0.001
_RANGE_FRAMES = 16


def reduce_precision(
    backbones: Sequence[Backbone],
    fits: Mapping[str, ViewFit],
    readings: Readings,
    assess: Callable[[Readings], Assessment],
    *,
    only_if_faster: bool,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Sequence[Backbone], Mapping[str, ViewFit], Assessment]:
    """The backbones and heads to serve, and the calibration and limits that were set on those very ones."""
    full = assess(readings)

    def keep_full(why: str) -> tuple[Sequence[Backbone], Mapping[str, ViewFit], Assessment]:
        progress.note(f"Precision: fp32. {why}")
        return backbones, fits, full

    if len({o.part for o in full.observations if o.label != GOOD}) < Aim().parts_needed:
        return keep_full("There are too few defective parts to show that verdicts hold in int8.")
    frames = [(fit, number) for fit in fits.values() for number in range(len(fit.folds))]
    probes = [frames[i][0].data.prepared(frames[i][1]) for i in rng.permutation(len(frames))[:_RANGE_FRAMES].tolist()]
    # The quantiser keeps every layer's output.
    probes = [frame[: TILE * PATCH, : TILE * PATCH] if is_tiled(Size.of(frame)) else frame for frame in probes]
    reduced = [quantise(backbone, probes) for backbone in progress.track(backbones, "Quantising", len(backbones))]
    if only_if_faster:
        reduced = [r if r and is_faster(r, b, probes) else None for r, b in zip(reduced, backbones, strict=True)]
    if not any(reduced):
        return keep_full("In int8, these backbones are too inexact or no faster.")
    recentred = {view: _recentre_layout(fit, reduced) for view, fit in fits.items()}

    def reread(view: str) -> list[list[Reading]]:
        fit = recentred[view]

        def read(number: int) -> list[Reading]:
            pixels = fit.data.prepared(number)
            members = zip(reduced, fit.heads[fit.folds[number]], readings[view][number], strict=True)
            return [heads(run(pixels))[0] if run else before for run, heads, before in members]

        return list(progress.track(stream_map(read, range(len(fit.folds))), "Checking int8", len(fit.folds)))

    rough = assess({view: reread(view) for view in fits})
    if not verdicts_hold(full, rough):
        return keep_full("In int8, the held-out verdicts did not hold.")
    progress.note("Precision: int8 for the members that bear it. The held-out verdicts hold.")
    return [run or backbone for run, backbone in zip(reduced, backbones, strict=True)], recentred, rough


def _recentre_layout(fit: ViewFit, reduced: Sequence[Backbone | None]) -> ViewFit:
    """Rounding moves every frame's mean alike, and as far as a missing feature would."""
    data = fit.data
    numbers = range(0, len(data.frames), math.ceil(len(data.frames) / _RANGE_FRAMES))
    shifts = [
        np.mean([run(data.prepared(n)).mean(axis=0) - means[data.real[n]] for n in numbers], axis=0) if run else 0
        for run, means in zip(reduced, data.means, strict=True)
    ]

    def moved(heads: Heads, shift: Floats | int) -> Heads:
        return replace(heads, layout=heads.layout and replace(heads.layout, origin=heads.layout.origin + shift))

    return replace(
        fit, heads={fold: list(map(moved, members, shifts, strict=True)) for fold, members in fit.heads.items()}
    )


def verdicts_hold(full: Assessment, rough: Assessment) -> bool:
    """No frame is newly decided wrongly, hardly more are held, and the ranking is as good."""
    knows_good = any(observation.label == GOOD for observation in full.observations)

    def is_wrong(verdict: Verdict, label: str) -> bool:
        right = (verdict.label == GOOD) == (label == GOOD) if knows_good else verdict.label == label
        return verdict.outcome is not Outcome.REVIEW and not right

    frames = list(zip(full.verdicts(), rough.verdicts(), (o.label for o in full.observations), strict=True))
    extra_holds = sum((new.outcome is Outcome.REVIEW) - (old.outcome is Outcome.REVIEW) for old, new, _ in frames)
    return (
        not any(is_wrong(new, label) and not is_wrong(old, label) for old, new, label in frames)
        and extra_holds <= math.ceil(MAX_EXTRA_HOLDS * len(frames))
        and (full.auroc() or 0) - (rough.auroc() or 0) <= MAX_AUROC_LOSS
    )
