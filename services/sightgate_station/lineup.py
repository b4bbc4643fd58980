"""Which services and lines a process may run, and putting those lines' recipes to use."""

from collections.abc import Collection, Sequence
from pathlib import Path

from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.errors import SightgateError
from sightgate.recipe import STORED, Recipe, by_line
from sightgate.rules.domain import check_metadata
from sightgate.runtime.card import ModelCard
from sightgate.runtime.package import Package
from sightgate_station.backends import Backend

_ESSENTIAL = ("ingest", "odd", "inference", "decision")
SERVICES = (*_ESSENTIAL, "explanation", "review", "monitor", "retraining", "bridge")


def with_stored_model(backend: Backend, recipe: Recipe) -> Recipe:
    """Its `model` is a folder or `id:HEX` before, and a bare id after."""
    catalogue, model = backend.catalogue, recipe.model
    if model:
        is_stored = model.startswith(STORED)
        model = stored_id(catalogue, model) if is_stored else catalogue.keep(Package.read_folder(Path(model)))
    check_fit(recipe, catalogue.card(model) if model else None)
    return recipe.model_copy(update={"model": model or None})


def stored_id(catalogue: Catalogue, named: str) -> str:
    if not catalogue.has(model := named.removeprefix(STORED).strip().lower()):
        raise SightgateError(f"The store has no model {named}. `sightgate model put FOLDER` adds one.")
    return model


def check_fit(recipe: Recipe, card: ModelCard | None) -> None:
    # An upload may declare what the recipe leaves out. A watched folder or a camera cannot.
    complete = bool(recipe.watch or recipe.cameras)
    if card and (doubts := check_metadata(recipe.metadata, card.metadata, complete=complete)):
        raise SightgateError(f"The line {recipe.scope} cannot start: {' '.join(doubt.text for doubt in doubts)}")
    views, cameras = Release("", recipe, card).views, list(recipe.cameras)
    if unknown := [name for group in recipe.aligned for name in group if name not in views]:
        raise SightgateError(f"The line {recipe.scope} has no view {unknown[0]} to align, only {', '.join(views)}.")
    if cameras and set(cameras) != set(views) and (len(cameras), len(views)) != (1, 1):
        raise SightgateError(
            f"The line {recipe.scope} has the views {', '.join(views)}, but the cameras {', '.join(cameras)}. "
            "Name one camera after each view."
        )


def equipment(recipe: Recipe) -> dict[str, object]:
    """What belongs to the line. A camera keeps a feature until it is set again, so each product must set it."""
    cameras = {view: own.model_dump() | {"features": set(own.features)} for view, own in recipe.cameras.items()}
    watch = recipe.watch and recipe.watch.resolve()
    return {"watch": watch, "cameras": cameras, "trigger": recipe.trigger, "outputs": recipe.outputs}


def check_products(recipes: Sequence[Recipe]) -> None:
    """Of one line."""
    first, products = recipes[0], [recipe.product for recipe in recipes]
    if len(recipes) > 1 and (None in products or len(set(products)) < len(products)):
        raise SightgateError(f"Two recipes are for the line {first.line!r}. Give each a product of its own.")
    for recipe in recipes:
        if differing := [key for key, value in equipment(recipe).items() if value != equipment(first)[key]]:
            raise SightgateError(
                f"The recipes of {first.scope} and {recipe.scope} differ in {' and '.join(differing)}, which a "
                "changeover cannot change. Make them the same; only the values of a camera's features may differ."
            )


def check_setup(state: Path | None, recipes: Sequence[Recipe], services: Collection[str]) -> None:
    if unknown := [name for name in services if name not in SERVICES]:
        raise SightgateError(f"There is no service {unknown[0]!r}. The services are {', '.join(SERVICES)}.")
    if state and (missing := [name for name in SERVICES if name in _ESSENTIAL and name not in services]):
        raise SightgateError(f"A station also needs {', '.join(missing)}. To run services apart, set up a plant.")
    if "ingest" in services and not recipes:
        raise SightgateError("Give either --model MODEL [--watch FOLDER] or --recipe FILE.")
    for own in by_line(recipes).values():
        check_products(own)
    for folder in (recipe.watch for recipe in recipes if recipe.watch and "ingest" in services):
        if not folder.is_dir():
            raise SightgateError(f"Cannot watch {folder}: it is not a folder. Create or mount it first.")
        if state and state.resolve().is_relative_to(folder.resolve()):
            raise SightgateError(f"The state folder {state} is inside the watched {folder}. Give another --state.")
