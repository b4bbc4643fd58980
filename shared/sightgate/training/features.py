"""Each backbone runs once on each training frame. The features wait on disk, so memory does not grow with the set."""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from typing import IO

import cv2
import numpy as np
from numpy.typing import NDArray

from sightgate.arrays import Flags, Floats, Integers, Pixels
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import read_image
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.domain import FrameStats
from sightgate.rules.verdict import GOOD
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import Size, measure, prepare
from sightgate.training.augment import degrade, draw_defect, mirror
from sightgate.training.degrade import Sweep
from sightgate.training.survey import Frame

DRAWN_DEFECTS = 400
MOST_MIRRORED = 600
# The mark of a patch outside the area that a person checked.
UNKNOWN = -1.0
# Degraded copies, where an augmentation is asked for: one of each frame, within these bounds.
FEWEST_DEGRADED, MOST_DEGRADED = 400, 1200


class Origin(Enum):
    REAL = auto()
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


class FeatureFile:
    """Rows of (patches, features). Read, not mapped: mapped pages would count as the process's memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.shape: tuple[int, ...] = ()

    def append(self, features: Floats) -> None:
        self.shape = features.shape
        self._file.write(features.astype(np.float16, copy=False).tobytes())

    def read(self, rows: Iterable[int]) -> Floats:
        size = 2 * math.prod(self.shape)
        buffer = bytearray()
        for row in rows:
            self._file.seek(int(row) * size)
            buffer += self._file.read(size)
        return np.frombuffer(buffer, np.float16).reshape(-1, *self.shape)

    def __getitem__(self, row: int) -> Floats:
        return np.asarray(self.read([row])[0], np.float32)


@dataclass(frozen=True, kw_only=True)
class ViewData:
    """One view's training frames. Example `n` is row `n` of each member's file; frame `n` is example `real[n]`."""

    frames: Sequence[Frame]
    size: Size
    bit_depth: int
    stats: list[FrameStats]
    drawn_stats: list[FrameStats]
    examples: list[Example]
    real: list[int]
    members: Sequence[FeatureFile]
    # By member: (examples, features), averaged over the patches.
    means: list[Floats]
    # By frame. Each depends on the picture alone, so a larger set reuses the copies that a smaller one made.
    seeds: Integers

    @property
    def good_only(self) -> bool:
        return not any(frame.sample.defective for frame in self.frames)

    def prepared(self, frame: int) -> Pixels:
        return prepare(read_frame(self.frames[frame], self.bit_depth), self.size)


def shares_on_grid(marked: Flags, grid: Sequence[int]) -> Floats:
    """The marked share of each patch. `grid` is rows and columns."""
    return np.asarray(cv2.resize(marked.astype(np.float32), grid[::-1], interpolation=cv2.INTER_AREA))


def read_frame(frame: Frame, bit_depth: int) -> Pixels:
    try:
        return read_image(frame.sample.path, bit_depth)
    except UnreadableImageError as error:
        raise DataError(f"{frame.sample.path} changed during training: it {error}") from error


def extract_features(
    frames: Sequence[Frame],
    *,
    size: Size,
    bit_depth: int,
    backbones: Sequence[Backbone],
    files: Sequence[FeatureFile],
    augment: Sequence[Sweep],
    seed: int,
    progress: Progress,
) -> ViewData:
    seeds = np.array([zlib.crc32(frame.thumbnail.tobytes(), zlib.crc32(b"%d" % seed)) for frame in frames])
    good = [number for number, frame in enumerate(frames) if frame.sample.label == GOOD]
    defective = [number for number, frame in enumerate(frames) if frame.sample.defective]
    # With no good class there is no patch head, and it alone learns from extra frames.
    drawn = _spread(good, DRAWN_DEFECTS, seeds)
    mirrored = _spread(good, min(len(good), MOST_MIRRORED), seeds)
    mirrored += _spread(defective, min(2 * len(defective), MOST_MIRRORED) if good else 0, seeds)
    degraded = np.zeros(len(frames), int)
    if augment:
        copies = int(np.clip(len(frames), FEWEST_DEGRADED, MOST_DEGRADED))
        degraded = _spread(good + defective, copies, seeds)

    on_grid = partial(shares_on_grid, grid=size.grid)

    def extract(number: int) -> tuple[list[FrameStats], list[tuple[Example, list[Floats]]]]:
        frame = frames[number]
        for_mirror, for_fault, for_drawing = np.random.default_rng(seeds[number]).spawn(3)
        pixels = read_frame(frame, bit_depth)
        prepared, marks, exact = prepare(pixels, size), np.zeros(size.grid, np.float32), True
        marked = np.zeros(prepared.shape[:2], bool)
        if frame.annotation:
            drawing = frame.annotation.draw(frame.sample.path, frame.height, frame.width)
            is_known = on_grid(frame.annotation.known(frame.height, frame.width)) >= 0.5
            marks, exact = on_grid(drawing), frame.annotation.mask is not None
            marks[~is_known & (marks == 0)] = UNKNOWN
            marked = cv2.resize(drawing.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0
        made: list[tuple[Origin, Pixels, Floats]] = [(Origin.REAL, prepared, marks)]
        made += [(Origin.MIRRORED, *mirror(prepared, marks, for_mirror)) for _ in range(mirrored[number])]
        for _ in range(degraded[number]):
            copy, moved = degrade(prepared, marked, augment, for_fault)
            made.append((Origin.DEGRADED, copy, np.where(grid := on_grid(moved), grid, marks.clip(max=0))))
        measured = [measure(prepared, Size.of(pixels))]
        for _ in range(drawn[number]):
            flawed, changed = draw_defect(prepared, for_drawing)
            measured.append(measure(flawed, Size.of(pixels)))
            # Otherwise the head would learn that a degraded frame is a good one.
            if augment and for_drawing.random() < 0.5:
                flawed, changed = degrade(flawed, changed, augment, for_drawing)
            made.append((Origin.DRAWN, flawed, on_grid(changed)))
        return measured, [
            (Example(number, origin, grid.ravel(), exact), [run(image).astype(np.float16) for run in backbones])
            for origin, image, grid in made
        ]

    stats, drawn_stats, real = [], [], []
    examples: list[Example] = []
    means: list[list[Floats]] = [[] for _ in files]
    for measured, extracted in progress.track(stream_map(extract, range(len(frames))), "Features", len(frames)):
        stats.append(measured[0])
        drawn_stats += measured[1:]
        real.append(len(examples))
        for example, per_member in extracted:
            examples.append(example)
            for file, own, features in zip(files, means, per_member, strict=True):
                file.append(features)
                own.append(features.mean(axis=0, dtype=np.float32))
    return ViewData(
        frames=frames,
        size=size,
        bit_depth=bit_depth,
        stats=stats,
        drawn_stats=drawn_stats,
        examples=examples,
        real=real,
        members=files,
        means=[np.stack(own) for own in means],
        seeds=seeds,
    )


def _spread(over: list[int], total: int, seeds: Integers) -> NDArray[np.intp]:
    """How many of `total` copies each frame gets."""
    shuffled = sorted(over, key=seeds.__getitem__)
    return np.bincount(np.resize(shuffled, total if over else 0).astype(int), minlength=len(seeds))
