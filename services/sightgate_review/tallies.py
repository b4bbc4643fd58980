"""Running sums for each scope: a line, or one of its products."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

import sqlalchemy as sql

from sightgate.adapters.database import upsert
from sightgate.adapters.tables.review import tallies

Kind = Literal["pile", "class", "provenance", "shift", "audit"]


def add(connection: sql.Connection, kind: Kind, line: str, changes: Mapping[str, float]) -> None:
    if rows := [{"kind": kind, "line": line, "name": name, "value": by} for name, by in changes.items() if by]:
        insert = upsert(connection, tallies).values(rows)
        total = {"value": tallies.c.value + insert.excluded.value}
        connection.execute(insert.on_conflict_do_update(index_elements=["kind", "line", "name"], set_=total))


def one(connection: sql.Connection, kind: Kind, line: str, name: str) -> float:
    named = (tallies.c.kind == kind) & (tallies.c.line == line) & (tallies.c.name == name)
    return connection.scalar(sql.select(tallies.c.value).where(named)) or 0


def by_line(connection: sql.Connection, kind: Kind) -> dict[str, dict[str, float]]:
    """Those that are not zero."""
    query = tallies.select().where(tallies.c.kind == kind, tallies.c.value != 0)
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for row in connection.execute(query):
        found[row.line][row.name] = row.value
    return found
