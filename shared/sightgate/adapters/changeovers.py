"""Which product each line runs. A changeover is ordered straight in the ledger, and ingest carries it out."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain
from sightgate.adapters.database import Database, upsert
from sightgate.adapters.tables.ledger import changeovers, lines, products
from sightgate.errors import NotFoundError, RefusedError
from sightgate.rules.products import Changeover, product_at_start

_POLL_SECONDS = 0.05
_COLUMNS = [changeovers.c[name] for name in Changeover.__dataclass_fields__]
_TURNS = sql.select(sql.func.sum(changeovers.c.turn))


def latest(connection: sql.Connection, line: str) -> Changeover:
    row = connection.execute(sql.select(*_COLUMNS).where(changeovers.c.line == line)).first()
    return Changeover(**row._asdict()) if row else Changeover()


def count(connection: sql.Connection) -> int:
    """It changes with every step of a changeover on any line."""
    return connection.scalar(_TURNS) or 0


def unfinished(connection: sql.Connection) -> set[str]:
    """The lines that hold every part, because they have no product in force."""
    return set(connection.scalars(sql.select(changeovers.c.line).where(~changeovers.c.is_done)))


def offered(connection: sql.Connection, line: str) -> dict[str, str]:
    """The recipes' versions by product. A recipe that names no product is under ""."""
    query = products.select().where(products.c.line == line, products.c.is_offered).order_by(products.c.product)
    return {row.product: row.recipe for row in connection.execute(query)}


def describe(connection: sql.Connection, line: str) -> dict[str, Any]:
    if (recipe := connection.scalar(sql.select(lines.c.recipe).where(lines.c.line == line))) is None:
        raise NotFoundError(f"There is no line {line!r}.")
    found = latest(connection, line)
    return {
        "product": found.product or None,
        "state": found.state,
        "fault": found.fault or None,
        "recipe": recipe if found.is_done else None,
        "ordered_by": found.ordered_by or None,
        "products": list(filter(None, offered(connection, line))),
    }


def order(database: Database, line: str, product: str, by: str, *, must_obey: bool = False) -> bool:
    """From this commit on, no frame is judged as the product before. Ordering a failed one again retries it.

    An unknown product is an error. With `must_obey` it is a changeover that has failed, and the result is False.
    """
    with database.transaction() as connection:
        database.lock(connection, f"line/{line}")
        known = describe(connection, line)["products"]
        if product not in known and not must_obey:
            has = f"Its products are {', '.join(known)}." if known else "Its recipe names none."
            raise NotFoundError(f"The line {line} has no product {product!r}. {has}")
        if (before := latest(connection, line)).product != product or before.fault:
            after = _ordered(before, product, by, now := database.now(connection))
            _write(connection, line, after if product in known else _lacking(after, known), now)
    return product in known


def offer_only(database: Database, line: str, given: Collection[str]) -> None:
    """These are the line's products now. Between several, somebody has to choose."""
    with database.transaction() as connection:
        database.lock(connection, f"line/{line}")
        connection.execute(
            products.update().where(products.c.line == line).values(is_offered=products.c.product.in_(given))
        )
        if (before := latest(connection, line)).product in given:
            return
        only = product_at_start(before, given)
        after = _lacking(before, given) if only is None else _ordered(before, only, "", 0)
        if after != before:
            _write(connection, line, after, database.now(connection))


def conclude(database: Database, line: str, seen: Changeover, *, recipe: str = "", fault: str = "") -> None:
    """With the `recipe` that is ready, or a `fault`. Nothing happens if another order or replica came first."""
    with database.transaction() as connection:
        database.lock(connection, f"line/{line}")
        if latest(connection, line) == seen:
            after = replace(seen, is_done=not fault, fault=fault)
            _write(connection, line, after, database.now(connection), recipe)


async def wait_for(database: Database, line: str, product: str, patience: float) -> dict[str, Any]:
    """After an order. Its `state` is then "done", or "pending" if the patience ran out."""

    def look() -> dict[str, Any]:
        with database.reading() as connection:
            return describe(connection, line)

    give_up = time.monotonic() + patience
    while (found := await asyncio.to_thread(look))["state"] == "pending" and time.monotonic() < give_up:  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    if found["product"] != product:
        raise RefusedError(f"Meanwhile {found['ordered_by']} changed the line {line} over to {found['product']}.")
    if found["fault"]:
        raise RefusedError(f"Every part on {line} is held, because {found['fault']}")
    return found


def _ordered(before: Changeover, product: str, by: str, at: float) -> Changeover:
    previous = before.product if before.is_done else before.previous
    return Changeover(product=product, previous=previous, is_done=False, ordered_by=by, ordered_at=at, turn=before.turn)


def _lacking(changeover: Changeover, known: Collection[str]) -> Changeover:
    cause = f"the line has no recipe for {changeover.product!r}" if changeover.product else "no product has been chosen"
    return replace(changeover, is_done=False, fault=f"{cause}. Change over to {' or '.join(sorted(known))}.")


def _write(connection: sql.Connection, line: str, changeover: Changeover, now: float, recipe: str = "") -> None:
    values = asdict(changeover) | {"turn": changeover.turn + 1}
    insert = upsert(connection, changeovers).values(line=line, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["line"], set_=values))
    details = {
        "state": changeover.state,
        "from": changeover.previous,
        "to": changeover.product,
        "recipe": recipe or offered(connection, line).get(changeover.product, ""),
        "fault": changeover.fault,
    }
    entry = chain.Entry(at=now, kind="changeover", actor=changeover.ordered_by, line=line, details=details)
    chain.log(connection, "changeovers", entry)
