"""From the user's folder to checked training frames."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sightgate.data.annotations import Annotation, find_annotations
from sightgate.data.dataset import Dataset, mark_good
from sightgate.data.duplicates import Seen
from sightgate.data.sample import Sample
from sightgate.progress import Progress
from sightgate.regions_file import REGIONS_FILE, Regions, read_regions
from sightgate.runtime.framing import Framing
from sightgate.training.regions import framings_of
from sightgate.training.survey import (
    Frame,
    check_enough,
    infer_bit_depth,
    join_duplicates,
    keep_framed,
    remember,
    report_leaks,
    survey,
)


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    frames: list[Frame]
    seen: Seen
    bit_depth: int
    # By view.
    framings: Mapping[str, Framing]
    good_folders: list[str]
    frame_counts: dict[str, int]
    part_counts: dict[str, int]


def take_in(
    dataset: Dataset,
    *,
    good: Sequence[str] | None,
    boxes: Path | None,
    bit_depth: int | None,
    progress: Progress,
    regions: Path | None = None,
) -> TrainingSet:
    samples = mark_good(dataset.split("train", "valid"), good)
    check_enough(samples)
    progress.note(f"Grouped by {dataset.grouped_by}.")
    if regions or (dataset.root / REGIONS_FILE).is_file():
        progress.note(f"Regions: {(regions := regions or dataset.root / REGIONS_FILE)}.")
    framings = framings_of(read_regions(regions) if regions else Regions(), {sample.view for sample in samples})
    taken = check_frames(samples, find_annotations(dataset.root, samples, boxes), framings, bit_depth, progress)
    if test := [sample.labelled(taken.good_folders) for sample in dataset.split("test")]:
        leaks = survey(test, {}, {}, taken.bit_depth, "Looking for leaks into test/", progress)
        report_leaks(leaks, samples, taken.seen, progress)
    return taken


def check_frames(
    samples: Sequence[Sample],
    annotations: Mapping[Path, Annotation],
    framings: Mapping[str, Framing],
    bit_depth: int | None,
    progress: Progress,
) -> TrainingSet:
    """The samples' good classes are marked."""
    check_enough(samples)
    frames = survey(samples, annotations, framings, bit_depth or 16, "Reading", progress)
    stated, bit_depth = bit_depth, bit_depth or infer_bit_depth(frames)
    if stated is None and bit_depth != 16:
        progress.note(f"The 16-bit files hold only {bit_depth} bits, and are scaled so. --bit-depth overrides this.")
        frames = survey([frame.sample for frame in frames], annotations, framings, bit_depth, "Reading again", progress)
    frames = keep_framed(frames, progress)
    check_enough([frame.sample for frame in frames])
    seen = remember(frames)
    frames = join_duplicates(frames, seen, progress)
    kept = [frame.sample for frame in frames]
    check_enough(kept)

    good_folders = sorted({sample.folder for sample in kept if not sample.defective})
    frame_counts = dict(sorted(Counter(sample.label for sample in kept).items()))
    part_counts = {label: len({s.part for s in kept if s.label == label}) for label in frame_counts}
    counts = ", ".join(f"{label} {count} of {part_counts[label]}" for label, count in frame_counts.items())
    progress.note(f"{len(kept)} images of {len({s.part for s in kept})} parts ({counts}).")
    if not good_folders:
        progress.note(
            "No class holds good parts, so this model names defects and never passes a part. "
            "If one does, name it with --good NAME."
        )
    elif good_folders != ["good"]:
        progress.note(f"Good parts: {', '.join(good_folders)}.")
    if marked := sum(frame.marked_pixels > 0 for frame in frames):
        progress.note(f"Masks or boxes mark the defect in {marked} images.")
    return TrainingSet(
        frames=frames,
        seen=seen,
        bit_depth=bit_depth,
        framings=framings,
        good_folders=good_folders,
        frame_counts=frame_counts,
        part_counts=part_counts,
    )
