"""Shorthand for the migrations."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text


def create(table: str, keys: str, *optional: Column[Any], **required: Any) -> None:
    """`keys` names the text columns of the primary key, or is "sequence" for a counter."""
    kind = BigInteger().with_variant(Integer, "sqlite") if keys == "sequence" else Text()
    columns: list[Column[Any]] = [Column(name, kind, primary_key=True) for name in keys.split()]
    columns += [Column(name, own, nullable=False) for name, own in required.items()]
    op.create_table(table, *columns, *optional, sqlite_autoincrement=keys == "sequence")


def index(table: str, *, unique: bool = False, **indexes: str) -> None:
    for name, columns in indexes.items():
        op.create_index(f"{table}_{name}", table, columns.split(), unique=unique)


def texts(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), Text)
