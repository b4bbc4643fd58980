"""A claim is a lease: nobody else gets the part while it lasts, and an abandoned part returns."""

from collections.abc import Collection
from typing import Any

from sightgate.adapters.resources import Work
from sightgate.adapters.tables.review import items as table
from sightgate.errors import RefusedError
from sightgate.rules.access import Identity
from sightgate_review import items
from sightgate_review.desk import Desk, standing_of
from sightgate_review.items import Item

LEASE_SECONDS = 90


def claim_next(desk: Desk, who: Identity, pile: str, line: str | None, skip: Collection[str]) -> Item | None:
    with desk.database.transaction() as connection:
        now = desk.database.now(connection)
        open_to = [table.c.pile == pile, items.is_free_for(who.name, now), table.c.first_by != who.name]
        query = table.select().where(*open_to, table.c.id.not_in(skip), *([table.c.line == line] if line else []))
        first = query.order_by(table.c.due, table.c.calm).limit(1).with_for_update(skip_locked=True)
        if item := connection.execute(first).first():
            connection.execute(table.update().where(table.c.id == item.id), lease(who, now))
        return item


def claim_part(desk: Desk, who: Identity, inspection: str) -> Item:
    """Whatever its outcome, so that any decision can be overridden."""
    with desk.database.reading() as connection:
        line = standing_of(connection, inspection).line
    with desk.writing(line) as work:
        standing, item = standing_of(work.connection, inspection), items.locked(work, inspection)
        if item is None:
            release = desk.release_of(standing)
            pile = items.pile_for(standing, release) if standing.awaits_person else items.OVERRIDE
            item = items.open_item(work, standing, release, pile, work.now)
        check_open_to(work, who, item)
        work.connection.execute(table.update().where(table.c.id == item.id), lease(who, work.now))
        return item


def keep(desk: Desk, who: Identity, renew: Collection[str], release: Collection[str]) -> list[str]:
    """Return those of `renew` that are still this person's."""
    with desk.database.transaction() as connection:
        mine, now = table.update().where(table.c.claimed_by == who.name), desk.database.now(connection)
        connection.execute(mine.where(table.c.id.in_(release)), items.UNCLAIMED)
        return list(connection.scalars(mine.where(table.c.id.in_(renew)).values(lease(who, now)).returning(table.c.id)))


def check_open_to(work: Work, who: Identity, item: Item) -> None:
    if item.pile == items.SENT:
        raise RefusedError("This part has just been answered. Open it again in a moment.")
    if item.claimed_by != who.name and item.claimed_until >= work.now:
        raise RefusedError(f"{item.claimed_by} has this part open.")


def lease(who: Identity, now: float) -> dict[str, Any]:
    return {"claimed_by": who.name, "claimed_until": now + LEASE_SECONDS}
