"""Each line's recipe in use, and whether it is stopped.

A stop is written straight to the ledger, by whoever orders it: it must not queue behind the frames that it is to hold.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain, changeovers
from sightgate.adapters.catalogue import Release
from sightgate.adapters.database import Database, upsert
from sightgate.adapters.tables.ledger import lines, products
from sightgate.errors import NotFoundError
from sightgate.rules.products import line_of, scope_of

_STOPPED = sql.select(lines.c.line, lines.c.note).where(lines.c.is_stopped)


def register(
    database: Database,
    release: Release,
    base: str | None = None,
    approved_by: str | None = None,
    *,
    is_loaded: bool = True,
) -> None:
    """Put a new recipe, and a new model, on record. One that is loaded becomes the line's, if its product is in force.

    Where a release put the model in force, `base` is the one in the recipe's file. Nobody approves an automatic one.
    """
    line, product, model = release.recipe.line, release.recipe.product or "", release.recipe.model or ""
    values = {"recipe": release.version, "model": model, "base": model if base is None else base}
    running = {"line": line, "is_stopped": False, "switched_by": "", "switched_at": 0, "note": ""}
    with database.transaction() as connection:
        database.lock(connection, f"line/{line}")
        connection.execute(upsert(connection, lines).on_conflict_do_nothing(), values | running)
        if is_loaded and changeovers.latest(connection, line).product == product:
            connection.execute(lines.update().where(lines.c.line == line), values)
        before = connection.execute(products.select().where(products.c.scope == release.recipe.scope)).first()
        if before and (before.recipe, before.base) == (release.version, values["base"]):
            return
        named = {"scope": release.recipe.scope, "line": line, "product": product, "is_offered": True}
        insert = upsert(connection, products).values(values | named)
        connection.execute(insert.on_conflict_do_update(index_elements=["scope"], set_=values))
        details: dict[str, dict[str, object]] = {
            "recipe": {"version": release.version, "settings": release.recipe.model_dump(mode="json")}
        }
        if model != (replaces := before.model if before else ""):
            told = {"model": model, "replaces": replaces, "product": product}
            details["release"] = {**told, "is_automatic": approved_by == ""}
        now = database.now(connection)
        entries = [
            chain.Entry(at=now, kind=kind, actor=approved_by or "" if kind == "release" else "", line=line, details=own)
            for kind, own in details.items()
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


def all_products(connection: sql.Connection) -> Sequence[sql.Row[Any]]:
    """Those that are no longer offered too."""
    return connection.execute(products.select().order_by(products.c.line, products.c.product)).all()


def product(connection: sql.Connection, scope: str) -> sql.Row[Any]:
    if row := connection.execute(products.select().where(products.c.scope == scope)).first():
        return row
    if known := [scope_of(line_of(scope), name) for name in changeovers.offered(connection, line_of(scope))]:
        raise NotFoundError(f"There is no {scope!r}. Name the line as {' or '.join(known)}.")
    raise NotFoundError(f"There is no line {scope!r}. A line exists once `sightgate serve` has run its recipe.")
