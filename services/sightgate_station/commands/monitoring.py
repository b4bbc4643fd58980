"""Commands that look back at how lines have run."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from sightgate_station.commands.options import DEFAULT_STATE, State

app = typer.Typer()


@app.command()
def drift(
    lines: Annotated[list[str] | None, Option("--line", help="All of them by default. Repeat it.")] = None,
    days: Annotated[int, Option(min=1, max=36_500, help="How far to look back.")] = 30,
    report: Annotated[Path, Option(help="The HTML file to write.")] = Path("sightgate-drift.html"),
    state: State = DEFAULT_STATE,
) -> None:
    """Report how each camera's frames changed by day and shift, and propose monitor settings."""
    from sightgate_monitor.drift.report import write_report
    from sightgate_monitor.drift.study import study_lines
    from sightgate_station import terminal
    from sightgate_station.backends import existing_backend

    with existing_backend(state) as backend:
        backend.database.check()
        studies = study_lines(backend.database, backend.catalogue, lines or (), days, terminal.TerminalProgress())
    write_report(studies, days, report)
    for study in studies:
        found = f"{study.recipe.scope}: {study.frames:,} frames. Its settings give {len(study.alerts)} alert(s)"
        if study.proposals:
            terminal.out.print(f"{found}, and these would give {len(study.alerts_if_proposed)}:", soft_wrap=True)
            terminal.out.print(study.proposed_yaml, soft_wrap=True)
        else:
            terminal.out.print(f"{found}, and no change is proposed.", soft_wrap=True)
    terminal.say(f"The report is {report}.")
