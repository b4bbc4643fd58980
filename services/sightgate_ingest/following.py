"""Keeps each line on the model that is in force. A model is loaded and tested before any frame is stamped with it."""

import logging
from collections.abc import Callable, Sequence

from sightgate.adapters import lines, releases
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database
from sightgate.errors import ModelError
from sightgate.recipe import Recipe

_log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self, recipes: Sequence[Recipe], database: Database, catalogue: Catalogue, load: Callable[[str], object]
    ) -> None:
        """Each recipe's `model` is the id of a model in the catalogue."""
        self.lines: dict[str, Release] = {}
        self._recipes, self._database, self._catalogue, self._load = recipes, database, catalogue, load
        self._followed = -1
        for recipe in recipes:
            self._switch(recipe)

    def follow(self) -> None:
        with self._database.reading() as connection:
            count = releases.count(connection)
        if count != self._followed:
            for recipe in self._recipes:
                try:
                    self._switch(recipe)
                except ModelError as error:
                    _log.error(
                        "The line %s keeps its model, because the new one cannot be used: %s", recipe.line, error
                    )
            self._followed = count

    def _switch(self, recipe: Recipe) -> None:
        base = recipe.model or ""
        with self._database.reading() as connection:
            history = releases.history(connection, recipe.line, base)
        if stack := releases.standing(history):
            # An acceptance of an unmet bound was for the model that it came with.
            accepted_by = recipe.accepted_by and (stack[-1].approved_by or None)
            recipe = recipe.model_copy(update={"model": stack[-1].model, "accepted_by": accepted_by})
        if (before := self.lines.get(recipe.line)) and before.recipe == recipe:
            return
        if recipe.model:
            self._load(recipe.model)
        release = self._catalogue.stamp(recipe)
        lines.register(self._database, release, base, history[-1].approved_by if history else None)
        self.lines[recipe.line] = release
