"""Which recipe a line's next frame gets, by the last changeover that this replica has heard of."""

from collections.abc import Mapping

from sightgate.adapters import changeovers, lines
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database
from sightgate.rules.products import Changeover


class Stamps:
    def __init__(self, own: Mapping[str, Release], database: Database, catalogue: Catalogue) -> None:
        self._own, self._database, self._catalogue = own, database, catalogue
        # Each with the version of its product's recipe.
        self._known: dict[str, tuple[Changeover, str]] = {}

    def of(self, line: str, *, refresh: bool = False) -> tuple[Changeover, Release]:
        """The ledger is read only with `refresh`, so the caller must check the changeover's `turn` as it commits."""
        if refresh or line not in self._known:
            with self._database.reading() as connection:
                changeover = changeovers.latest(connection, line)
                version = lines.recipes(connection).get(line, "")
                if not changeover.is_done:
                    version = changeovers.offered(connection, line).get(changeover.product, version)
            self._known[line] = changeover, version
        (changeover, version), own = self._known[line], self._own[line]
        if not version or (own.recipe.product or "") == changeover.product:
            return changeover, own
        # Another replica may have carried the changeover out before this one heard of it.
        return changeover, self._catalogue.release(version)

    def without_model(self, release: Release) -> Release:
        """For a frame that no model may judge."""
        views = tuple(release.views)
        return self._catalogue.stamp(release.recipe.model_copy(update={"model": None, "views": views}))
