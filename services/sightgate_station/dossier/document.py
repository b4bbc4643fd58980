"""The dossier as one self-contained HTML page."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from sightgate.evaluation.evaluate import TITLES, Evaluation
from sightgate.evaluation.plots import draw_campaign, draw_reliability
from sightgate.reports import write_page
from sightgate.runtime.package import Package
from sightgate_station.dossier.gaps import Gap, find_gaps
from sightgate_station.dossier.operation import Operation
from sightgate_station.dossier.statement import Statement


def write_dossier(
    path: Path,
    package: Package,
    statement: Statement,
    evaluation: Evaluation | None,
    operation: Operation | None,
    period: str,
) -> list[Gap]:
    gaps = find_gaps(package.card, statement, evaluation, operation)
    write_page(
        path,
        __package__,
        "dossier.html",
        package=package,
        card=package.card,
        statement=statement,
        evaluation=evaluation,
        operation=operation,
        gaps=gaps,
        period=period,
        titles=TITLES,
        campaign=list(draw_campaign(package.card)),
        reliability=list(draw_reliability(evaluation)) if evaluation else [],
        written=datetime.now(UTC).timestamp(),
        moment=lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}",
        release=version("sightgate"),
    )
    return gaps
