"""The examples that heads learn from: each training frame and its copies, run once through each backbone."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from sightgate.arrays import Floats, Integers, Pixels
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.domain import FrameStats
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import Size, measure
from sightgate.runtime.tiles import is_tiled
from sightgate.training.augment import degrade, draw_defect, mirror
from sightgate.training.degrade import Sweep
from sightgate.training.feature_file import FeatureFile
from sightgate.training.scan import Scan, pick_window, scan
from sightgate.training.shown import Shown, Sight, shares_on_grid
from sightgate.training.survey import Frame

DRAWN_DEFECTS = 400
MOST_MIRRORED = 600
# A window shows little of a tiled frame, so it gets more copies.
WINDOWS_A_COPY = 4
# Degraded copies, where an augmentation is asked for: one of each frame, within these bounds.
FEWEST_DEGRADED, MOST_DEGRADED = 400, 1200


class Origin(Enum):
    REAL = auto()
    # A tiled frame's further bags of patches. Its first is the real one.
    BAG = auto()
    MIRRORED = auto()
    DEGRADED = auto()
    DRAWN = auto()


@dataclass(frozen=True)
class Example:
    frame: int
    origin: Origin
    # The share of each patch that is marked as defect: all zero where nothing is. Or UNKNOWN.
    marks: Floats
    # Marked by a mask, not a box.
    exact: bool


@dataclass(frozen=True, kw_only=True)
class ViewData:
    """One view's training frames. Example `n` is row `n` of each member's file; frame `n` is example `real[n]`."""

    frames: Sequence[Frame]
    sight: Sight
    stats: list[FrameStats]
    drawn_stats: list[FrameStats]
    examples: list[Example]
    real: list[int]
    members: Sequence[FeatureFile]
    # By member: (examples, features), averaged over the whole frame that the example stands for.
    means: list[Floats]
    # By frame. Each depends on the picture alone, so a larger set reuses the copies that a smaller one made.
    seeds: Integers
    # Where the examples are only parts of their frames.
    scanned: Scan | None

    @property
    def good_only(self) -> bool:
        return not any(frame.sample.defective for frame in self.frames)

    def prepared(self, frame: int) -> Pixels:
        return self.sight.framed(self.frames[frame]).pixels

    def features(self, frame: int) -> list[Floats]:
        """Of the whole frame, by member."""
        if self.scanned:
            return [file[frame] for file in self.scanned.wholes]
        return [file[self.real[frame]] for file in self.members]


@dataclass(frozen=True)
class _Made:
    origin: Origin
    marks: Floats
    # By member.
    features: list[Floats]
    means: list[Floats]


@dataclass(frozen=True)
class _Copy:
    origin: Origin
    pixels: Pixels
    marks: Floats
    source: Pixels
    stats: FrameStats | None = None
    # Made with a change that a whole frame would have.
    is_global: bool = True


def extract_features(
    frames: Sequence[Frame],
    *,
    sight: Sight,
    backbones: Sequence[Backbone],
    new_file: Callable[[], FeatureFile],
    augment: Sequence[Sweep],
    seed: int,
    progress: Progress,
) -> ViewData:
    seeds = np.array([zlib.crc32(frame.thumbnail.tobytes(), zlib.crc32(b"%d" % seed)) for frame in frames])
    scanned = None
    if is_tiled(sight.size) and not all(frame.sample.defective for frame in frames):
        scanned = scan(frames, sight, backbones, [new_file() for _ in backbones], np.random.default_rng(seed), progress)
    counts = _count_copies(frames, seeds, bool(augment), WINDOWS_A_COPY if scanned else 1)

    def run(pixels: Pixels) -> tuple[list[Floats], list[Floats]]:
        features: list[Floats] = [backbone(pixels).astype(np.float16) for backbone in backbones]
        return features, [own.mean(axis=0, dtype=np.float32) for own in features]

    def of_whole(number: int, shown: Shown, original: Size) -> tuple[list[FrameStats], list[_Made]]:
        copies = list(_copies(lambda _: shown, counts[number], augment, int(seeds[number]), original))
        made = [_Made(Origin.REAL, shown.marks, *run(shown.pixels))]
        return [c.stats for c in copies if c.stats], made + [_Made(c.origin, c.marks, *run(c.pixels)) for c in copies]

    def of_windows(number: int, shown: Shown, scanned: Scan) -> list[_Made]:
        features, marks = [file[number] for file in scanned.wholes], shown.marks
        defective, means = frames[number].sample.defective, [own.mean(axis=0) for own in features]
        bags = scanned.bags(features, marks, defective, np.random.default_rng(seeds[number]))
        made = [
            _Made(Origin.BAG if n else Origin.REAL, marks.ravel()[bag], [own[bag] for own in features], means)
            for n, bag in enumerate(bags)
        ]
        # With no marks, nothing says which windows show the defect.
        centres = np.flatnonzero(marks > 0) if defective else bags.ravel()
        wanted = counts[number] * bool(len(centres))
        for copy in _copies(lambda rng: pick_window(shown, centres, rng), wanted, augment, int(seeds[number])):
            own, after = run(copy.pixels)
            before = run(copy.source)[1] if copy.is_global else after
            moved = [mean + now - was for mean, now, was in zip(means, after, before, strict=True)]
            made.append(_Made(copy.origin, copy.marks, own, moved))
        return made

    def extract(number: int) -> tuple[FrameStats, list[FrameStats], list[_Made]]:
        shown, original = sight.show(frames[number]), Size(frames[number].width, frames[number].height)
        drawn, made = ([], of_windows(number, shown, scanned)) if scanned else of_whole(number, shown, original)
        return measure(shown.pixels, original), drawn, made

    files, stats, drawn_stats, real = [new_file() for _ in backbones], [], [], []
    examples: list[Example] = []
    means: list[list[Floats]] = []
    extracted = progress.track(stream_map(extract, range(len(frames))), "Features", len(frames))
    for number, (measured, drawn, made) in enumerate(extracted):
        stats.append(measured)
        drawn_stats += drawn
        real.append(len(examples))
        exact = (annotation := frames[number].annotation) is None or annotation.mask is not None
        for each in made:
            examples.append(Example(number, each.origin, each.marks.ravel(), exact))
            means.append(each.means)
            for file, features in zip(files, each.features, strict=True):
                file.append(features)
    return ViewData(
        frames=frames,
        sight=sight,
        stats=stats,
        drawn_stats=drawn_stats,
        examples=examples,
        real=real,
        members=files,
        means=[np.stack(own) for own in zip(*means, strict=True)],
        seeds=seeds,
        scanned=scanned,
    )


def _count_copies(frames: Sequence[Frame], seeds: Integers, is_augmented: bool, each: int) -> Integers:
    """By frame: how many are mirrored, degraded, and given a drawn defect."""
    good = [number for number, frame in enumerate(frames) if not frame.sample.defective]
    defective = [number for number, frame in enumerate(frames) if frame.sample.defective]

    def spread(over: list[int], total: int) -> Integers:
        shuffled = sorted(over, key=seeds.__getitem__)
        return np.bincount(np.resize(shuffled, total if over else 0).astype(int), minlength=len(seeds))

    # With no good class there is no patch head, and it alone learns from mirrored and drawn copies.
    mirrored = spread(good, min(each * len(good), MOST_MIRRORED))
    mirrored += spread(defective, min(2 * each * len(defective), MOST_MIRRORED) if good else 0)
    degraded = spread(good + defective, is_augmented * int(np.clip(len(frames), FEWEST_DEGRADED, MOST_DEGRADED)))
    return np.stack([mirrored, degraded, spread(good, DRAWN_DEFECTS)], axis=1)


def _copies(
    pick: Callable[[np.random.Generator], Shown],
    counts: Integers,
    augment: Sequence[Sweep],
    seed: int,
    original: Size | None = None,
) -> Iterator[_Copy]:
    """Of what `pick` shows. Given the frame's `original` size, those with a drawn defect are measured."""
    (mirrored, degraded, drawn), (for_mirror, for_fault, for_drawing) = counts, np.random.default_rng(seed).spawn(3)
    for shown in (pick(for_mirror) for _ in range(mirrored)):
        yield _Copy(Origin.MIRRORED, *mirror(shown.pixels, shown.marks, for_mirror), shown.pixels)
    for shown in (pick(for_fault) for _ in range(degraded)):
        pixels, moved = degrade(shown.pixels, shown.marked, augment, for_fault)
        shares = shares_on_grid(moved, shown.shares.shape)
        yield _Copy(Origin.DEGRADED, pixels, np.where(shares, shares, shown.marks.clip(max=0)), shown.pixels)
    for shown in (pick(for_drawing) for _ in range(drawn)):
        pixels, changed = draw_defect(shown.pixels, for_drawing)
        stats = measure(pixels, original) if original else None
        # Otherwise the head would learn that a degraded frame is a good one.
        if is_degraded := bool(augment and for_drawing.random() < 0.5):
            pixels, changed = degrade(pixels, changed, augment, for_drawing)
        yield _Copy(Origin.DRAWN, pixels, shares_on_grid(changed, shown.shares.shape), shown.pixels, stats, is_degraded)
