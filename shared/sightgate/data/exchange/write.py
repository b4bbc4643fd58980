"""Labelled frames to a folder that other tools read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sightgate.data.annotations import Annotation
from sightgate.data.exchange import coco, folders, voc, yolo
from sightgate.data.exchange.formats import Format
from sightgate.data.exchange.shapes import is_plain
from sightgate.data.exchange.sheet import write_manifest
from sightgate.data.exchange.target import Outgoing, outgoing
from sightgate.data.sample import Sample
from sightgate.errors import DataError
from sightgate.imaging.files import is_litter
from sightgate.progress import Progress
from sightgate.training.output import scratch_in


def write_labelled(
    items: Sequence[tuple[Sample, Annotation | None]], root: Path, format: Format, progress: Progress
) -> None:
    """Into a new or empty folder, which a failure leaves as it was. Images are copied byte for byte."""
    if root.exists() and not (root.is_dir() and all(is_litter(path.name) for path in root.iterdir())):
        raise DataError(f"{root} is not an empty folder. Export into a new one.")
    if not items:
        raise DataError("There are no labelled images to export.")
    classes = sorted({sample.label for sample, _ in items if sample.defective})
    if broken := [name for name in classes if not is_plain(name)]:
        raise DataError(f"The class {broken[0]!r} has a line break or a control character, which no format holds.")
    has_masks = any(annotation and annotation.mask for _, annotation in items)

    def write(frames: Iterable[Outgoing], folder: Path) -> Iterator[Path]:
        match format:
            case Format.FOLDERS | Format.MVTEC:
                return folders.write(frames, folder, mvtec=format == Format.MVTEC)
            case Format.COCO:
                return coco.write(frames, folder, classes)
            case Format.VOC:
                return voc.write(frames, folder, classes)
            case Format.YOLO:
                return yolo.write(frames, folder, classes, polygons=has_masks)

    with scratch_in(root) as scratch:
        paths = list(write(progress.track(outgoing(items), "Exporting", len(items)), scratch))
        write_manifest(scratch, [(replace(s, path=path), marks) for (s, marks), path in zip(items, paths, strict=True)])
        for path in list(scratch.iterdir()):
            path.rename(root / path.name)
