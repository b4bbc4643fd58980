"""A CSV file that gives each frame's part, and optionally its view, label, split and any metadata."""

from dataclasses import dataclass
from pathlib import Path

from sightgate.data.cells import as_typed
from sightgate.data.tables import read_table
from sightgate.errors import DataError

_ALIASES = {"file": "path", "filename": "path", "image": "path", "class": "label", "part_id": "part", "part id": "part"}
_OWN_COLUMNS = ("path", "part", "view", "label", "split", "")


@dataclass(frozen=True, kw_only=True)
class Entry:
    where: str
    path: Path
    part: str
    view: str | None
    label: str | None
    split: str | None
    metadata: dict[str, str]


def read_manifest(manifest: Path, root: Path) -> list[Entry]:
    """Paths are relative to `root`. A column that is there, metadata aside, must be filled in every row."""
    entries: dict[Path, Entry] = {}
    for row in read_table(manifest, ("path", "part"), _ALIASES):
        path = root / row["path"].replace("\\", "/")
        if path in entries:
            raise DataError(f"{row.where}: {row['path']} is listed twice.")
        view, label, split = (
            as_typed(row[column]) if column in row.cells else None for column in ("view", "label", "split")
        )
        metadata = {
            as_typed(column): as_typed(cell)
            for column, cell in row.cells.items()
            if cell and column not in _OWN_COLUMNS
        }
        entries[path] = Entry(
            where=row.where,
            path=path,
            part=as_typed(row["part"]),
            view=view,
            label=label,
            split=split,
            metadata=metadata,
        )
    return list(entries.values())
