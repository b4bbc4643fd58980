"""Released recipes and their models, in the store, so that any decision can be replayed."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

from sightgate.adapters.store import Store
from sightgate.errors import ModelError
from sightgate.recipe import Recipe
from sightgate.rules.judge import Policy
from sightgate.runtime.card import ModelCard, ViewCard
from sightgate.runtime.package import CARD, CHECKSUMS, Package


@dataclass(frozen=True)
class Release:
    version: str
    recipe: Recipe
    # None on a line that is still collecting its first data set.
    card: ModelCard | None

    @property
    def bit_depth(self) -> int:
        return self.recipe.bit_depth or (self.card.bit_depth if self.card else 16)

    @property
    def views(self) -> list[str]:
        return list(self.card.views if self.card else self.recipe.views or ["main"])

    @property
    def policy(self) -> Policy | None:
        return self.recipe.policy(self.card) if self.card else None

    def view(self, name: str) -> ViewCard:
        if self.card is None:
            raise ModelError(f"The line {self.recipe.line} has no model.")
        return self.card.views[name]


class Catalogue:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._stamped: set[str] = set()
        self.release, self.card = lru_cache(256)(self._read_release), lru_cache(256)(self._read_card)

    def publish(self, recipe: Recipe, package: Package | None) -> Release:
        return self.stamp(recipe.model_copy(update={"model": self.keep(package) if package else None}))

    def keep(self, package: Package) -> str:
        package.write(lambda name, content: self._store.put(f"models/{package.id}/{name}", content))
        return package.id

    def stamp(self, recipe: Recipe) -> Release:
        """The recipe's `model` is the id of one that is kept."""
        # One with no product keeps the version that it had before there were products.
        content = recipe.model_dump_json(exclude=None if recipe.product else {"product"}).encode()
        version = hashlib.sha256(content).hexdigest()[:16]
        if version not in self._stamped:
            self._store.put(f"recipes/{version}.json", content)
            self._stamped.add(version)
        return self.release(version)

    def package(self, model: str) -> Package:
        return Package.read(lambda name: self._store.get(f"models/{model}/{name}"), f"models/{model}")

    def has(self, model: str) -> bool:
        try:
            return bool(self._store.get(f"models/{model}/{CHECKSUMS}"))
        except FileNotFoundError:
            return False

    def _read_card(self, model: str) -> ModelCard:
        return ModelCard.from_json(self._store.get(f"models/{model}/{CARD}"))

    def _read_release(self, version: str) -> Release:
        try:
            recipe = Recipe.model_validate_json(self._store.get(f"recipes/{version}.json"))
            return Release(version, recipe, self.card(recipe.model) if recipe.model else None)
        except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
            raise ModelError(f"The recipe {version!r} or its model is missing from the store, or damaged.") from error
