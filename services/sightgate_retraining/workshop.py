"""What every part of the retraining service works with."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain, lines, releases, resources
from sightgate.adapters.catalogue import Release
from sightgate.retraining_settings import RetrainingSettings

OWNER = "retraining"


@dataclass(frozen=True, kw_only=True)
class Line:
    """A line as it runs one product. Its other products are strangers to it."""

    # The scope.
    name: str
    # What ingest stamps on the product's frames.
    release: Release
    # The model that the recipe's file names, and the one that is in force. Empty for none.
    base: str
    model: str

    @property
    def about(self) -> dict[str, Any]:
        """How an event names it."""
        return {"line": self.release.recipe.line, "product": self.release.recipe.product or ""}

    @property
    def settings(self) -> RetrainingSettings:
        return self.release.recipe.retraining


@dataclass(frozen=True)
class Work(resources.Work):
    line: Line

    def log(self, kind: str, actor: str, **details: Any) -> None:
        entry = chain.Entry(at=self.now, kind=kind, actor=actor, line=self.line.name, details=details)
        chain.log(self.connection, OWNER, entry)


class Workshop(resources.Resources):
    @contextlib.contextmanager
    def writing(self, line: str) -> Iterator[Work]:
        with self.alone(f"{OWNER}/{line}") as work:
            yield Work(work.connection, work.events, work.now, self._find(work.connection, line))

    def line(self, name: str) -> Line:
        with self.database.reading() as connection:
            return self._find(connection, name)

    def lines(self) -> list[Line]:
        with self.database.reading() as connection:
            return [self._of(connection, row) for row in lines.all_products(connection) if row.is_offered]

    def _find(self, connection: sql.Connection, name: str) -> Line:
        return self._of(connection, lines.product(connection, name))

    def _of(self, connection: sql.Connection, row: sql.Row[Any]) -> Line:
        model = releases.model_in_force(connection, row.scope, row.base)
        return Line(name=row.scope, release=self.catalogue.release(row.recipe), base=row.base, model=model)
