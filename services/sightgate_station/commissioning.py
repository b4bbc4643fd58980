"""`sightgate init` and `sightgate check`."""

import asyncio
import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from string import Template

from sightgate.connections import CameraSettings, OpcUa, Trigger
from sightgate.errors import SightgateError
from sightgate.recipe import STORED, Recipe, by_line, make_recipe, read_recipes
from sightgate.runtime.card import ModelCard
from sightgate.runtime.model import Model, load
from sightgate_bridge.delivery import Receiver
from sightgate_bridge.service import receivers, servers
from sightgate_ingest.cameras.camera import open_camera
from sightgate_station import terminal
from sightgate_station.backends import existing_backend, is_plant
from sightgate_station.commands.options import DEFAULT_STATE
from sightgate_station.lineup import check_fit, check_setup, stored_id

# A name, and what tries it. That says what it found, or raises.
Check = tuple[str, Callable[[], str]]


def run_init(path: Path, line: str, model: Path | None, watch: Path | None) -> None:
    make_recipe({"line": line}, "--line")

    def setting(key: str, folder: Path | None, example: str) -> str:
        if folder is None:
            return f"#{key}: {example}"
        is_final = folder.is_absolute() or str(folder).startswith(STORED)
        named = folder if is_final else os.path.relpath(folder.resolve(), path.parent.resolve())
        return f"{key}: {json.dumps(str(named), ensure_ascii=False)}"

    template = Template(resources.files(__package__).joinpath("recipe_template.yaml").read_text("utf-8"))
    folders = {"model": setting("model", model, "models/flange"), "watch": setting("watch", watch, "/srv/camera-1")}
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(template.substitute(folders, line=json.dumps(line)))
    except FileExistsError as error:
        raise SightgateError(f"{path} exists already. Give another name.") from error
    terminal.say(f"Wrote {path}. Edit it, and then run: sightgate check {path}")


def run_check(paths: Sequence[Path], state: Path = DEFAULT_STATE) -> None:
    """A station's `state` is read only for a model that is named by its id."""
    recipes = read_recipes(paths)
    check_setup(None, recipes, ())
    checks = [check for own in by_line(recipes).values() for check in _of_line(own, state)]
    checks += [(f"opcua {settings.url}", partial(_serve_opcua, settings)) for settings in servers(recipes)]
    if is_plant():
        from sightgate_station.plant_checks import server_checks

        checks += server_checks()
    failed = 0
    for name, work in checks:
        try:
            mark, style, found = "ok", "green", work()
        except (SightgateError, OSError) as error:
            mark, style, found, failed = "FAILED", "bold red", str(error) or "it did not answer in time", failed + 1
        terminal.out.print(terminal.plain(f"{mark:6} {name}: {found}"), style=style, soft_wrap=True)
    if failed:
        raise SightgateError(f"{failed} of {len(checks)} checks failed.")


def _of_line(recipes: Sequence[Recipe], state: Path) -> Iterator[Check]:
    for recipe in recipes:
        yield f"{recipe.scope}: model", partial(_load_model, recipe, state)
        for view, settings in recipe.cameras.items():
            yield f"{recipe.scope}: cameras.{view}", partial(_take_frame, settings, recipe.trigger)
    if recipe.watch:
        yield f"{recipe.line}: watch", partial(_list_folder, recipe.watch)
    for name, make in receivers(recipe.outputs, recipe.line).items():
        yield f"{recipe.line}: {name}", partial(_greet, make)


def _load_model(recipe: Recipe, state: Path) -> str:
    if recipe.model and recipe.model.startswith(STORED):
        with existing_backend(state) as backend:
            card: ModelCard | None = Model(backend.catalogue.package(stored_id(backend.catalogue, recipe.model))).card
    else:
        card = load(recipe.model).card if recipe.model else None
    check_fit(recipe, card)
    return f"passes its self-test; views {', '.join(card.views)}" if card else "none, so every part will be held"


def _list_folder(folder: Path) -> str:
    return f"{folder} can be read, and has {sum(1 for _ in folder.iterdir())} entries"


def _take_frame(settings: CameraSettings, trigger: Trigger) -> str:
    with contextlib.closing(open_camera(settings, trigger)) as camera:
        if trigger.input:
            return f"waits for a trigger on {trigger.input}"
        if (pixels := camera.shoot(time.time())) is None:
            raise ConnectionError("it is connected, but gave no whole frame within the trigger's within_seconds")
    return f"gave a frame of {pixels.shape[1]}x{pixels.shape[0]}"


def _greet(make: Callable[[], Receiver]) -> str:
    asyncio.run(make().greet())
    return "took a test message"


def _serve_opcua(settings: OpcUa) -> str:
    from sightgate_bridge.opcua import serving

    async def serve() -> None:
        async with serving(settings, []):
            pass

    asyncio.run(serve())
    return "can be served" + (", with encryption" if settings.certificate else "")
