"""Commands that run a station or a plant."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sightgate.errors import SightgateError
from sightgate.rules.verdict import Outcome
from sightgate_station.commands.options import (
    DEFAULT_STATE,
    Backbones,
    Jsonl,
    Port,
    State,
)

app = typer.Typer()


@app.command()
def demo(
    folder: Annotated[Path, Option(help="Where the demo keeps its files.")] = Path("sightgate-demo"),
    parts: Annotated[int, Option(min=0, help="Stop after this many parts. 0 runs until Ctrl-C.")] = 0,
    rate: Annotated[float, Option(min=0.01, help="Parts a second.")] = 2,
    port: Port = 0,
    browser: Annotated[bool, Option(help="Open the review station, when run on a terminal.")] = True,
    backbones: Backbones = None,
) -> None:
    """Simulate a line, train on it, and serve the review station."""
    from sightgate_station.demo import run_demo

    run_demo(folder, parts=parts, rate=rate, port=port, browser=browser, backbones=backbones or ())


@app.command()
def init(
    path: Annotated[Path, Argument(metavar="FILE", help="The recipe to write.")] = Path("recipe.yaml"),
    line: Annotated[str, Option(help="The line's name.")] = "main",
    model: Annotated[Path | None, Option(help="A folder that `train` wrote.")] = None,
    watch: Annotated[Path | None, Option(metavar="FOLDER", help="Where a camera puts its files.")] = None,
) -> None:
    """Write a recipe that explains every setting."""
    from sightgate_station.commissioning import run_init

    run_init(path, line, model, watch)


@app.command()
def check(recipes: Annotated[list[Path], Argument(metavar="RECIPE...")]) -> None:
    """Validate recipes, and try their models, folders, cameras and outputs, and a plant's servers."""
    from sightgate_station.commissioning import run_check

    run_check(recipes)


@app.command()
def serve(
    services: Annotated[list[str] | None, Argument(metavar="[SERVICE]...", help="All of them by default.")] = None,
    model: Annotated[Path | None, Option(help="Run one line, named 'main', with this model.")] = None,
    watch: Annotated[Path | None, Option(metavar="FOLDER", help="With --model: inspect files that appear.")] = None,
    recipes: Annotated[list[Path] | None, Option("--recipe", help="A YAML file, or a folder. Repeat it.")] = None,
    state: State = DEFAULT_STATE,
    host: Annotated[str, Option(help="Away from loopback, use --tls or a proxy that has it.")] = "127.0.0.1",
    port: Port = 8420,
    metrics_port: Annotated[
        int | None, Option(min=1, max=65535, help="Serve Prometheus's /metrics here, with no login.")
    ] = None,
    tls: Annotated[Path | None, Option(metavar="PEM", help="Serve HTTPS with this key and certificate.")] = None,
    keep_passed: Annotated[float | None, Option(metavar="DAYS", min=1, help="Then delete passed frames.")] = None,
    keep_rejected: Annotated[float | None, Option(metavar="DAYS", min=1, help="Then delete rejected frames.")] = None,
    keep_records: Annotated[
        float | None, Option(metavar="DAYS", min=184, help="Then delete records, with their frames.")
    ] = None,
    spool_mb: Annotated[int, Option(min=0, help="Disk for frames that wait out a server's failure.")] = 2000,
    jsonl: Jsonl = False,
) -> None:
    """Take frames from cameras, folders and over HTTP, decide each part, and serve the review station.

    With SIGHTGATE_KAFKA_SERVERS set, run the named services as part of a plant.
    """
    from sightgate.recipe import Recipe, read_recipes
    from sightgate_station.serve import run_serve

    if (model and recipes) or (watch and not model):
        raise SightgateError("Give either --model MODEL [--watch FOLDER] or --recipe FILE.")
    lines = [Recipe(line="main", model=str(model), watch=watch)] if model else read_recipes(recipes or ())
    stated = {Outcome.PASS: keep_passed, Outcome.REJECT: keep_rejected}
    keep_days = {outcome: days for outcome, days in stated.items() if days}
    run_serve(
        lines,
        services or (),
        state=state,
        host=host,
        port=port,
        metrics_port=metrics_port,
        tls=tls,
        jsonl=jsonl,
        keep_days=keep_days,
        keep_records_days=keep_records,
        spool_bytes=spool_mb * 10**6,
    )


@app.command()
def setup(
    partitions: Annotated[
        int | None, Option(min=1, help="The most replicas a service can use. It can be raised later. 12 at first.")
    ] = None,
    replicas: Annotated[
        int | None, Option(min=1, help="Of each new topic. Three, or as many as there are brokers.")
    ] = None,
    recipes: Annotated[
        list[Path] | None, Option("--recipe", help="Fail if it is invalid, or its model is missing. Repeat it.")
    ] = None,
) -> None:
    """Create a plant's topics and bucket, and migrate its ledger."""
    from sightgate_station.plant_commands import run_setup

    run_setup(partitions, replicas, recipes or ())


@app.command()
def ping(urls: Annotated[list[str] | None, Argument(metavar="[URL]...")] = None) -> None:
    """Try a plant's servers, and the health of the services at these addresses."""
    from sightgate_station.plant_commands import run_ping

    run_ping(urls or ())


@app.command()
def dead_letters(
    replay: Annotated[bool, Option("--replay", help="Send them to their topics again.")] = False,
    discard: Annotated[bool, Option("--discard", help="List them for the last time.")] = False,
) -> None:
    """List the events that a plant's services gave up on."""
    import asyncio

    from sightgate_station.plant_commands import run_dead_letters

    asyncio.run(run_dead_letters(replay=replay, discard=discard))
