"""Learning curves as a picture, or as a page with a table."""

from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, ScalarFormatter

from sightgate.learning.active import Choice
from sightgate.learning.curves import CLOSE, Curves
from sightgate.reports import svg_url, write_page

_BLUE, _GREY = "#2166ac", "#777777"


def write_curves(curves: Curves, data: str, out: Path) -> None:
    figure = _draw(curves)
    if out.suffix.lower() == ".png":
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, format="png", dpi=120)
    else:
        write_page(
            out, "sightgate.learning", "curves.html", curves=curves, data=data, close=CLOSE, plot=svg_url(figure)
        )


def _draw(curves: Curves) -> Figure:
    """A panel for each choice, since their bands would hide one another."""
    choices: list[Choice] = [choice for choice in curves.scores if choice != Choice.RANDOM]
    choices = choices or [Choice.RANDOM]
    rows, columns = (len(choices) + 1) // 2, min(2, len(choices))
    figure = Figure(figsize=(5.2 * columns, 3.6 * rows), layout="constrained")
    for number, choice in enumerate(choices, 1):
        first = figure.axes[0] if figure.axes else None
        axes = figure.add_subplot(rows, columns, number, sharex=first, sharey=first)
        for shown, colour in {choice: _BLUE, Choice.RANDOM: _GREY}.items():
            scores = curves.scores[shown]
            label = f"{shown}: {curves.needed(shown).mean():.0f} labels"
            axes.fill_between(curves.counts, scores.min(axis=0), scores.max(axis=0), color=colour, alpha=0.18, lw=0)
            axes.plot(curves.counts, scores.mean(axis=0), color=colour, marker=".", label=label)
        axes.axhline(curves.with_all - CLOSE, color="black", ls=":", lw=1, label=f"all labels, less {CLOSE}")
        axes.set(xscale="log", xlabel="labels", ylabel=curves.measure)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter=ScalarFormatter())
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(loc="lower right", frameon=False)
    return figure
