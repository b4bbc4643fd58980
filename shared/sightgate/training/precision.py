"""Reduced precision, kept only where the held-out verdicts hold."""

from collections.abc import Mapping, Sequence

import numpy as np

from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.rules.verdict import GOOD, Outcome, Verdict
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import Reading
from sightgate.training.assessment import Assessment, Readings
from sightgate.training.crossfit import ViewFit
from sightgate.training.quantise import quantise

MAX_CHANGED = 0.005
_RANGE_FRAMES = 24


def reduce_precision(
    backbones: Sequence[Backbone],
    fits: Mapping[str, ViewFit],
    readings: Readings,
    full: Assessment,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[list[Backbone], Readings] | None:
    """Backbones of which some are int8, with their held-out readings. None keeps full precision."""
    frames = [(view, number) for view, fit in fits.items() for number in range(len(fit.folds))]
    samples = [frame.sample for fit in fits.values() for frame in fit.data.frames]
    if len({sample.part for sample in samples if sample.defective}) < Aim().parts_needed:
        progress.note("Precision: fp32. There are too few defective parts to show that verdicts hold in int8.")
        return None
    order = [frames[index] for index in rng.permutation(len(frames))]
    ranges = [fits[view].data.prepared(number) for view, number in order[:_RANGE_FRAMES]]
    reduced = [quantise(backbone, ranges) for backbone in backbones]
    if not any(reduced):
        progress.note("Precision: fp32. These backbones' features do not survive int8.")
        return None

    def reread(frame: tuple[str, int]) -> list[Reading]:
        view, number = frame
        pixels, heads = fits[view].data.prepared(number), fits[view].heads[fits[view].folds[number]]
        members = zip(reduced, heads, readings[view][number], strict=True)
        return [member(run(pixels))[0] if run else before for run, member, before in members]

    again = {view: list(by_frame) for view, by_frame in readings.items()}
    changed = 0
    for (view, number), now in zip(
        order, progress.track(stream_map(reread, order), "Checking int8", len(order)), strict=True
    ):
        before, after = full.judge(view, readings[view][number]), full.judge(view, now)
        label = fits[view].data.frames[number].sample.label
        changed += before.outcome is not after.outcome
        if changed > MAX_CHANGED * len(order) or (_is_wrong(after, label) and not _is_wrong(before, label)):
            progress.note("Precision: fp32. In int8, the held-out verdicts did not hold.")
            return None
        again[view][number] = now
    progress.note(
        f"Precision: int8 where it fits. It changed {changed} of {len(order)} held-out verdicts, none wrongly."
    )
    return [run or backbone for run, backbone in zip(reduced, backbones, strict=True)], again


def _is_wrong(verdict: Verdict, label: str) -> bool:
    if verdict.outcome is Outcome.REVIEW:
        return False
    return (verdict.outcome is Outcome.PASS) != (label == GOOD)
