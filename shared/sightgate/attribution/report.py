"""One self-contained HTML page for a ranking of methods."""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from sightgate.attribution.measures import SHARES
from sightgate.attribution.ranking import CHANCE, RANKED, Ranking, read_marked
from sightgate.imaging.overlay import draw_overlay, encode_jpeg, shrink
from sightgate.reports import data_url, svg_url, write_page

MOST_SHOWN = 30
_THUMBNAIL_SIDE = 256


def write_report(ranking: Ranking, path: Path) -> None:
    write_page(
        path,
        __package__,
        "report.html",
        ranking=ranking,
        summary=ranking.as_json(),
        methods=RANKED,
        shares=SHARES,
        plot=_plot(ranking) if ranking.standings[0].revealed else None,
        pictures=[_pictures(ranking, number) for number in range(min(len(ranking.samples), MOST_SHOWN))],
    )


def _pictures(ranking: Ranking, number: int) -> list[str]:
    """The frame with its marks outlined, and then each method's overlay."""
    pixels, marked = read_marked(ranking.samples[number], ranking.annotations, ranking.bit_depth)
    frame = shrink(pixels, _THUMBNAIL_SIDE)
    outlined = frame.copy()
    if marked is not None:
        small = cv2.resize(marked.astype(np.float32), frame.shape[1::-1], interpolation=cv2.INTER_AREA) > 0
        outlines, _ = cv2.findContours(small.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(outlined, outlines, -1, (0, 255, 255), 2)
    overlays = [draw_overlay(pixels, standing.trials[number].heat, _THUMBNAIL_SIDE) for standing in ranking.standings]
    return [data_url("image/jpeg", encode_jpeg(picture)) for picture in (outlined, *overlays)]


def _plot(ranking: Ranking) -> str:
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    uncertainty, agreement = figure.subplots(1, 2)
    steps = [f"{100 * share:g}" for share in (0, *SHARES, 1)]
    for standing in ranking.standings:
        name, tests = standing.method, standing.revealed
        style = "k--" if name == CHANCE else f"C{list(RANKED).index(name)}.-"
        uncertainty.plot(steps, np.mean([test.entropy for test in tests], axis=0), style, label=RANKED[name].title)
        agreement.plot(steps, 100 * np.mean([test.same_answer for test in tests], axis=0), style)
    for axes, label in ((uncertainty, "uncertainty (mean entropy)"), (agreement, "images with the same answer (%)")):
        axes.set(xlabel="pixels shown (%)", ylabel=label)
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return svg_url(figure)
