"""The report's plots, as SVG. They hold no text of the user's."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from sightgate.evaluation.evaluate import Evaluation
from sightgate.reports import svg_url
from sightgate.runtime.card import ModelCard
from sightgate.runtime.curves import Curve

_BLUE, _RED, _GREY, _AMBER = "#2166ac", "#c0392b", "#777777", "#e8b339"
_CURVES_IN_A_ROW = 5


def draw_plots(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """(caption, data URL) for each plot that the data allows."""
    if evaluation.model.card.knows_good:
        yield "Defect scores. Parts between the two limits go to review.", _scores(evaluation)
    else:
        yield "Uncertainty. Parts beyond the limit go to review.", _uncertainty(evaluation)
    if evaluation.auroc:
        yield "Defects caught against good parts flagged, at every threshold.", _roc(evaluation)
    yield from draw_reliability(evaluation)


def draw_reliability(evaluation: Evaluation) -> Iterator[tuple[str, str]]:
    """(caption, data URL), or nothing for a model that states no probabilities."""
    if bins := evaluation.reliability:
        yield "Stated confidence against the share that was right, with the cases in each bin.", _reliability(bins)


def draw_campaign(card: ModelCard) -> Iterator[tuple[str, str]]:
    """(caption, data URL) for each view's test campaign. A caption names the view, so it needs escaping."""
    for name, view in card.views.items():
        if view.campaign:
            subject = f"{view.campaign[0].steps[0].frames} held-out frames" + f" of view {name}" * (len(card.views) > 1)
            text = "under growing faults. All were decided rightly while clean. A sweep ends once half no longer are."
            yield f"What the model does, with no domain checks, to {subject} {text}", _campaign(view.campaign)


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(4.4, 3.3), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _svg(axes: Axes) -> str:
    assert isinstance(axes.figure, Figure)
    return svg_url(axes.figure)


def _histogram(axes: Axes, groups: dict[str, list[float]], limits: dict[str, float | None]) -> str:
    edges = np.histogram_bin_edges([value for values in groups.values() for value in values], 40).tolist()
    for (name, values), colour in zip(groups.items(), (_BLUE, _RED), strict=True):
        if values:
            axes.hist(values, edges, color=colour, alpha=0.65, label=name, log=True)
    for (name, limit), style in zip(limits.items(), ("--", ":"), strict=False):
        if limit is not None:
            axes.axvline(limit, color="black", linestyle=style, linewidth=1, label=name)
    axes.legend(frameon=False, fontsize=8, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1)
    return _svg(axes)


def _scores(evaluation: Evaluation) -> str:
    groups: dict[str, list[float]] = {"good": [], "defective": []}
    for case in evaluation.cases:
        if case.evidence:
            groups["defective" if case.defective else "good"].append(case.evidence.defect_score)
    views = [view.limits for view in evaluation.model.card.views.values()]
    limits = {
        "pass below": min(limits.pass_below or 0.0 for limits in views),
        "reject from": max(limits.reject_from or 0.0 for limits in views),
    }
    return _histogram(_axes("defect score", "cases"), groups, dict(limits))


def _uncertainty(evaluation: Evaluation) -> str:
    groups: dict[str, list[float]] = {"right label": [], "wrong label": []}
    for case in evaluation.cases:
        if case.evidence:
            groups["right label" if evaluation.is_labelled_rightly(case) else "wrong label"].append(
                case.evidence.entropy
            )
    limit = min(view.limits.max_entropy for view in evaluation.model.card.views.values())
    return _histogram(_axes("entropy", "cases"), groups, {"limit": limit})


def _roc(evaluation: Evaluation) -> str:
    pairs = [(case.defective, case.evidence.defect_score) for case in evaluation.cases if case.evidence]
    flagged, caught, _ = roc_curve(*zip(*pairs, strict=True))
    axes = _axes("good parts flagged", "defects caught")
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=0.5)
    axes.plot(flagged, caught, color=_BLUE)
    return _svg(axes)


def _reliability(bins: list[tuple[float, float, int]]) -> str:
    stated, found, _ = zip(*bins, strict=True)
    axes = _axes("stated confidence", "share right")
    start = min(0.5, *stated)
    axes.plot([start, 1], [start, 1], color=_GREY, linewidth=0.5)
    axes.plot(stated, found, "o-", color=_BLUE)
    for x, y, cases in bins:
        axes.annotate(str(cases), (x, y), xytext=(0, 6), textcoords="offset points", ha="center", fontsize=8)
    axes.set_ylim(-0.05, 1.12)
    return _svg(axes)


def _campaign(curves: Sequence[Curve]) -> str:
    rows = -(-len(curves) // _CURVES_IN_A_ROW)
    figure = Figure(figsize=(12, 0.4 + 2 * rows), layout="constrained")
    grid = figure.subplots(rows, _CURVES_IN_A_ROW, sharey=True, squeeze=False).ravel()
    longest = max(len(curve.steps) for curve in curves)
    for axes, curve in zip(grid, curves, strict=False):
        frames, places = curve.steps[0].frames, range(len(curve.steps) + 1)
        counts = np.array([(frames, 0, 0, 0), *((s.right, s.held, s.wrong, s.outside) for s in curve.steps)])
        *shares, outside = 100 * counts.T / frames
        below = np.zeros(len(places))
        for share, name, colour in zip(shares, ("right", "held", "wrong"), (_BLUE, _AMBER, _RED), strict=True):
            axes.bar(places, share, bottom=below, color=colour, alpha=0.75, label=name)
            below = below + share
        axes.plot(places, outside, "o-", color="black", markersize=3, linewidth=1, label="held by the domain checks")
        axes.axvline(
            curve.borne + 0.5, color="black", linestyle="--", linewidth=1, label="decisions get worse beyond here"
        )
        axes.set_xticks(places, ["0", *(f"{step.level:g}" for step in curve.steps)])
        axes.set(xlabel=curve.unit, xlim=(-0.6, longest + 0.6), ylim=(-4, 104))
        axes.set_title(curve.fault, fontsize=10, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
    for axes in grid[len(curves) :]:
        axes.remove()
    figure.supylabel("% of frames", fontsize=10)
    figure.legend(*grid[0].get_legend_handles_labels(), frameon=False, ncols=5, loc="outside upper center")
    return _svg(grid[0])
