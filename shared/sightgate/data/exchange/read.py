"""A folder in any of the formats to labelled frames."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from sightgate.data.annotations import Annotation, find_annotations
from sightgate.data.dataset import find_dataset, mark_good
from sightgate.data.exchange import coco, voc, yolo
from sightgate.data.exchange.drawn import label_pictures
from sightgate.data.exchange.folders import TEST_BOXES
from sightgate.data.exchange.formats import Format
from sightgate.data.exchange.sheet import MANIFEST, good_classes, restored
from sightgate.data.exchange.source import IMAGE_FOLDERS, Source, split_named
from sightgate.data.sample import Sample, some_of
from sightgate.errors import DataError
from sightgate.progress import Progress

_DRAWN = {Format.COCO: coco, Format.VOC: voc, Format.YOLO: yolo}
# Where CVAT puts the images that have no tag.
_UNTAGGED = "no_label"


def read_labelled(
    root: Path,
    format: Format | None,
    scratch: Path,
    *,
    good: Sequence[str] | None = None,
    pattern: str | None = None,
    manifest: Path | None = None,
    progress: Progress,
) -> list[tuple[Sample, Annotation | None]]:
    """With no `format`, the label files tell it. Masks that have to be drawn are written to `scratch`."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. If it is an archive, unpack it first.")
    if manifest and pattern:
        raise DataError("Give a pattern or a manifest, not both.")
    if not (manifest or pattern) and (root / MANIFEST).is_file():
        manifest = root / MANIFEST
    source = Source(root)
    format = format or _recognise(source, manifest is not None, progress)
    if format not in _DRAWN:
        return _read_folders(root, good, pattern, manifest, progress)
    if not _DRAWN[format].label_files(source):
        raise DataError(f"{root} has no label files in the format {format}.")
    pictures = _DRAWN[format].read(source)
    if unlisted := [image for image in source.images if image not in pictures]:
        progress.note(f"Not in the label files, so left out: {some_of(unlisted)}.")
    return label_pictures(source, pictures, scratch, good=good, pattern=pattern, manifest=manifest, progress=progress)


def _recognise(source: Source, has_manifest: bool, progress: Progress) -> Format:
    found = [format for format, module in _DRAWN.items() if module.label_files(source)]
    if len(found) > 1:
        raise DataError(f"{source.root} has label files for {' and '.join(found)}. Choose one with --format.")
    if found:
        progress.note(f"Reading {source.root} as {found[0]}.")
        return found[0]
    # Read as class folders, these would give classes that are none.
    for folders in map(source.folders, () if has_manifest else source.images):
        folder, *below = list(itertools.dropwhile(split_named, folders)) or [""]
        if folder in IMAGE_FOLDERS:
            raise DataError(f"{source.root} has a folder {folder}, but no COCO, VOC or YOLO label files.")
        if below and split_named(below[0]):
            raise DataError(f"{source.root} holds a data set in {folder}. Give that folder, or --format folders.")
    return Format.FOLDERS


def _read_folders(
    root: Path, good: Sequence[str] | None, pattern: str | None, manifest: Path | None, progress: Progress
) -> list[tuple[Sample, Annotation | None]]:
    samples = find_dataset(root, pattern, manifest, progress).samples
    for path in (sample.path for sample in samples):
        if not path.is_relative_to(root) or ".." in path.relative_to(root).parts:
            raise DataError(f"{manifest} names {path}, which is not inside {root}.")
    if not manifest and (untagged := [sample.path for sample in samples if sample.folder == _UNTAGGED]):
        progress.note(f"In {_UNTAGGED}, so left out: {some_of(untagged)}.")
        samples = [sample for sample in samples if sample.folder != _UNTAGGED]
    samples = mark_good(samples, good_classes(samples, {sample.folder for sample in samples}, good))
    only_for_test = (root / TEST_BOXES).is_file() and not (root / "boxes.csv").exists()
    annotations = find_annotations(root, samples, root / TEST_BOXES if only_for_test else None)
    return [restored(sample, annotations.get(sample.path)) for sample in samples]
