"""Makes a version of all that a line has labelled or imported."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sql

from sightgate.adapters.database import upsert
from sightgate.adapters.store import Store
from sightgate.adapters.tables.retraining import datasets, imports, splits
from sightgate.events.convert import timestamp
from sightgate.progress import Progress
from sightgate.rules.draw import steady_draw
from sightgate_retraining.datasets.labelled import labelled_parts, reweigh
from sightgate_retraining.datasets.version import Example, Split, Version
from sightgate_retraining.workshop import Workshop

_LISTED = 10


def build_version(workshop: Workshop, name: str, progress: Progress) -> Version:
    """The same labels give the same version."""
    line = workshop.line(name)
    with workshop.database.snapshot() as connection:
        labelled, earlier = list(labelled_parts(connection, line)), listing(connection, name)
        imported = connection.scalars(sql.select(imports.c.example).where(imports.c.line == name)).all()
    last = Version.read(workshop.store, earlier[0]["id"]).examples if earlier else ()
    copied = {shot.key for example in last for shot in example.shots}
    examples = [Example.model_validate_json(example) for example in imported]
    for example in progress.track(labelled, "Copying frames", len(labelled)):
        # Its frames may have been deleted before it was labelled.
        with contextlib.suppress(FileNotFoundError):
            examples.append(_with_own_frames(workshop.store, example, copied))
    share = line.settings.gate_share
    drawn: dict[str, Split] = {
        e.part: "gate" if steady_draw(f"split/{name}/{e.part}") < share else "train" for e in examples
    }
    with workshop.writing(name) as work:
        split_of = fix_splits(work.connection, name, drawn)
        placed = [example.model_copy(update={"split": split_of[example.part]}) for example in examples]
        weighted = reweigh(work.connection, line, placed)
    version = Version(line=name, examples=tuple(sorted(weighted, key=lambda example: example.id)))
    version.write(workshop.store)
    with workshop.writing(name) as work:
        row = {"id": version.id, "line": name, "created_at": work.now, "summary": json.dumps(version.summary())}
        if work.connection.execute(
            upsert(work.connection, datasets).on_conflict_do_nothing().returning(datasets.c.id), row
        ).first():
            work.log("dataset", "", id=version.id, **version.summary())
    return version


def fix_splits(connection: sql.Connection, line: str, wanted: Mapping[str, Split]) -> dict[str, Split]:
    """By part. One that has a split keeps it."""
    known = {row.part: row.split for row in connection.execute(splits.select().where(splits.c.line == line))}
    if new := [{"line": line, "part": part, "split": split} for part, split in wanted.items() if part not in known]:
        connection.execute(splits.insert(), new)
    return {**wanted, **known}


def listing(connection: sql.Connection, line: str) -> Sequence[dict[str, Any]]:
    """The newest first."""
    query = datasets.select().where(datasets.c.line == line).order_by(datasets.c.created_at.desc()).limit(_LISTED)
    return [
        {"id": row.id, "created_at": timestamp(row.created_at).ToJsonString(), **json.loads(row.summary)}
        for row in connection.execute(query)
    ]


def _with_own_frames(store: Store, example: Example, copied: set[str]) -> Example:
    """Retention never touches the copies."""
    shots = [shot.model_copy(update={"key": f"examples/{shot.key.removeprefix('frames/')}"}) for shot in example.shots]
    for original, copy in zip(example.shots, shots, strict=True):
        if copy.key not in copied:
            store.put(copy.key, store.get(original.key))
    return example.model_copy(update={"shots": tuple(shots)})
