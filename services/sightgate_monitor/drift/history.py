"""One line's frames, summed up by day and by shift."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from sightgate.arrays import Floats
from sightgate.rules.monitors.block import BLOCK, Signals, extended, no_rows
from sightgate.rules.monitors.finding import Kind
from sightgate.rules.monitors.shift import Reference, columns_by_kind
from sightgate.rules.shifts import Shifts
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor.observations import block_of, captured_at

# Fewer frames say little about a period.
LEAST_FRAMES = 200
_SAMPLE = 500


@dataclass(frozen=True, kw_only=True)
class Period:
    start: datetime
    frames: int
    judged: int
    # Frames that were rejected, and held.
    counts: dict[Kind, int]
    longest_pause: float
    medians: dict[str, float]
    # For each kind, its furthest signal's distance from the camera's first frames, in standard deviations.
    moved: dict[Kind, float]

    def rate(self, kind: Kind) -> float | None:
        return self.counts[kind] / self.judged if self.judged else None


@dataclass(frozen=True, kw_only=True)
class CameraHistory:
    view: str
    model: str
    signals: Signals
    days: list[Period]
    shifts: list[Period]


@dataclass
class _Tally:
    frames: int = 0
    judged: int = 0
    rejected: int = 0
    held: int = 0
    longest_pause: float = 0.0
    last_at: float = np.inf
    # Each row starts with a random number. Those with the lowest are a fair sample, of one shift or of several.
    sample: Floats = field(default_factory=no_rows)


class _Camera:
    def __init__(self, model: str, learning_frames: int) -> None:
        self._model, self._learning_frames = model, learning_frames
        self._signals, self._first = Signals(), no_rows()
        self._tallies: dict[datetime, _Tally] = defaultdict(_Tally)
        self._rng = np.random.default_rng(0)

    def add(self, shift: datetime, results: Sequence[pb.FrameResult]) -> None:
        block, tally = block_of(results, self._model), self._tallies[shift]
        tally.frames += len(results)
        tally.judged += block.judged
        tally.rejected += block.rejected
        tally.held += block.held
        times = [tally.last_at, *map(captured_at, results)]
        tally.longest_pause, tally.last_at = max(tally.longest_pause, float(np.diff(times).max())), times[-1]
        if not len(self._first):
            self._signals = block.signals
        if len(block.values) and block.signals == self._signals:
            if len(self._first) < self._learning_frames:
                self._first = extended(self._first, block.values, self._learning_frames)
            tally.sample = _sample([tally.sample, np.c_[self._rng.random(len(block.values), np.float32), block.values]])

    def history(self, view: str) -> CameraHistory:
        reference = Reference.of(self._signals, self._first) if len(self._first) >= LEAST_FRAMES else None
        shifts, days = sorted(self._tallies), defaultdict(list)
        for start in shifts:
            days[start.date()].append(start)
        return CameraHistory(
            view=view,
            model=self._model,
            signals=self._signals,
            days=[self._period(starts, reference) for starts in days.values()],
            shifts=[self._period([start], reference) for start in shifts],
        )

    def _period(self, starts: Sequence[datetime], reference: Reference | None) -> Period:
        tallies = [self._tallies[start] for start in starts]
        values, medians, moved = _sample([tally.sample for tally in tallies])[..., 1:], {}, {}
        if len(values):
            medians = dict(zip(self._signals.named, np.median(values, axis=0).tolist(), strict=False))
        if reference and len(values) >= LEAST_FRAMES:
            distances = np.abs(reference.shift_of(values))
            moved = {kind: float(distances[columns].max()) for kind, columns in columns_by_kind(self._signals).items()}
        rejected, held = sum(tally.rejected for tally in tallies), sum(tally.held for tally in tallies)
        return Period(
            start=starts[0],
            frames=sum(tally.frames for tally in tallies),
            judged=sum(tally.judged for tally in tallies),
            counts={Kind.REJECT_RATE: rejected, Kind.REVIEW_RATE: held},
            longest_pause=max(tally.longest_pause for tally in tallies),
            medians=medians,
            moved=moved,
        )


def _sample(parts: Sequence[Floats]) -> Floats:
    if not (filled := [part for part in parts if len(part)]):
        return no_rows()
    rows: Floats = np.concatenate(filled)
    return rows[rows[:, 0].argsort()[:_SAMPLE]]


def in_blocks[Key: Hashable](
    events: Iterable[pb.FrameObserved], key: Callable[[pb.FrameObserved], Key]
) -> Iterator[tuple[Key, list[pb.FrameResult]]]:
    """Frames with one key, in the order of capture. What is left of each key comes last, in short blocks."""
    waiting: dict[Key, list[pb.FrameResult]] = defaultdict(list)
    for event in events:
        waiting[found := key(event)].append(event.result)
        if len(waiting[found]) == BLOCK:
            yield found, sorted(waiting.pop(found), key=captured_at)
    for found, results in waiting.items():
        yield found, sorted(results, key=captured_at)


def summarise(events: Iterable[pb.FrameObserved], shifts: Shifts, learning_frames: int) -> list[CameraHistory]:
    """A camera has a history for each model that it ran under. A night shift belongs to the day on which it began."""

    def key(event: pb.FrameObserved) -> tuple[str, str, datetime]:
        return event.result.frame.view, event.model, shifts.start_of(captured_at(event.result))

    cameras: dict[tuple[str, str], _Camera] = {}
    for (view, model, shift), results in in_blocks(events, key):
        if (view, model) not in cameras:
            cameras[view, model] = _Camera(model, learning_frames)
        cameras[view, model].add(shift, results)
    found = [camera.history(view) for (view, _), camera in cameras.items()]
    return sorted(found, key=lambda camera: (camera.view, camera.shifts[0].start))
