"""A CSV file that gives each frame's part, and optionally its view, label and split."""

from dataclasses import dataclass
from pathlib import Path

from sightgate.data.tables import read_table
from sightgate.errors import DataError

_ALIASES = {"file": "path", "filename": "path", "image": "path", "class": "label", "part_id": "part", "part id": "part"}


@dataclass(frozen=True, kw_only=True)
class Entry:
    where: str
    path: Path
    part: str
    view: str | None
    label: str | None
    split: str | None


def read_manifest(manifest: Path, root: Path) -> list[Entry]:
    """Paths are relative to `root`. A column that is there must be filled in every row."""
    entries: dict[Path, Entry] = {}
    for row in read_table(manifest, ("path", "part"), _ALIASES):
        path = root / row["path"].replace("\\", "/")
        if path in entries:
            raise DataError(f"{row.where}: {row['path']} is listed twice.")
        view, label, split = (row[column] if column in row.cells else None for column in ("view", "label", "split"))
        entries[path] = Entry(where=row.where, path=path, part=row["part"], view=view, label=label, split=split)
    return list(entries.values())
