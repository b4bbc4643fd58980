"""Settings under which most of a line's shifts would have been quiet. An odd shift still stands out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sightgate.monitor_settings import LARGEST_MIN_SHIFT, MonitorSettings
from sightgate.rules.monitors.finding import Kind, duration
from sightgate.rules.monitors.pulse import LEAST_PATIENCE
from sightgate_monitor.drift.history import LEAST_FRAMES, CameraHistory, Period

LEAST_SHIFTS = 4
_MOST_SHIFTS = 0.75
_MARGIN = 1.5
# With fewer, a rate's own error is a good share of the change that is to be found.
_LEAST_EVENTS = 50
RATES = (Kind.REJECT_RATE, Kind.REVIEW_RATE)


@dataclass(frozen=True)
class Proposal:
    setting: str
    value: Any
    why: str


def full_shifts(camera: CameraHistory) -> list[Period]:
    return [shift for shift in camera.shifts if shift.judged >= LEAST_FRAMES]


def usual_rate(camera: CameraHistory, kind: Kind) -> float | None:
    """The median shift's, if there are enough of them and of the events."""
    shifts = full_shifts(camera)
    if len(shifts) < LEAST_SHIFTS:
        return None
    rate, frames = float(np.median([s.counts[kind] / s.judged for s in shifts])), sum(s.judged for s in shifts)
    return rate if min(rate, 1 - rate) * frames >= _LEAST_EVENTS else None


def propose(cameras: Sequence[CameraHistory], current: MonitorSettings) -> list[Proposal]:
    """`cameras` ran under the line's present model. Only what differs from `current` is proposed."""
    known = [camera for camera in cameras if len(full_shifts(camera)) >= LEAST_SHIFTS]
    found = [*_shift(known), *_rates(known), *_silence(known)] if known else []
    return [proposal for proposal in found if proposal.value != getattr(current, proposal.setting)]


def _usually_below(by_camera: Sequence[Sequence[float]]) -> float:
    """What most shifts stay below, for the camera that varies most."""
    return max((float(np.quantile(v, _MOST_SHIFTS, method="inverted_cdf")) for v in by_camera if v), default=0.0)


def _shift(cameras: Sequence[CameraHistory]) -> Iterator[Proposal]:
    moved = _usually_below([[max(s.moved.values()) for s in camera.shifts if s.moved] for camera in cameras])
    value = min(LARGEST_MIN_SHIFT, max(MonitorSettings().min_shift, round(_MARGIN * moved, 2)))
    yield Proposal("min_shift", value, f"In three shifts of four, no signal moved more than {moved:.2f} deviations.")


def _rates(cameras: Sequence[CameraHistory]) -> Iterator[Proposal]:
    swings = []
    for kind in RATES:
        usual = {camera.view: rate for camera in cameras if (rate := usual_rate(camera, kind))}
        if usual:
            # Rounding must not reach 0 or 1.
            rounded = {view: min(float(f"{rate:.3g}"), 0.999) for view, rate in usual.items()}
            yield Proposal(f"usual_{kind}", rounded, "The median shift's. A stated rate also shows a slow creep.")
        swings += [[swing(s, kind, usual[c.view]) for s in full_shifts(c)] for c in cameras if c.view in usual]
    if swings:
        most = _usually_below(swings)
        value = max(MonitorSettings().rate_factor, round(_MARGIN * most, 1))
        yield Proposal(
            "rate_factor", value, f"In three shifts of four, the rates stayed within a factor of {most:.1f}."
        )


def swing(period: Period, kind: Kind, usual: float) -> float:
    """The factor between the period's odds and the usual ones, up or down, less what chance explains."""
    events, others = period.counts[kind] + 0.5, period.judged - period.counts[kind] + 0.5
    distance = abs(math.log(events / others * (1 - usual) / usual))
    return math.exp(max(0.0, distance - 2 * math.sqrt(1 / events + 1 / others)))


def _silence(cameras: Sequence[CameraHistory]) -> Iterator[Proposal]:
    pause = _usually_below([[shift.longest_pause for shift in full_shifts(camera)] for camera in cameras])
    if _MARGIN * pause > LEAST_PATIENCE:
        why = f"In three shifts of four, no pause was longer than {duration(pause)}."
        yield Proposal("silent_seconds", 10 * math.ceil(_MARGIN * pause / 10), why)
