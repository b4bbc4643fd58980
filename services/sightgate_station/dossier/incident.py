"""One part's whole record as a ZIP file that needs no Sightgate to read."""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from google.protobuf.json_format import MessageToDict

from sightgate.adapters import queries, verification
from sightgate.adapters.chain import Entry
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import records
from sightgate.attribution.stored import derived_keys
from sightgate.errors import SightgateError
from sightgate.events.convert import seconds
from sightgate.runtime.package import CARD, CHECKSUMS
from sightgate.v1 import events_pb2 as pb
from sightgate_station.backends import Backend
from sightgate_station.replay import Replayer

FORMAT = 1
# What happened on the line for this long before and after the part was captured.
CONTEXT_SECONDS = 24 * 3600


def write_incident(backend: Backend, part: str, path: Path) -> list[str]:
    """Return the keys of files that the record names and the store no longer has."""
    inspections, replayer = queries.inspections_of(backend.database, part), Replayer(backend)
    told: dict[str, Any] = {"format": FORMAT, "part": part, "inspections": {}, "missing": []}
    files: dict[str, bytes] = {}
    for inspection in inspections:
        with backend.database.reading() as connection:
            standing = queries.standing(connection, [inspection])[inspection]
            own = _rows(connection, standing)
            entries = [
                Entry.of(row) for row in connection.execute(records.select().where(records.c.inspection == inspection))
            ]
        told["inspections"][inspection] = own | {"replay": _replayed(replayer, inspection)}
        derived = [key for result in standing.frames for key in derived_keys(backend.store, result.frame)]
        for key in dict.fromkeys([*_named_keys(standing, entries), *derived]):
            try:
                files[key] = backend.store.get(key)
            except FileNotFoundError:
                told["missing"] += [] if key in derived else [key]
    told["heads"] = verification.export_heads(backend.database).model_dump()
    files["incident.json"] = json.dumps(told, indent=1, default=bytes.hex).encode()
    listed = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in files.items())
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        for name, content in (files | {CHECKSUMS: listed.encode()}).items():
            bundle.writestr(name, content)
    return list(told["missing"])


def _rows(connection: sql.Connection, standing: pb.Decision) -> dict[str, Any]:
    """Rows as they are stored, each with the hash before it, so that anyone can check its own."""

    def chained(table: sql.Table, *conditions: sql.ColumnElement[bool]) -> list[dict[str, Any]]:
        before = table.alias()
        previous = sql.select(before.c.hash).where(
            before.c.chain == table.c.chain, before.c.position == table.c.position - 1
        )
        query = sql.select(table, previous.scalar_subquery().label("previous")).where(*conditions)
        return [dict(row) for row in connection.execute(query.order_by(table.c.sequence)).mappings()]

    revisions, at = chained(decisions, decisions.c.inspection == standing.inspection), seconds(standing.captured_at)
    of_line = records.c.kind.in_(("recipe", "release", "changeover", "stop", "resume", "alert", "acknowledged")) & (
        records.c.line == standing.line
    )
    return {
        "revisions": [
            MessageToDict(pb.Decision.FromString(row["event"]), preserving_proto_field_name=True) for row in revisions
        ],
        "decision_rows": revisions,
        "records": chained(records, records.c.inspection == standing.inspection),
        "line_records": chained(
            records,
            of_line,
            records.c.inspection == "",
            records.c.at.between(at - CONTEXT_SECONDS, at + CONTEXT_SECONDS),
        ),
    }


def _named_keys(standing: pb.Decision, entries: list[Entry]) -> Iterator[str]:
    """The model's card, but not its other files: those hold training frames."""
    yield from (result.frame.key for result in standing.frames if result.frame.key)
    yield from (f"recipes/{result.frame.recipe}.json" for result in standing.frames)
    yield from (f"models/{standing.model}/{name}" for name in (CARD, CHECKSUMS) if standing.model)
    yield from (
        drawn["mask"] for entry in entries for drawn in entry.details.get("marks", {}).values() if drawn["mask"]
    )


def _replayed(replayer: Replayer, inspection: str) -> str:
    try:
        differences = {name for revision in replayer.replay(inspection) for name in revision.differences}
    except SightgateError as error:
        return str(error)
    return f"differs in: {', '.join(sorted(differences))}" if differences else "reproduced"
