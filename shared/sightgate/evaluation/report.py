"""One self-contained HTML page for an evaluation."""

from dataclasses import dataclass
from pathlib import Path

from sightgate.errors import UnreadableImageError
from sightgate.evaluation.cases import Case
from sightgate.evaluation.evaluate import TITLES, Evaluation
from sightgate.evaluation.plots import draw_campaign, draw_plots
from sightgate.imaging.decode import read_image
from sightgate.imaging.overlay import draw_overlay, encode_jpeg, shrink
from sightgate.imaging.regions import focus
from sightgate.inspection import Result
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.reports import data_url, write_page
from sightgate.rules.verdict import Outcome

THUMBNAIL_SIDE = 256
# Every mistake is shown. Holds are not mistakes, and may be most of a large set.
MOST_HELD_SHOWN = 48


@dataclass(frozen=True)
class _Sheet:
    title: str
    cases: list[Case]
    total: int


def write_report(evaluation: Evaluation, path: Path, progress: Progress) -> None:
    sheets = _sheets(evaluation)
    shown = [result for sheet in sheets for case in sheet.cases for result in case.results]

    def pictures(result: Result) -> tuple[Path, list[str]]:
        try:
            whole = read_image(result.path, evaluation.bit_depth)
        except UnreadableImageError:
            return result.path, []
        frame = shrink(whole, THUMBNAIL_SIDE)
        frames = (
            [frame] if result.heat is None else [frame, draw_overlay(whole, focus(result.heat, whole), THUMBNAIL_SIDE)]
        )
        return result.path, [data_url("image/jpeg", encode_jpeg(picture)) for picture in frames]

    write_page(
        path,
        __package__,
        "report.html",
        evaluation=evaluation,
        summary=evaluation.as_json(),
        card=evaluation.model.card,
        titles=TITLES,
        plots=list(draw_plots(evaluation)),
        campaign=list(draw_campaign(evaluation.model.card)),
        sheets=sheets,
        pictures=dict(progress.track(stream_map(pictures, shown), "Contact sheets", len(shown))),
    )


def _sheets(evaluation: Evaluation) -> list[_Sheet]:
    groups: dict[str, list[Case]] = {"Escapes": [], "False rejects": [], "Wrong label": [], "Held": []}
    for case in evaluation.cases:
        if case.outcome is Outcome.PASS and case.defective:
            groups["Escapes"].append(case)
        elif case.outcome is Outcome.REJECT and not case.defective:
            groups["False rejects"].append(case)
        elif case.evidence and not evaluation.is_labelled_rightly(case):
            groups["Wrong label"].append(case)
        elif case.outcome is Outcome.REVIEW:
            groups["Held"].append(case)
    groups["Held"].sort(key=lambda case: case.evidence is not None)
    return [
        _Sheet(title, cases[:MOST_HELD_SHOWN] if title == "Held" else cases, len(cases))
        for title, cases in groups.items()
    ]
