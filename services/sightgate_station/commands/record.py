"""Commands that check the record."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sightgate.errors import SightgateError
from sightgate_station.commands.options import DEFAULT_STATE, Part, State

app = typer.Typer()
audit = typer.Typer(help="Check that the record has not been changed.", no_args_is_help=True)
app.add_typer(audit, name="audit")


@audit.command()
def head(state: State = DEFAULT_STATE) -> None:
    """Print every chain's head as JSON. Keep it where the ledger's users cannot change it."""
    from sightgate.adapters.verification import export_heads
    from sightgate_station.backends import existing_backend

    with existing_backend(state) as backend:
        typer.echo(export_heads(backend.database).model_dump_json(indent=1))


@audit.command()
def verify(
    state: State = DEFAULT_STATE,
    head: Annotated[Path | None, Option(metavar="FILE", help="What `audit head` printed earlier.")] = None,
) -> None:
    """Find edited and removed rows. Exits with 1 if there are any."""
    import json

    from sightgate.adapters import verification
    from sightgate_station import terminal
    from sightgate_station.backends import existing_backend

    try:
        exported = verification.Heads.model_validate(json.loads(head.read_bytes())) if head else None
    except ValueError as error:
        raise SightgateError(f"{head} is not what `sightgate audit head` prints.") from error
    with existing_backend(state) as backend:
        findings = verification.verify(backend.database, exported)
    for problem in findings.problems:
        typer.echo(terminal.plain(problem))
    for name in findings.unchecked:
        terminal.say(f"{name}: the exported head has expired since, so it was not checked.", "yellow")
    if findings.problems:
        raise SightgateError(f"The record has been changed: {len(findings.problems)} finding(s).")
    typer.echo(f"The record is whole: {findings.rows} rows in {findings.chains} chains.")


@app.command()
def replay(
    part: Part,
    state: State = DEFAULT_STATE,
) -> None:
    """Make a part's decisions again from its frames, recipe and model. Exits with 1 if any differs."""
    from sightgate.adapters import queries
    from sightgate_station.backends import existing_backend
    from sightgate_station.feed import print_decision
    from sightgate_station.replay import Replayer

    with existing_backend(state) as backend:
        replayer, inspections = Replayer(backend), queries.inspections_of(backend.database, part)
        replayed = [revision for inspection in inspections for revision in replayer.replay(inspection)]
    for revision in replayed:
        differs = f"DIFFERS from the record in: {', '.join(revision.differences)}"
        finding = (
            differs
            if revision.differences
            else "reproduced"
            if revision.again
            else f"by {revision.recorded.decided_by}"
        )
        print_decision(revision.again or revision.recorded, f", inspection {revision.recorded.inspection}: {finding}")
    if any(revision.differences for revision in replayed):
        raise SightgateError("A decision was not reproduced.")
