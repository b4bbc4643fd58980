"""Keeps each line on the product and the model in force.

A model is loaded and tested before any frame is stamped with it.
"""

import logging
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sightgate.adapters import changeovers, lines, releases
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database
from sightgate.errors import ModelError
from sightgate.recipe import Recipe, by_line
from sightgate.rules.products import product_at_start

_log = logging.getLogger(__name__)


class _Current(NamedTuple):
    release: Release
    # The model in the recipe's file, and who approved the one that has replaced it.
    base: str
    approved_by: str | None


class Follower:
    def __init__(
        self,
        recipes: Sequence[Recipe],
        database: Database,
        catalogue: Catalogue,
        load: Callable[[str], object],
        set_up: Callable[[Recipe], object] = lambda _: None,
    ) -> None:
        """Each recipe's `model` is the id of a model in the catalogue. `set_up` readies the cameras for a recipe."""
        self.lines: dict[str, Release] = {}
        self._database, self._catalogue, self._load, self._set_up = database, catalogue, load, set_up
        self._recipes: dict[str, Sequence[Recipe]] = {}
        self._followed: dict[str, tuple[int, int]] = {}
        # By scope, what this replica last put on record. Replicas whose files differ must not take turns at it.
        self._offered: dict[str, _Current] = {}
        self._in_use: dict[str, _Current] = {}
        self._lock = threading.Lock()
        for own in by_line(recipes).values():
            self.take_up(own)

    def take_up(self, recipes: Sequence[Recipe]) -> None:
        """All of one line's. If the model in force cannot be used, this raises and nothing has changed."""
        with self._lock:
            line, current = recipes[0].line, self._current(recipes)
            with self._database.reading() as connection:
                before = changeovers.latest(connection, line)
            if before.is_done and before.product in current:
                self._use(current[before.product])
            elif product_at_start(before, current) is not None:
                self._test(current[min(current)].release)
            self._recipes[line] = recipes
            for each in current.values():
                self._offer(each)
            changeovers.offer_only(self._database, line, list(current))
            # No frame is stamped with a product that is not in force, so any will do until one is.
            self.lines.setdefault(line, current[min(current)].release)
            self._follow(line, retry=True)

    def follow(self) -> None:
        """One line's outage is raised only after the others have been followed."""
        with self._database.reading() as connection:
            news = releases.count(connection), changeovers.count(connection)
        outage = None
        for line in [line for line in self._recipes if self._followed.get(line) != news]:
            try:
                with self._lock:
                    self._follow(line)
            except ModelError as error:
                _log.error("The line %s keeps its model, because the new one cannot be used: %s", line, error)
            except OSError as error:
                outage = error
                continue
            self._followed[line] = news
        if outage:
            raise outage

    def _follow(self, line: str, *, retry: bool = False) -> None:
        with self._database.reading() as connection:
            changeover = changeovers.latest(connection, line)
        others = self._current(self._recipes[line])
        wanted = others.pop(changeover.product, None)
        for each in others.values():
            self._offer(each)
        if changeover.fault and not (retry and wanted):
            if retry:
                _log.warning("Every part on %s is held, because %s", line, changeover.fault)
        elif wanted and changeover.is_done:
            if wanted != self._in_use.get(line):
                self._use(wanted)
        elif wanted:
            try:
                self._use(wanted)
            except ModelError as error:
                fault = f"the changeover to {changeover.product} failed: {error}"
                _log.error("Every part on %s is held, because %s", line, fault)
                changeovers.conclude(self._database, line, changeover, fault=fault)
            else:
                changeovers.conclude(self._database, line, changeover, recipe=wanted.release.version)

    def _use(self, current: _Current) -> None:
        recipe = current.release.recipe
        self._test(current.release)
        self._set_up(recipe)
        lines.register(self._database, *current)
        self.lines[recipe.line] = current.release
        self._in_use[recipe.line] = self._offered[recipe.scope] = current

    def _test(self, release: Release) -> None:
        if release.recipe.model:
            self._load(release.recipe.model)

    def _offer(self, current: _Current) -> None:
        if current != self._offered.get(scope := current.release.recipe.scope):
            lines.register(self._database, *current, is_loaded=False)
            self._offered[scope] = current

    def _current(self, recipes: Sequence[Recipe]) -> dict[str, _Current]:
        """By product, each with the model that its releases have put in force."""
        found = {}
        for recipe in recipes:
            base, changes = recipe.model or "", {}
            with self._database.reading() as connection:
                history = releases.history(connection, recipe.scope, base)
            if stack := releases.standing(history):
                # An acceptance of an unmet bound was for the model that it came with.
                accepted_by = recipe.accepted_by and (stack[-1].approved_by or None)
                changes = {"model": stack[-1].model, "accepted_by": accepted_by}
            release = self._catalogue.stamp(recipe.model_copy(update=changes))
            found[recipe.product or ""] = _Current(release, base, history[-1].approved_by if history else None)
        return found
