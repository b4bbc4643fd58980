"""What any service may read of another's tables."""

from collections.abc import Collection

import sqlalchemy as sql

from sightgate.adapters.chain import DECISIONS
from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import decisions, inspections, journal
from sightgate.adapters.tables.record import chains
from sightgate.adapters.tables.review import tallies
from sightgate.errors import NotFoundError
from sightgate.v1 import events_pb2 as pb

_NAMED = sql.bindparam("inspection", type_=sql.String)
_LINE_OF = sql.select(journal.c.line).where(journal.c.inspection == _NAMED)
_REVISIONS = sql.select(decisions.c.event).where(decisions.c.inspection == _NAMED).order_by(decisions.c.revision)


def accepted_on(database: Database, inspection: str) -> str | None:
    """The line, or None if there is no such inspection. An uploaded case is on the line ""."""
    with database.reading() as connection:
        line: str | None = connection.scalar(_LINE_OF, {"inspection": inspection})
    return line


def standing(connection: sql.Connection, ids: Collection[str]) -> dict[str, pb.Decision]:
    """The highest revision of those that have one, with any evidence that has come in since."""
    states = connection.scalars(sql.select(inspections.c.state).where(inspections.c.inspection.in_(ids)))
    return {state.inspection: state for state in map(pb.Decision.FromString, states) if state.revision}


def is_of(line: str, product: str) -> sql.ColumnElement[bool]:
    """Whether a row of `decisions` is about a part that is known to be of this product."""
    own = sql.select(inspections.c.product).where(inspections.c.inspection == decisions.c.inspection)
    return (decisions.c.line == line) & (own.scalar_subquery() == product)


def longest_waits(database: Database) -> dict[str, float]:
    """By line, the age of the oldest part with a frame that is not scored. Any over an hour old may be lost."""
    query = sql.select(journal.c.line, sql.func.min(inspections.c.unscored_since)).group_by(journal.c.line)
    query = query.join_from(inspections, journal, journal.c.inspection == inspections.c.inspection)
    with database.reading() as connection:
        now = database.now(connection)
        found = connection.execute(query.where(inspections.c.unscored_since > now - 3600))
        return {line: max(0, now - since) for line, since in found}


def tallied(connection: sql.Connection, kind: str, scope: str) -> dict[str, float]:
    """The review service's sums that are not zero, such as labels by class or waiting parts by pile."""
    query = tallies.select().where(tallies.c.kind == kind, tallies.c.line == scope, tallies.c.value != 0)
    return {row.name: row.value for row in connection.execute(query)}


def revisions(database: Database, inspection: str) -> list[pb.Decision]:
    """Oldest first."""
    with database.reading() as connection:
        return [pb.Decision.FromString(event) for event in connection.scalars(_REVISIONS, {"inspection": inspection})]


def decisions_after(database: Database, sequence: int, limit: int) -> list[tuple[int, pb.Decision]]:
    query = sql.select(decisions.c.sequence, decisions.c.event).where(decisions.c.sequence > sequence)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(decisions.c.sequence).limit(limit))
        return [(row.sequence, pb.Decision.FromString(row.event)) for row in rows]


def last_positions(database: Database, lines: Collection[str]) -> dict[str, int]:
    """How many revisions each line has had."""
    names = {f"{DECISIONS}/{line}": line for line in lines}
    with database.reading() as connection:
        found = connection.execute(sql.select(chains.c.name, chains.c.length).where(chains.c.name.in_(names)))
        return dict.fromkeys(lines, 0) | {names[row.name]: row.length for row in found}


def decisions_between(database: Database, line: str, after: int, through: int) -> list[tuple[int, pb.Decision]]:
    """By position in the line's chain. Unlike sequences, positions are committed in order."""
    wanted = (decisions.c.chain == f"{DECISIONS}/{line}") & decisions.c.position.between(after + 1, through)
    query = sql.select(decisions.c.position, decisions.c.event).where(wanted).order_by(decisions.c.position)
    with database.reading() as connection:
        return [(row.position, pb.Decision.FromString(row.event)) for row in connection.execute(query)]


def inspections_of(database: Database, part: str) -> list[str]:
    """`part` is a part's name or an inspection's id. Oldest first."""
    named = (decisions.c.part == part) | (decisions.c.inspection == part)
    with database.reading() as connection:
        found = connection.scalars(sql.select(decisions.c.inspection).where(named).order_by(decisions.c.sequence)).all()
    if not found:
        raise NotFoundError(f"There is no decision on a part or inspection named {part!r}.")
    return list(dict.fromkeys(found))
