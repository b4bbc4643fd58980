"""Choices that follow from the data: the network's input size, and which parts are held out from which heads."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from sightgate.data.sample import Sample
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.rules.verdict import GOOD
from sightgate.runtime.preprocess import PATCH, Size
from sightgate.training.survey import Frame

FOLDS = 5
# The fold of parts that no head is fitted on.
HELD_OUT = -1
MIN_HELD_OUT_GOOD_PARTS = 50

# Sides of a square with the input's area.
SMALLEST_SIDE, USUAL_SIDE, LARGEST_SIDE = 128, 256, 640
USUAL_SHRINK = 3
SMALLEST_DEFECT = 4


def choose_sizes(frames: Sequence[Frame], side: int | None, progress: Progress) -> dict[str, Size]:
    """By view."""
    views = sorted({frame.sample.view for frame in frames})
    return {view: choose_size([f for f in frames if f.sample.view == view], side, progress) for view in views}


def choose_size(frames: Sequence[Frame], side: int | None, progress: Progress) -> Size:
    """Keep the frames' aspect, and shrink them less where they are large or their marked defects are small."""
    width, height = np.median([(frame.width, frame.height) for frame in frames], axis=0)
    native = math.sqrt(width * height)
    wanted = float(side or 0)
    if side is None:
        wanted = max(USUAL_SIDE, native / USUAL_SHRINK)
        if shares := [math.sqrt(f.marked_pixels / (f.width * f.height)) for f in frames if f.marked_pixels]:
            wanted = max(wanted, SMALLEST_DEFECT / float(np.quantile(shares, 0.1)))
        wanted = max(SMALLEST_SIDE, min(wanted, native, LARGEST_SIDE))
    columns, rows = (max(3, math.floor(length * wanted / native / PATCH + 0.5)) for length in (width, height))
    if (shrink := native / wanted) > 1.25:
        progress.note(
            f"Frames of {width:.0f}x{height:.0f} are seen at {columns * PATCH}x{rows * PATCH}, so defects under about "
            f"{SMALLEST_DEFECT * shrink:.0f} pixels across may be missed. --input-size sees more, at more cost."
        )
    return Size(columns * PATCH, rows * PATCH)


def assign_folds(samples: Sequence[Sample], aim: Aim, rng: np.random.Generator, progress: Progress) -> dict[str, int]:
    """Each part's fold, with every class spread evenly."""
    label_of = {sample.part: sample.label for sample in sorted(samples, key=lambda sample: sample.defective)}
    valid = {s.part for s in samples if s.split == "valid"} - {s.part for s in samples if s.split == "train"}
    if valid and not _can_set_thresholds(samples, valid, aim):
        progress.note(
            f"valid/ joins the cross-fitting. To set the thresholds alone it needs {aim.parts_needed} defective and "
            f"{MIN_HELD_OUT_GOOD_PARTS} good parts that are not in train/, and train/ needs every class."
        )
        valid = set()
    by_label = defaultdict(list)
    for part, label in sorted(label_of.items()):
        if part not in valid:
            by_label[label].append(part)
    dealt = [parts[index] for _, parts in sorted(by_label.items()) for index in rng.permutation(len(parts))]
    return {part: turn % FOLDS for turn, part in enumerate(dealt)} | dict.fromkeys(valid, HELD_OUT)


def _can_set_thresholds(samples: Sequence[Sample], valid: set[str], aim: Aim) -> bool:
    held = [sample for sample in samples if sample.part in valid]
    rest = [sample for sample in samples if sample.part not in valid]
    views = {sample.view for sample in samples}
    return (
        len({sample.part for sample in held if sample.defective}) >= aim.parts_needed
        and {sample.label for sample in rest} == {sample.label for sample in samples}
        and all(
            len({s.part for s in among if s.label == GOOD and s.view == view}) >= least
            for view in views
            for among, least in ((held, MIN_HELD_OUT_GOOD_PARTS), (rest, FOLDS))
        )
    )
