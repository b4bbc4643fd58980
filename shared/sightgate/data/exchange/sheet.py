"""The manifest beside an export. It keeps what the formats have no place for."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from sightgate.data.annotations import Annotation
from sightgate.data.cells import guarded
from sightgate.data.manifest import read_manifest
from sightgate.data.sample import Sample
from sightgate.errors import DataError
from sightgate.rules.verdict import GOOD

MANIFEST = "manifest.csv"
# A column that spares an import from guessing by name, which would take a defect like "normal wear" for good.
GOOD_CLASS = "good_class"
# For a frame of which a person checked only a box: its left, top, right and bottom.
_AREA = "checked_area"


def write_manifest(root: Path, items: Sequence[tuple[Sample, Annotation | None]]) -> None:
    samples = [
        replace(sample, metadata={**sample.metadata, _AREA: " ".join(f"{side:.2f}" for side in marks.area)})
        if marks and marks.area
        else sample
        for sample, marks in items
    ]
    fields = sorted({field for sample in samples for field in sample.metadata} - {GOOD_CLASS})
    rows = [["path", "part", "view", "label", "split", GOOD_CLASS, *fields]]
    for sample in samples:
        own = [sample.path.relative_to(root).as_posix(), sample.part, sample.view, sample.label, sample.split, GOOD]
        rows.append([*own, *(sample.metadata.get(field, "") for field in fields)])
    write_table(root / MANIFEST, (list(map(guarded, row)) for row in rows))
    read_manifest(root / MANIFEST, root)  # refuses a field of the metadata that reads as one of its own columns


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """The byte order mark makes Excel read UTF-8."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


def good_classes(
    samples: Sequence[Sample], classes: Collection[str], stated: Sequence[str] | None
) -> Sequence[str] | None:
    """As the user states them, or else the manifest."""
    in_column = {sample.metadata[GOOD_CLASS].casefold() for sample in samples if GOOD_CLASS in sample.metadata}
    if stated is None and in_column:
        return [name for name in classes if name.casefold() in in_column]
    return stated


def restored(sample: Sample, annotation: Annotation | None) -> tuple[Sample, Annotation | None]:
    """With the checked area back in the annotation, and no column of ours left in the metadata."""
    metadata = {field: cell for field, cell in sample.metadata.items() if field not in (GOOD_CLASS, _AREA)}
    if annotation and (area := sample.metadata.get(_AREA)):
        if not re.fullmatch(r"(\d+(\.\d+)?( |$)){4}", area):
            raise DataError(f"The {_AREA} of {sample.path} is {area!r}, but must be four numbers, as in 0 0 640 480.")
        left, top, right, bottom = map(float, area.split())
        annotation = replace(annotation, area=(left, top, right, bottom))
    return replace(sample, metadata=metadata), annotation
