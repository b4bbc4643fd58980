"""Which model a line's product should use: the one in its recipe's file, until a release replaces it."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from sightgate.adapters.tables.retraining import releases

_COUNT = sql.select(sql.func.count()).select_from(releases)


def history(connection: sql.Connection, scope: str, base: str) -> list[sql.Row[Any]]:
    """Releases and rollbacks since the recipe's file named `base`, oldest first."""
    query = releases.select().where(releases.c.line == scope, releases.c.base == base)
    return list(connection.execute(query.order_by(releases.c.sequence)))


def standing(rows: Sequence[sql.Row[Any]]) -> list[sql.Row[Any]]:
    """Of a `history`, the releases that have not been rolled back. The last is in force."""
    stack: list[sql.Row[Any]] = []
    for row in rows:
        stack = stack[:-1] if row.is_rollback else [*stack, row]
    return stack


def model_in_force(connection: sql.Connection, scope: str, base: str) -> str:
    """Empty if the line has none."""
    return str(stack[-1].model) if (stack := standing(history(connection, scope, base))) else base


def count(connection: sql.Connection) -> int:
    """It changes with every release on any line."""
    return connection.execute(_COUNT).scalar_one()
