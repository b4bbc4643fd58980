"""The append-only record. Each row's hash covers all of its columns and the row before it.

There is one chain for each owner and line, so lines never wait for each other.
"""

import hashlib
import json
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import sqlalchemy as sql

from sightgate.adapters.database import prepared_upsert
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import chains, records

DECISIONS = "decisions"
# One statement creates, locks and reads a head.
_CLAIM = prepared_upsert(
    chains,
    lambda insert: insert.on_conflict_do_update(index_elements=["name"], set_={"length": chains.c.length}).returning(
        chains.c.name, chains.c.length, chains.c.head
    ),
)
_INSERTS = {table: table.insert() for table in (decisions, records)}
_ADVANCE = chains.update().where(chains.c.name == sql.bindparam("chain"))


@dataclass(frozen=True, kw_only=True)
class Entry:
    at: float
    kind: str
    actor: str
    line: str = ""
    inspection: str = ""
    revision: int = 0
    outcome: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def of(cls, row: sql.Row[Any]) -> Entry:
        stored = {name: getattr(row, name) for name in cls.__dataclass_fields__}
        return cls(**stored | {"details": json.loads(row.details)})


def table_of(chain: str) -> sql.Table:
    return decisions if chain.partition("/")[0] == DECISIONS else records


def link(previous: str, row: Mapping[Any, Any]) -> str:
    covered = {str(name): value for name, value in row.items() if name not in ("sequence", "hash")}
    return hashlib.sha256(json.dumps([previous, covered], sort_keys=True, default=bytes.hex).encode()).hexdigest()


def log(connection: sql.Connection, owner: str, *entries: Entry) -> None:
    rows = [asdict(entry) | {"at": float(entry.at), "details": json.dumps(entry.details)} for entry in entries]
    append(connection, owner, rows)


def append(connection: sql.Connection, owner: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Each row has a `line`. Its chain stays locked until the transaction ends, so append last."""
    if not rows:
        return
    empty = {"length": 0, "head": "", "expired": 0, "checkpoint": ""}
    # In an order that cannot deadlock.
    names = sorted({f"{owner}/{row['line']}" for row in rows})
    found = connection.execute(_CLAIM(connection), [empty | {"name": name} for name in names])
    heads, linked = {name: {"chain": name, "length": length, "head": head} for name, length, head in found}, []
    for row in rows:
        head = heads[f"{owner}/{row['line']}"]
        head["length"] += 1
        placed = {**row, "chain": head["chain"], "position": head["length"]}
        head["head"] = link(head["head"], placed)
        linked.append(placed | {"hash": head["head"]})
    connection.execute(_INSERTS[table_of(owner)], linked)
    connection.execute(_ADVANCE, list(heads.values()))
