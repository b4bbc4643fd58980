"""Which services and lines a process may run, and putting those lines' recipes to use."""

from collections.abc import Collection, Sequence
from pathlib import Path

from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.errors import SightgateError
from sightgate.recipe import STORED, Recipe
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
        raise SightgateError(f"The line {recipe.line} cannot start: {' '.join(doubt.text for doubt in doubts)}")
    views, cameras = Release("", recipe, card).views, list(recipe.cameras)
    if unknown := [name for group in recipe.aligned for name in group if name not in views]:
        raise SightgateError(f"The line {recipe.line} has no view {unknown[0]} to align, only {', '.join(views)}.")
    if cameras and set(cameras) != set(views) and (len(cameras), len(views)) != (1, 1):
        raise SightgateError(
            f"The line {recipe.line} has the views {', '.join(views)}, but the cameras {', '.join(cameras)}. "
            "Name one camera after each view."
        )


def check_setup(state: Path | None, recipes: Sequence[Recipe], services: Collection[str]) -> None:
    if unknown := [name for name in services if name not in SERVICES]:
        raise SightgateError(f"There is no service {unknown[0]!r}. The services are {', '.join(SERVICES)}.")
    if state and (missing := [name for name in SERVICES if name in _ESSENTIAL and name not in services]):
        raise SightgateError(f"A station also needs {', '.join(missing)}. To run services apart, set up a plant.")
    if "ingest" in services and not recipes:
        raise SightgateError("Give either --model MODEL [--watch FOLDER] or --recipe FILE.")
    lines = [recipe.line for recipe in recipes]
    if twice := [line for line in lines if lines.count(line) > 1]:
        raise SightgateError(f"Two recipes are for the line {twice[0]!r}. A line runs one at a time.")
    for folder in (recipe.watch for recipe in recipes if recipe.watch and "ingest" in services):
        if not folder.is_dir():
            raise SightgateError(f"Cannot watch {folder}: it is not a folder. Create or mount it first.")
        if state and state.resolve().is_relative_to(folder.resolve()):
            raise SightgateError(f"The state folder {state} is inside the watched {folder}. Give another --state.")
