"""Checks the record against itself, and against heads that were exported earlier."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sql
from pydantic import BaseModel

from sightgate.adapters.chain import Entry, link, table_of
from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import chains, records


class Head(BaseModel):
    length: int
    hash: str


class Heads(BaseModel):
    """Kept where the ledger's users cannot change it, this shows a rewrite that recomputed every hash."""

    format: Literal[1]
    chains: dict[str, Head]


@dataclass
class Findings:
    chains: int = 0
    rows: int = 0
    problems: list[str] = field(default_factory=list)
    # Exported heads whose rows have expired since.
    unchecked: list[str] = field(default_factory=list)


def export_heads(database: Database) -> Heads:
    with database.reading() as connection:
        rows = connection.execute(chains.select().order_by(chains.c.name))
        return Heads(format=1, chains={row.name: Head(length=row.length, hash=row.head) for row in rows})


def verify(database: Database, exported: Heads | None = None) -> Findings:
    """Safe beside a running line."""
    earlier = exported.chains if exported else {}
    with database.snapshot() as connection:
        known = {row.name: row for row in connection.execute(chains.select().order_by(chains.c.name))}
        expiries = connection.execute(records.select().where(records.c.kind == "expiry").order_by(records.c.position))
        checkpoints = {entry.details["chain"]: entry.details for entry in map(Entry.of, expiries)}
        findings = Findings(chains=len(known))
        findings.problems += [f"{name}: the chain is gone." for name in {*earlier, *checkpoints} - set(known)]
        for table in (decisions, records):
            strays = connection.scalars(sql.select(table.c.chain).distinct())
            foreign = [name for name in strays if name not in known or table_of(name) is not table]
            findings.problems += [f"{name}: {table.name} has rows of this chain, but no head." for name in foreign]
        for name, chain in known.items():
            findings.rows += chain.length - chain.expired
            found = _problems(connection, chain, checkpoints.get(name, {}), earlier.get(name))
            findings.problems += [f"{name}: {problem}" for problem in found]
            if name in earlier and earlier[name].length < chain.expired:
                findings.unchecked.append(name)
    return findings


def _problems(
    connection: sql.Connection, chain: sql.Row[Any], expiry: Mapping[str, Any], earlier: Head | None
) -> Iterator[str]:
    if (chain.expired, chain.checkpoint) != (expiry.get("through", 0), expiry.get("hash", "")):
        yield f"rows up to {chain.expired} are gone, but no such expiry is on record."
    table, position, previous = table_of(chain.name), chain.expired, chain.checkpoint
    at_export = previous if earlier and earlier.length == position else None
    query = table.select().where(table.c.chain == chain.name).order_by(table.c.position)
    for row in connection.execute(query.execution_options(yield_per=1000)).mappings():
        if row["position"] != position + 1:
            yield f"row {position + 1} was removed; the next is row {row['position']}."
        elif link(previous, row) != row["hash"]:
            yield f"row {row['position']} was edited" + (
                f" (inspection {row['inspection']})." if row["inspection"] else "."
            )
        position, previous = row["position"], row["hash"]
        if earlier and earlier.length == position:
            at_export = previous
    if (position, previous) != (chain.length, chain.head):
        yield f"its rows end at {position}, and do not match its head at {chain.length}."
    if earlier and earlier.length >= chain.expired and at_export != earlier.hash:
        yield f"row {earlier.length} is not what it was when the heads were exported."
