"""The dossier as one self-contained HTML page."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import jinja2

from sightgate.evaluation.evaluate import TITLES, Evaluation
from sightgate.evaluation.plots import data_url, draw_campaign, draw_reliability
from sightgate.imaging.files import printable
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
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["moment"] = lambda at: f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}"
    environment.filters["svg"] = lambda content: data_url("image/svg+xml", content)
    gaps = find_gaps(package.card, statement, evaluation, operation)
    page = environment.get_template("dossier.html").render(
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
        release=version("sightgate"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(printable(page), encoding="utf-8")
    return gaps
