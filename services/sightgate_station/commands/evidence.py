"""Commands that gather evidence for others."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import sightgate
from sightgate.errors import SightgateError
from sightgate_station.commands.options import DEFAULT_STATE, Manifest, ModelFolder, Part, Pattern, State

app = typer.Typer()
_Day = Annotated[datetime | None, Option(formats=["%Y-%m-%d"], metavar="YYYY-MM-DD", help="In UTC, and included.")]


@app.command()
def dossier(
    model: ModelFolder,
    data: Annotated[Path | None, Option(help="Labelled photos to measure on, as for `evaluate`.")] = None,
    statement: Annotated[Path | None, Option(help="YAML: provider, purpose, hazards, data_origin, labelling.")] = None,
    state: Annotated[Path | None, Option(help="A station's folder. By default sightgate-state, if it exists.")] = None,
    since: _Day = None,
    until: _Day = None,
    pattern: Pattern = None,
    manifest: Manifest = None,
    out: Annotated[Path, Option(help="The HTML file to write.")] = Path("sightgate-dossier.html"),
) -> None:
    """Write one document of evidence on a model and a period, and say what is missing."""
    from sightgate_station import terminal
    from sightgate_station.backends import existing_backend, is_plant
    from sightgate_station.dossier.document import write_dossier
    from sightgate_station.dossier.operation import read_operation
    from sightgate_station.dossier.statement import Statement, read_statement

    if since and until and since > until:
        raise SightgateError("--since is later than --until.")
    stated = read_statement(statement) if statement else Statement.model_validate({})
    loaded, progress, operation = sightgate.load(model), terminal.TerminalProgress(), None
    if state or is_plant() or DEFAULT_STATE.exists():
        start = since.replace(tzinfo=UTC).timestamp() if since else 0
        end = until.replace(tzinfo=UTC).timestamp() + 86_400 if until else float("inf")
        with existing_backend(state or DEFAULT_STATE) as backend:
            operation = read_operation(backend, loaded.id, start, end, progress)
    evaluation = (
        sightgate.evaluate(loaded, data, pattern=pattern, manifest=manifest, progress=progress) if data else None
    )
    period = (
        f"from {since.date() if since else 'the first record'} to {until.date() if until else 'the time of writing'}"
    )
    for gap in write_dossier(out, loaded.package, stated, evaluation, operation, period):
        terminal.say(f"Missing for article {gap.article}: {gap.text}", "yellow")
    terminal.say(f"Wrote {out}")


@app.command()
def incident(
    part: Part,
    state: State = DEFAULT_STATE,
    out: Annotated[Path, Option(help="The ZIP file to write.")] = Path("sightgate-incident.zip"),
) -> None:
    """Bundle one part's whole record: revisions, answers, frames, maps, recipe and model card."""
    from sightgate_station import terminal
    from sightgate_station.backends import existing_backend
    from sightgate_station.dossier.incident import write_incident

    with existing_backend(state) as backend:
        for key in write_incident(backend, part, out):
            terminal.say(f"{key} is no longer in the store.", "yellow")
    terminal.say(f"Wrote {out}")
