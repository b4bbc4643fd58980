"""Each line's recipe in use, and whether it is stopped.

A stop is written straight to the ledger, by whoever orders it: it must not queue behind the frames that it is to hold.
"""

import sqlalchemy as sql

from sightgate.adapters import chain
from sightgate.adapters.catalogue import Release
from sightgate.adapters.database import Database
from sightgate.adapters.tables.ledger import lines

_STOPPED = sql.select(lines.c.line, lines.c.note).where(lines.c.is_stopped)


def register(database: Database, release: Release, base: str | None = None, approved_by: str | None = None) -> None:
    """Put a new recipe, and a new model, on record.

    Where a release put the model in force, `base` is the one in the recipe's file. Nobody approves an automatic one.
    """
    line, model = release.recipe.line, release.recipe.model
    with database.transaction() as connection:
        database.lock(connection, f"line/{line}")
        now, before = database.now(connection), connection.execute(lines.select().where(lines.c.line == line)).first()
        values = {"recipe": release.version, "model": model or "", "base": model or "" if base is None else base}
        if before and (before.recipe, before.base) == (release.version, values["base"]):
            return
        if before:
            connection.execute(lines.update().where(lines.c.line == line), values)
        else:
            running = {"is_stopped": False, "switched_by": "", "switched_at": 0, "note": ""}
            connection.execute(lines.insert(), values | running | {"line": line})
        details: dict[str, dict[str, object]] = {
            "recipe": {"version": release.version, "settings": release.recipe.model_dump(mode="json")}
        }
        if values["model"] != (before.model if before else ""):
            replaces = before.model if before else ""
            details["release"] = {"model": values["model"], "replaces": replaces, "is_automatic": approved_by == ""}
        entries = [
            chain.Entry(
                at=now, kind=kind, actor=approved_by or "" if kind == "release" else "", line=line, details=told
            )
            for kind, told in details.items()
        ]
        chain.log(connection, "ingest", *entries)


def switch(connection: sql.Connection, line: str, *, stop: bool, by: str, note: str, at: float) -> bool:
    """False if nothing changed. An order from before the last change is a repeat, and is ignored."""
    due = (lines.c.line == line) & (lines.c.is_stopped != stop) & (lines.c.switched_at <= at)
    values = {"is_stopped": stop, "switched_by": by, "switched_at": at, "note": note}
    if not connection.execute(lines.update().where(due).values(values)).rowcount:
        return False
    entry = chain.Entry(at=at, kind="stop" if stop else "resume", actor=by, line=line, details={"note": note})
    chain.log(connection, "stops", entry)
    return True


def stopped(connection: sql.Connection) -> dict[str, str]:
    """Why each was stopped."""
    return {row.line: row.note for row in connection.execute(_STOPPED)}


def models(connection: sql.Connection) -> set[str]:
    return set(connection.scalars(sql.select(lines.c.model)))


def recipes(connection: sql.Connection) -> dict[str, str]:
    """Versions by line."""
    return {row.line: row.recipe for row in connection.execute(sql.select(lines.c.line, lines.c.recipe))}
