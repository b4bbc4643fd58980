"""Choices that follow from the data: the network's input size, and which parts are held out from which heads."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.data.sample import Sample
from sightgate.errors import SightgateError
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.rules.verdict import GOOD
from sightgate.runtime.framing import Framing
from sightgate.runtime.preprocess import PATCH, Size
from sightgate.runtime.tiles import is_tiled
from sightgate.training.intake import TrainingSet
from sightgate.training.presets import DEFAULT_PRESET, Preset
from sightgate.training.shown import Sight
from sightgate.training.survey import Frame

FOLDS = 5
# The fold of parts that no head is fitted on.
HELD_OUT = -1
MIN_HELD_OUT_GOOD_PARTS = 50

# Sides of a square with the input's area.
SMALLEST_SIDE, USUAL_SIDE, LARGEST_WHOLE_SIDE = 128, 256, 640
USUAL_SHRINK = 3
# In the networks' pixels, and in those of a frame that is too large to be seen whole.
SMALLEST_SEEN, SMALLEST_DEFECT = 4, 10


@dataclass(frozen=True)
class Detail:
    """How closely the user wants frames looked at: by the input's side, or by the smallest defect in their pixels."""

    side: int | None = None
    smallest_defect: float | None = None

    def __post_init__(self) -> None:
        if self.side is not None and self.smallest_defect is not None:
            raise SightgateError("Give an input size or the smallest defect, not both.")
        if self.side is not None and not 64 <= self.side <= 8192:
            raise SightgateError(f"The input size is {self.side}, but must be 64 to 8192.")
        if self.smallest_defect is not None and not SMALLEST_SEEN <= self.smallest_defect < math.inf:
            raise SightgateError(
                f"The smallest defect is {self.smallest_defect:g} pixels, but must be {SMALLEST_SEEN} or more."
            )


def choose_sights(
    taken: TrainingSet, detail: Detail, progress: Progress, preset: Preset = DEFAULT_PRESET
) -> dict[str, Sight]:
    """By view."""
    sights = {}
    for view in sorted({frame.sample.view for frame in taken.frames}):
        frames, framing = [frame for frame in taken.frames if frame.sample.view == view], taken.framings[view]
        size = choose_size(frames, framing, detail, progress, preset)
        sights[view] = Sight(framing=framing, size=size, bit_depth=taken.bit_depth)
    return sights


def choose_size(
    frames: Sequence[Frame], framing: Framing, detail: Detail, progress: Progress, preset: Preset = DEFAULT_PRESET
) -> Size:
    """Keep the aspect of what is inspected, and shrink it less where it is large or its marked defects are small."""
    extents = np.array([framing.extent(Size(frame.width, frame.height)) for frame in frames])
    width, height = np.median(extents, axis=0)
    native = math.sqrt(width * height)
    if detail.smallest_defect:
        wanted = native * SMALLEST_SEEN / detail.smallest_defect
    else:
        wanted = max(USUAL_SIDE, native / USUAL_SHRINK)
        wanted = wanted if wanted <= LARGEST_WHOLE_SIDE else native * SMALLEST_SEEN / SMALLEST_DEFECT
        if shares := [
            math.sqrt(f.marked_pixels / own.prod()) for f, own in zip(frames, extents, strict=True) if f.marked_pixels
        ]:
            wanted = max(wanted, SMALLEST_SEEN / float(np.quantile(shares, 0.1)))
        if all(frame.sample.defective for frame in frames):  # their heads look at the whole texture
            wanted = min(wanted, LARGEST_WHOLE_SIDE)
    wanted = max(SMALLEST_SIDE, min(wanted, native))
    wanted = detail.side or (wanted if detail.smallest_defect else preset.side(wanted))
    size = in_patches(width * wanted / native, height * wanted / native)
    if (shrink := native / wanted) > 1.25 or is_tiled(size):
        what, how = "Regions" if framing.inspect else "Frames", ", in tiles" if is_tiled(size) else ""
        progress.note(
            f"{what} of {width:.0f}x{height:.0f} are seen at {size.width}x{size.height}{how}, so defects under about "
            f"{SMALLEST_SEEN * shrink:.0f} pixels across may be missed. --smallest-defect changes that, and the cost."
        )
    return size


def in_patches(width: float, height: float) -> Size:
    return Size(*(PATCH * max(3, math.floor(length / PATCH + 0.5)) for length in (width, height)))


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
