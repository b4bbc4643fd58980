"""From the shapes drawn on an image to its one label. An image is good only if something says so, and nothing else."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightgate.data.annotations import Annotation
from sightgate.data.dataset import SPLITS
from sightgate.data.exchange.shapes import Box, Shape, area, boxes_around, whole
from sightgate.data.exchange.sheet import good_classes, restored
from sightgate.data.exchange.source import Picture, Source
from sightgate.data.grouping import group_by_name, group_by_pattern
from sightgate.data.labels import find_good_folders
from sightgate.data.manifest import read_manifest
from sightgate.data.pattern import NamePattern
from sightgate.data.sample import MAIN_VIEW, Sample, some_of
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import read_image
from sightgate.imaging.overlay import encode_png
from sightgate.progress import Progress
from sightgate.runtime.preprocess import Size

# The class of images with no shape. Tools write the same for one that is good and one that nobody has looked at.
UNMARKED = "unmarked"


def label_pictures(
    source: Source,
    pictures: Mapping[Path, Picture],
    scratch: Path,
    *,
    good: Sequence[str] | None,
    pattern: str | None,
    manifest: Path | None,
    progress: Progress,
) -> list[tuple[Sample, Annotation | None]]:
    samples = [
        Sample(path=path, name=source.name_of(path), folder="", label="", split=picture.split or "train")
        for path, picture in pictures.items()
    ]
    if manifest:
        samples = _as_listed(samples, source, manifest, progress)
    drawn = {shape.label for sample in samples for shape in pictures[sample.path].shapes}
    samples = _settle_unmarked(samples, pictures, good or (), progress)
    classes = drawn | {sample.folder for sample in samples if sample.folder}
    good_folders = find_good_folders(classes, good_classes(samples, classes, good))

    labelled, annotations, mixed = [], {}, []
    for sample in progress.track(samples, "Reading labels", len(samples)):
        picture = pictures[sample.path]
        defects = [shape for shape in picture.shapes if shape.label not in good_folders]
        areas: Counter[str] = Counter()
        if defects:
            areas, annotations[sample.path] = _annotate(defects, _size(sample.path, picture), scratch)
        said = [*(name for name, _ in areas.most_common()), sample.folder, *(shape.label for shape in picture.shapes)]
        said = [name for name in said if name]
        # The listed class where a shape bears it out, then the largest defect, and a good class last.
        label = sample.folder if sample.folder in areas else min(said, key=lambda name: name in good_folders)
        if len(set(said)) > 1:
            mixed.append(f"{sample.path} is {label}")
        labelled.append(replace(sample, folder=label, label=label).labelled(good_folders))
    if mixed:
        progress.note(f"{len(mixed)} image(s) have several classes, and take their main defect's: {some_of(mixed)}.")
    if not manifest:
        labelled = group_by_pattern(labelled, NamePattern(pattern)) if pattern else group_by_name(labelled, progress)
    return [restored(sample, annotations.get(sample.path)) for sample in labelled]


def _as_listed(samples: Sequence[Sample], source: Source, manifest: Path, progress: Progress) -> list[Sample]:
    """Images are found by name, since they come back from another tool in other folders."""
    left, listed = {sample.path: sample for sample in samples}, {}
    for entry in read_manifest(manifest, Path()):
        if not (path := source.find(entry.path.as_posix(), manifest)):
            raise source.missing(entry.path.as_posix(), entry.where)
        if path in listed:
            raise DataError(f"{entry.where}: {path} is listed twice.")
        if sample := left.pop(path, None):
            if not (split := SPLITS.get((entry.split or sample.split).lower())):
                raise DataError(f"{entry.where}: the split is {entry.split!r}, but must be train, valid or test.")
            label, view = entry.label or "", entry.view or MAIN_VIEW
            listed[path] = replace(
                sample, folder=label, label=label, split=split, part=entry.part, view=view, metadata=entry.metadata
            )
    if left:
        progress.note(f"Not in {manifest.name}, so left out: {some_of(list(left))}.")
    return list(listed.values())


def _settle_unmarked(
    samples: Sequence[Sample], pictures: Mapping[Path, Picture], good: Sequence[str], progress: Progress
) -> list[Sample]:
    unmarked = dict.fromkeys(s.path for s in samples if not s.folder and not pictures[s.path].shapes)
    is_a_class = any(shape.label.casefold() == UNMARKED for picture in pictures.values() for shape in picture.shapes)
    if UNMARKED in map(str.casefold, good) and not is_a_class:
        progress.note(f"{len(unmarked)} image(s) have no shape, and are taken as good.")
        return [replace(sample, folder=UNMARKED) if sample.path in unmarked else sample for sample in samples]
    advice = f"If a person has found every image with no shape good, add --good {UNMARKED}."
    if len(unmarked) == len(samples):
        raise DataError(f"No image has a label. {advice}")
    if unmarked:
        progress.note(f"{len(unmarked)} image(s) have no shape, so are left out: {some_of(list(unmarked))}. {advice}")
    return [sample for sample in samples if sample.path not in unmarked]


def _size(image: Path, picture: Picture) -> Size:
    try:
        size = Size.of(read_image(image))
    except UnreadableImageError as error:
        raise DataError(f"{image} {error}") from error
    if picture.size not in (None, size):
        drawn_on = "x".join(f"{side:g}" for side in picture.size or ())
        raise DataError(f"{image} is {size.width}x{size.height} when upright, but was labelled at {drawn_on}.")
    return size


def _annotate(defects: Sequence[Shape], size: Size, scratch: Path) -> tuple[Counter[str], Annotation | None]:
    """The pixels of each class, and where they all are."""
    areas: Counter[str] = Counter()
    boxes: list[Box] = []
    marked = np.zeros((size.height, size.width), bool)
    for shape in defects:
        try:
            place = shape.place(size)
        except DataError as error:
            raise DataError(f"{shape.where}: {error}") from error
        if isinstance(place, tuple):
            areas[shape.label] += round(area(place))
            boxes += [] if place == whole(size) else [place]
        elif place.shape == marked.shape:
            areas[shape.label] += int(place.sum())
            marked |= place
        else:
            raise DataError(f"The mask {shape.where} is not the size of its image, {size.width}x{size.height}.")
    # A mask says that all else is free of defects, so it must reach into every box.
    inside = (Annotation(boxes=(box,)).draw(scratch, size.height, size.width) for box in boxes)
    if not marked.any() or not all(marked[box].any() for box in inside):
        boxes += boxes_around(marked)
        return areas, Annotation(boxes=tuple(dict.fromkeys(boxes))) if boxes else None
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=scratch, suffix=".png", delete=False) as file:
        file.write(encode_png(marked.astype(np.uint8) * 255))
    return areas, Annotation(mask=Path(file.name))
