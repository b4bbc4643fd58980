"""Commands for a line's data set and models. They work on the ledger itself, beside a running station or plant."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from sightgate.data.exchange.formats import Format
from sightgate.errors import SightgateError
from sightgate.training.sources import Strategy
from sightgate_station.commands.options import (
    DEFAULT_STATE,
    Good,
    Manifest,
    ModelFolder,
    NoGood,
    Part,
    Pattern,
    State,
    good_classes,
)

if TYPE_CHECKING:
    from sightgate_retraining.workshop import Workshop

app = typer.Typer()
dataset = typer.Typer(help="Import and export a line's labelled frames.", no_args_is_help=True)
model = typer.Typer(help="Store, retrain, release and roll back models.", no_args_is_help=True)
app.add_typer(dataset, name="dataset")
app.add_typer(model, name="model")

Line = Annotated[str, Argument(metavar="LINE", help="On a line with products, LINE:PRODUCT.")]
ModelId = Annotated[str, Argument(metavar="ID", help="The model's id, as `model status` prints it.")]
By = Annotated[str, Option(metavar="NAME", help="The account of the engineer who answers for it.")]
Note = Annotated[str, Option(help="Why. It goes on record.")]


@contextlib.contextmanager
def _workshop(state: Path, by: str | None = None) -> Iterator[Workshop]:
    from sightgate.adapters.outbox import Outbox
    from sightgate_retraining.workshop import OWNER, Workshop
    from sightgate_review.accounts import listing
    from sightgate_station.backends import existing_backend

    with existing_backend(state) as backend:
        database = backend.database
        database.check()
        people = listing(database)["accounts"]
        if by is not None and by not in (
            p["name"] for p in people if p["role"] in ("engineer", "admin") and not p["is_disabled"]
        ):
            raise SightgateError(f"{by!r} is not an engineer's or admin's account. `sightgate user list` shows them.")
        yield Workshop(
            database=database, store=backend.store, catalogue=backend.catalogue, outbox=Outbox(database, OWNER)
        )


@dataset.command("import")
def import_folder(
    line: Line,
    folder: Path,
    by: By,
    format: Annotated[Format | None, Option(help="Recognised from the layout unless given.")] = None,
    good: Good = None,
    no_good: NoGood = False,
    pattern: Pattern = None,
    manifest: Manifest = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Add labelled images to the line's data set. Those in test/ join the gate set.

    In COCO, VOC and YOLO, an image with no shape is left out. --good unmarked takes it as good.
    """
    import tempfile

    from sightgate.data.exchange.read import read_labelled
    from sightgate_retraining.datasets.exchange import import_items
    from sightgate_station import terminal

    progress, stated = terminal.TerminalProgress(), good_classes(good, no_good)
    with _workshop(state, by) as workshop, tempfile.TemporaryDirectory() as scratch:
        workshop.line(line)
        items = read_labelled(
            folder, format, Path(scratch), good=stated, pattern=pattern, manifest=manifest, progress=progress
        )
        counts = import_items(workshop, line, items, by, progress)
    terminal.say(f"Imported {', '.join(f'{count} {label}' for label, count in sorted(counts.items())) or 'nothing'}.")


@dataset.command("export")
def export_folder(
    line: Line,
    folder: Path,
    format: Format = Format.FOLDERS,
    version: Annotated[str | None, Option(metavar="ID", help="An earlier version, in place of today's labels.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Write a version of the line's data set into a new folder. The gate set is its test split."""
    from sightgate_retraining.datasets.building import build_version
    from sightgate_retraining.datasets.exchange import export_version
    from sightgate_retraining.datasets.version import Version
    from sightgate_station import terminal

    progress = terminal.TerminalProgress()
    with _workshop(state) as workshop:
        chosen = Version.read(workshop.store, version) if version else build_version(workshop, line, progress)
        if chosen.line != line or not chosen.examples:
            raise SightgateError(f"Version {chosen.id} has no labelled part of the line {line}.")
        export_version(workshop.store, chosen, folder, format, progress)
    terminal.say(f"Wrote version {chosen.id} to {folder}")


@model.command()
def status(line: Line, json: Annotated[bool, Option("--json")] = False, state: State = DEFAULT_STATE) -> None:
    """The model in force, the latest job, and the candidate with its gates."""
    from sightgate_retraining.status import status_of
    from sightgate_station import terminal
    from sightgate_station.model_status import print_status

    with _workshop(state) as workshop:
        (terminal.print_json if json else print_status)(status_of(workshop, workshop.line(line)))


@model.command()
def retrain(
    line: Line,
    by: By,
    strategy: Annotated[Strategy | None, Option(help="The recipe's by default.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Queue a training job for the retraining service."""
    from sightgate_retraining import jobs

    with _workshop(state, by) as workshop:
        jobs.request(workshop, line, by, strategy)
    typer.echo(f"Queued. `sightgate model status {line}` shows its progress.")


@model.command()
def cancel(line: Line, by: By, state: State = DEFAULT_STATE) -> None:
    """Stop the line's training job."""
    from sightgate_retraining import jobs

    with _workshop(state, by) as workshop:
        jobs.cancel(workshop, line, by)


@model.command()
def approve(line: Line, id: ModelId, by: By, note: Note = "", state: State = DEFAULT_STATE) -> None:
    """Release the candidate. The line takes it up while it runs."""
    from sightgate_retraining import releasing

    with _workshop(state, by) as workshop:
        releasing.approve(workshop, line, id, by, note)
    typer.echo(f"Released {id} on {line}.")


@model.command()
def dismiss(line: Line, id: ModelId, by: By, state: State = DEFAULT_STATE) -> None:
    """Discard the candidate."""
    from sightgate_retraining import releasing

    with _workshop(state, by) as workshop:
        releasing.dismiss(workshop, line, id, by)


@model.command()
def waive(line: Line, part: Part, by: By, note: Note, state: State = DEFAULT_STATE) -> None:
    """Allow candidates to pass a past escape."""
    from sightgate_retraining import releasing

    with _workshop(state, by) as workshop:
        releasing.waive(workshop, line, part, by, note)


@model.command()
def rollback(line: Line, id: ModelId, by: By, note: Note, state: State = DEFAULT_STATE) -> None:
    """Take a released model out of use, and return to the one before it."""
    from sightgate_retraining import releasing

    with _workshop(state, by) as workshop:
        earlier = releasing.roll_back(workshop, line, id, by, note)
    typer.echo(f"{line} returns to {earlier or 'no model, and holds every part'}.")


@model.command()
def put(folder: ModelFolder, state: State = DEFAULT_STATE) -> None:
    """Store a model, and print the `id:HEX` by which a recipe can name it."""
    from sightgate.recipe import STORED
    from sightgate.runtime.model import load
    from sightgate_station.backends import folder_backend, is_plant, plant_backend

    package = load(folder).package
    if not is_plant():
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with plant_backend() if is_plant() else folder_backend(state) as backend:
        typer.echo(STORED + backend.catalogue.keep(package))


@model.command("export")
def export_model(id: ModelId, folder: Path, state: State = DEFAULT_STATE) -> None:
    """Write a model's folder, for `inspect`, `evaluate` and `dossier`."""
    from sightgate.training.output import check_destination, put_in_place, scratch_in

    check_destination(folder, replace=False)
    with _workshop(state) as workshop, scratch_in(folder) as scratch:
        put_in_place(workshop.catalogue.package(id), scratch, folder, replace=False)
