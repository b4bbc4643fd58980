"""One self-contained HTML page for the lines that were studied."""

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from sightgate.events.convert import seconds
from sightgate.monitor_settings import MonitorSettings
from sightgate.reports import svg_url, write_page
from sightgate.rules.monitors.finding import duration
from sightgate.rules.monitors.shift import columns_by_kind
from sightgate_monitor.drift.history import LEAST_FRAMES, CameraHistory
from sightgate_monitor.drift.proposal import LEAST_SHIFTS, RATES, swing, usual_rate
from sightgate_monitor.drift.study import Study

MOST_ALERTS_SHOWN = 100


def write_report(studies: Sequence[Study], days: int, path: Path) -> None:
    write_page(
        path,
        __package__,
        "report.html",
        studies=studies,
        days=days,
        least_frames=LEAST_FRAMES,
        least_shifts=LEAST_SHIFTS,
        most_alerts=MOST_ALERTS_SHOWN,
        rates=RATES,
        usual_rate=usual_rate,
        swing=swing,
        duration=duration,
        plot=_plot,
        local=lambda stamp, zone: datetime.fromtimestamp(seconds(stamp), zone),
    )


@rc_context({"date.converter": "concise"})
def _plot(camera: CameraHistory, settings: MonitorSettings) -> str:
    """A data URL. The picture holds no text of the user's."""
    figure, shifts = Figure(figsize=(11.5, 3.2), layout="constrained"), camera.shifts
    rates, moved, light = panels = figure.subplots(1, 3, sharex=True)
    starts = [shift.start.replace(tzinfo=None) for shift in shifts]
    for kind in RATES:
        rates.plot(starts, 100 * np.array([s.rate(kind) for s in shifts], float), ".-", label=kind.replace("_", " "))
    for number, kind in enumerate(columns_by_kind(camera.signals), len(RATES)):
        values = [shift.moved.get(kind, math.nan) for shift in shifts]
        moved.plot(starts, values, ".-", color=f"C{number}", label=kind.removesuffix("_shift"))
    moved.axhline(settings.min_shift, color="black", linestyle="--", linewidth=1, label="min_shift")
    light.plot(starts, [shift.medians.get("brightness", math.nan) for shift in shifts], "k.-", label="median")
    for axes, label in zip(panels, ("% of frames", "moved, in deviations", "brightness"), strict=True):
        axes.set(ylabel=label, ylim=(0, 1.1 * axes.get_ylim()[1]))
        axes.tick_params("x", labelrotation=60, labelsize=8)
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1), columnspacing=1)
    return svg_url(figure)
