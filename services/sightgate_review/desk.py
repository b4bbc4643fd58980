"""What every part of the review service works with."""

import contextlib

import sqlalchemy as sql

from sightgate.adapters import lines, queries
from sightgate.adapters.catalogue import Release
from sightgate.adapters.resources import Resources, Work
from sightgate.errors import ModelError, NotFoundError
from sightgate.recipe import Recipe
from sightgate.rules.products import line_of
from sightgate.v1 import events_pb2 as pb

OWNER = "review"


class Desk(Resources):
    def writing(self, scope: str) -> contextlib.AbstractContextManager[Work]:
        """One writer at a time for each line's queues, labels and tallies, whatever the product."""
        return self.alone(f"{OWNER}/{line_of(scope)}")

    def release_of(self, decision: pb.Decision) -> Release:
        """A part whose recipe cannot be read must still reach a person."""
        try:
            return self.catalogue.release(decision.recipe)
        except ModelError:
            return Release(decision.recipe, Recipe(line="unknown", product=decision.product or None), None)

    def release_for(self, connection: sql.Connection, scope: str) -> Release:
        return self.catalogue.release(lines.product(connection, scope).recipe)


def standing_of(connection: sql.Connection, inspection: str) -> pb.Decision:
    if found := queries.standing(connection, [inspection]):
        return found[inspection]
    raise NotFoundError("There is no such part, or it has no decision yet.")
