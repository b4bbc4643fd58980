"""A first read of every frame: what is usable, what is a copy, and how deep the pixels are."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from sightgate.arrays import Floats
from sightgate.data.annotations import Annotation
from sightgate.data.duplicates import Seen
from sightgate.data.grouping import MIN_PARTS
from sightgate.data.sample import Sample, some_of
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import decode_raw, read_file
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate.runtime.framing import Framing
from sightgate.runtime.preprocess import Size, thumbnail

MIN_FRAMES = 5
_MOST_UNALIGNED = 0.2


@dataclass(frozen=True, kw_only=True)
class Frame:
    sample: Sample
    width: int
    height: int
    thumbnail: Floats
    # The largest sample of a 16-bit file.
    peak: int | None
    annotation: Annotation | None
    # Within the inspected regions.
    marked_pixels: int
    is_aligned: bool = True
    # All of its marks lie outside those regions.
    is_hidden: bool = False


def survey(
    samples: Sequence[Sample],
    annotations: Mapping[Path, Annotation],
    framings: Mapping[str, Framing],
    bit_depth: int,
    label: str,
    progress: Progress,
) -> list[Frame]:
    """Unreadable files are left out, with a note."""

    def look(sample: Sample) -> Frame | str:
        try:
            raw = decode_raw(read_file(sample.path))
            pixels = raw.pixels(bit_depth)
        except UnreadableImageError as error:
            return f"{sample.path} {str(error).rstrip('.')}"
        height, width = pixels.shape[:2]
        annotation, framing = annotations.get(sample.path), framings.get(sample.view, Framing())
        placement, doubts = framing.place(pixels)
        drawn = annotation.draw(sample.path, height, width) if annotation else np.zeros(0, bool)
        marked = int(drawn.sum())
        if marked and framing != Framing():
            marked = math.ceil(framing.shares(drawn, placement, framing.extent(Size(width, height))).sum())
        return Frame(
            sample=sample,
            width=width,
            height=height,
            thumbnail=thumbnail(pixels),
            peak=int(raw.samples.max()) if raw.bits == 16 and raw.samples.dtype.kind == "u" else None,
            annotation=annotation,
            marked_pixels=marked,
            is_aligned=not doubts,
            is_hidden=bool(drawn.any()) and not marked,
        )

    found = list(progress.track(stream_map(look, samples), label, len(samples)))
    if problems := [problem for problem in found if isinstance(problem, str)]:
        progress.note(f"Left out {len(problems)} unreadable file(s): {some_of(problems, 10)}.")
    return [frame for frame in found if isinstance(frame, Frame)]


def keep_framed(frames: Sequence[Frame], progress: Progress) -> list[Frame]:
    """A line would hold a frame that cannot be aligned, so no model learns from one."""
    unaligned = [frame.sample.path for frame in frames if not frame.is_aligned]
    told = f"{len(unaligned)} of {len(frames)} images do not match the reference, or cut off an area to inspect"
    if len(unaligned) > _MOST_UNALIGNED * len(frames):
        raise DataError(f"{told}: {some_of(unaligned)}. Choose another reference or smaller areas, or do not align.")
    if unaligned:
        progress.note(f"{told}, and are left out: {some_of(unaligned)}.")
    if hidden := [frame.sample.path for frame in frames if frame.is_hidden]:
        progress.note(
            f"The marked defects of {some_of(hidden)} lie outside the inspected regions. They count as escapes, which "
            "holds more good parts. Widen the regions, or take these images out."
        )
    return [frame for frame in frames if frame.is_aligned]


def infer_bit_depth(frames: Sequence[Frame]) -> int:
    """Cameras put 10, 12 or 14 bits in 16-bit files. The whole set decides, never one image."""
    peaks = [frame.peak for frame in frames if frame.peak is not None]
    if len(peaks) < len(frames) / 2:
        return 16
    return next(bits for bits in (10, 12, 14, 16) if max(peaks, default=2**16 - 1) < 2**bits)


def remember(frames: Sequence[Frame]) -> Seen:
    return Seen.of(np.stack([f.thumbnail for f in frames]), np.array([f.sample.defective for f in frames]))


def join_duplicates(frames: Sequence[Frame], seen: Seen, progress: Progress) -> list[Frame]:
    """Copies become shots of one part. Identical pictures with different labels are left out."""
    parts = DisjointSet(frame.sample.part for frame in frames)
    joined, contradicted = [], set()
    for one, other in seen.pairs():
        first, second = frames[one].sample, frames[other].sample
        if first.label != second.label:
            if np.array_equal(frames[one].thumbnail, frames[other].thumbnail):
                contradicted |= {first.path, second.path}
        elif first.view == second.view and parts.merge(first.part, second.part):
            joined.append(f"{first.path} = {second.path}")
    if joined:
        progress.note(f"Found {len(joined)} duplicate(s), each now one part with its twin: {some_of(joined)}.")
    if contradicted:
        progress.note(f"The same picture has two labels, so these are left out: {some_of(sorted(contradicted), 6)}.")
    kept = [frame for frame in frames if frame.sample.path not in contradicted]
    return [replace(frame, sample=replace(frame.sample, part=parts[frame.sample.part])) for frame in kept]


def report_leaks(test: Sequence[Frame], training: Sequence[Sample], seen: Seen, progress: Progress) -> None:
    if not test:
        return
    copies = seen.contains(np.stack([f.thumbnail for f in test]), np.array([f.sample.defective for f in test]))
    parts = {sample.part for sample in training}
    if leaks := [f.sample.path for f, copy in zip(test, copies, strict=True) if copy or f.sample.part in parts]:
        progress.note(
            f"{len(leaks)} test image(s) are duplicates of training images or show a training part: "
            f"{some_of(leaks)}. `sightgate evaluate` leaves them out."
        )


def check_enough(samples: Sequence[Sample]) -> None:
    """Refuse a set that cannot be cross-fitted. Beside a good class, a defect class may be as rare as it is."""
    labels = sorted({sample.label for sample in samples})
    if not labels:
        raise DataError("There are no readable images to train on, outside test/.")
    if len(labels) == 1 and labels != [GOOD]:
        raise DataError(f"The only class is {labels[0]!r}. If its parts are good, give --good {labels[0]}.")
    views = sorted({sample.view for sample in samples})
    for view in views:
        for label in [GOOD] if GOOD in labels else labels:
            shots = Counter(s.part for s in samples if s.label == label and s.view == view)
            if shots.total() < MIN_FRAMES or len(shots) < MIN_PARTS:
                where = f" in view {view!r}" if len(views) > 1 else ""
                raise DataError(
                    f"The class {label!r} has {shots.total()} usable image(s) of {len(shots)} distinct part(s){where}. "
                    f"Training needs {MIN_FRAMES} images of at least {MIN_PARTS} parts."
                )
