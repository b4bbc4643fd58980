"""Takes up recipes that are edited or added while ingest runs."""

import contextlib
import logging
from collections.abc import Sequence
from pathlib import Path

from sightgate.adapters import changeovers
from sightgate.errors import SightgateError
from sightgate.recipe import Recipe, by_line, read_recipes, recipe_files
from sightgate_ingest.following import Follower
from sightgate_station.backends import Backend
from sightgate_station.lineup import check_setup, equipment, with_stored_model

_log = logging.getLogger(__name__)
_log.setLevel(logging.INFO)


class Reloader:
    def __init__(self, backend: Backend, recipes: Sequence[Recipe], follower: Follower) -> None:
        self._backend, self._follower = backend, follower
        self._running = by_line([recipe for recipe in recipes if recipe.origin])
        self._origins = list(dict.fromkeys(recipe.origin for recipe in recipes if recipe.origin))
        self._seen = self._read = self._contents()

    def look(self) -> None:
        """A file is read once two looks have found it the same, since it may be half saved."""
        before, self._seen = self._seen, self._contents()
        if before == self._seen != self._read:
            try:
                self._take_up(by_line(read_recipes(self._origins)))
            except (SightgateError, OSError) as error:
                # A file's name tells a bad recipe from a server that is down.
                if isinstance(error, OSError) and not error.filename:
                    raise
                _log.error("The edited recipes are not used: %s", error)
            self._read = self._seen

    def _contents(self) -> dict[Path, bytes]:
        found = {}
        with contextlib.suppress(OSError, SightgateError):
            for path in (path for origin in self._origins for path in recipe_files(origin)):
                found[path] = path.read_bytes()
        return found

    def _take_up(self, edited: dict[str, list[Recipe]]) -> None:
        if others := edited.keys() ^ self._running.keys():
            raise SightgateError(f"Adding or removing the line {min(others)} needs a restart.")
        changed = {line: own for line, own in edited.items() if own != self._running[line]}
        for own in changed.values():
            self._check(own)
        stored = {line: [with_stored_model(self._backend, recipe) for recipe in own] for line, own in changed.items()}
        for line, own in stored.items():
            self._follower.take_up(own)
            self._running[line] = changed[line]
            _log.info("The line %s has taken up its edited recipes.", line)

    def _check(self, recipes: Sequence[Recipe]) -> None:
        check_setup(None, recipes, ())
        new, old = recipes[0], self._running[recipes[0].line][0]
        if differing := [key for key, value in equipment(new).items() if value != equipment(old)[key]]:
            raise SightgateError(f"Changing {' and '.join(differing)} on the line {new.line} needs a restart.")
        if bool(new.product) != bool(old.product):
            raise SightgateError(f"Giving the line {new.line} products, or taking them away, needs a restart.")
        with self._backend.database.reading() as connection:
            running = changeovers.latest(connection, new.line)
        if running.is_done and running.product not in [recipe.product or "" for recipe in recipes]:
            raise SightgateError(f"The line {new.line} runs {running.product}, which would be left with no recipe.")
