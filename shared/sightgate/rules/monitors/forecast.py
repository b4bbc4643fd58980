"""Will an image statistic leave the domain soon?

Lines are fitted at several time scales, so that a fade of minutes and one of weeks are both seen. The middle of the
values shows whether there is a trend. Their edge shows when frames will begin to be held.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sightgate.arrays import Floats
from sightgate.rules.domain import Range
from sightgate.rules.monitors.block import BLOCK, Rows, Signals, extended, no_rows
from sightgate.rules.monitors.finding import Chart, Finding, Kind, Latch, duration

# Each scale's points are means of this many of the one before.
_SCALES, _COARSER = 5, 3
_WINDOWS = (12, 20, 32)
# The share of frames that are beyond an edge.
EDGE = 0.05
# The log likelihood ratio of a sloping line to a flat one.
_EVIDENCE = 16.0
# A step also fits a sloping line, but then one half of the window has little of that slope.
_LEAST_SHARE_OF_SLOPE = 0.4
_LOW, _MIDDLE, _HIGH = range(3)


@dataclass(frozen=True, kw_only=True)
class Crossing:
    frames: float
    column: int
    edge: int


@dataclass
class Scale:
    points: Rows = field(default_factory=no_rows)  # (points, low and middle and high, inputs)
    count: int = 0
    crossing: Crossing | None = None


@dataclass
class ForecastMonitor:
    scales: list[Scale] = field(default_factory=lambda: [Scale() for _ in range(_SCALES)])
    latch: Latch = field(default_factory=Latch)

    def step(
        self, signals: Signals, ordered: Floats, ranges: Mapping[str, Range], warn_frames: int, pace: float
    ) -> Finding | None:
        """`ordered` are a block's values, with each column sorted. `pace` is in seconds a frame."""
        spans = [ranges.get(name, Range(-math.inf, math.inf)) for name in signals.inputs]
        limits = np.array([[span.low for span in spans], [span.high for span in spans]])
        inputs, cut = ordered[:, : len(spans)], int(EDGE * len(ordered))
        point = np.array([inputs[cut], inputs[cut : len(inputs) - cut].mean(axis=0), inputs[-1 - cut]])
        for number, scale in enumerate(self.scales):
            scale.points, scale.count = extended(scale.points, point[None], max(_WINDOWS)), scale.count + 1
            scale.crossing = find_crossing(scale.points, limits, BLOCK * _COARSER**number, warn_frames)
            if scale.count % _COARSER:
                break
            point = scale.points[-_COARSER:].mean(axis=0)
        due = [(scale.crossing, number) for number, scale in enumerate(self.scales) if scale.crossing]
        if not self.latch.trips(len(ordered), alarming=bool(due)):
            return None
        crossing, number = min(due, key=lambda found: found[0].frames)
        name, falling = signals.title(crossing.column), crossing.edge == _LOW
        limit = float(limits[0 if falling else 1, crossing.column])
        frames = round(crossing.frames, -1)
        when = f"in about {duration(frames * pace)} ({frames:,.0f} frames)" if frames > 0 else "now"
        text = f"{name.capitalize()} leaves the domain {when}: it is {'falling' if falling else 'rising'} steadily"
        title = f"{name.capitalize()}, {'low' if falling else 'high'} edge of each {BLOCK * _COARSER**number:,} frames"
        chart = Chart(title, self.scales[number].points[:, crossing.edge, crossing.column].tolist(), {"limit": limit})
        return Finding(Kind.FORECAST, f"{text}, and frames beyond {limit:.4g} are held.", chart)


def find_crossing(points: Floats, limits: Floats, frames_per_point: int, warn_frames: int) -> Crossing | None:
    """The first limit that a steady trend will reach, within `warn_frames` or half the time that it has lasted."""
    found = []
    for window in (points[-length:].astype(float) for length in _WINDOWS if length <= len(points)):
        middle, half = window[:, _MIDDLE], len(window) // 2
        slope = _slope(middle)
        explained, total = slope**2 * (len(window) ** 2 - 1) / 12, middle.var(axis=0)
        for column in np.flatnonzero(total - explained < total * math.exp(-2 * _EVIDENCE / (len(window) - 2))):
            way = np.sign(slope[column])
            edge, limit = (_HIGH, limits[1, column]) if way > 0 else (_LOW, limits[0, column])
            halves = np.array([_slope(middle[:half, column]), _slope(middle[half:, column])])
            speed = _slope(window[:, edge, column])
            is_steady = (halves / slope[column]).min() >= _LEAST_SHARE_OF_SLOPE and way * speed > 0
            if is_steady and way * (limit - middle[-1, column]) > 0:
                # The window's mean is half a window old.
                frames = ((limit - window[:, edge, column].mean()) / speed - half) * frames_per_point
                if frames <= max(warn_frames, half * frames_per_point):
                    found.append(Crossing(frames=float(frames), column=int(column), edge=edge))
    return min(found, key=lambda crossing: crossing.frames, default=None)


def _slope(values: Floats) -> Floats:
    """Least squares, for each step along the first axis."""
    steps = np.arange(len(values)) - (len(values) - 1) / 2
    return np.asarray(steps @ values / (steps @ steps))
