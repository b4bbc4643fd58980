"""Has the share of rejected, or of held, frames changed?

The usual share is not known, so each recent window is compared with all that came before it, by a likelihood ratio
that allows for the sampling error of both.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import logit, rel_entr

from sightgate.arrays import Floats
from sightgate.rules.monitors.block import BLOCK, Rows, extended, no_rows
from sightgate.rules.monitors.finding import ACCEPTED_FRAMES, CALM_FRAMES, Chart, Finding, Kind

# In blocks.
_WINDOWS = np.array([1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 22, 28, 36, 48, 64, 90])
_LEAST_HISTORY, _HISTORY, _CHARTED, _BLOCKS_PER_POINT = 4, 400, 120, 2
# The log likelihood ratio that makes an alert. It trades false alerts against delay.
_EVIDENCE = 11.5
# A handful of bad parts in a row is no rate.
_LEAST_EXCESS = 8
_BACK_WITHIN = 1.25
# A stated rate counts as if it had been measured on this many frames.
_CERTAIN = 1e9


@dataclass(frozen=True, kw_only=True)
class Change:
    blocks: int
    frames: int
    before: float
    after: float


@dataclass
class RateMonitor:
    """Each row is a block's (events, frames)."""

    kind: Kind
    usual: Rows = field(default_factory=no_rows)
    # While a change lasts, its blocks are kept apart, so that they do not pass for usual.
    change: Change | None = None
    since: Rows = field(default_factory=no_rows)
    recent: Rows = field(default_factory=no_rows)

    def step(self, events: int, frames: int, factor: float, stated: float | None) -> Finding | None:
        row = np.array([[events, frames]], np.float32)
        self.recent = extended(self.recent, row, _CHARTED)
        if self.change is not None:
            return self._follow(self.change, row, factor)
        self.usual = extended(self.usual, row, _HISTORY)
        self.change = find_change(self.usual, factor, stated)
        if self.change is None:
            return None
        self.usual, self.since = self.usual[: -self.change.blocks], no_rows()
        return self._finding(self.change)

    def _follow(self, change: Change, row: Floats, factor: float) -> Finding | None:
        """Only a further rise is news."""
        self.since = extended(self.since, row, _HISTORY)
        further = find_change(self.since, factor, None)
        if further and further.after > max(further.before, change.before * _BACK_WITHIN):
            self.since = no_rows()
            return self._finding(further)
        events, frames = self.since[-CALM_FRAMES // BLOCK :].sum(axis=0)
        # Towards the changed rate, but short of halfway even where the usual one is near 0 or 1.
        margin = max((_BACK_WITHIN - 1) * min(change.before, 1 - change.before), 1 / CALM_FRAMES)
        is_back = np.sign(change.after - change.before) * (events / frames - change.before) <= margin
        if len(self.since) * BLOCK >= CALM_FRAMES and is_back:
            self.change = None
        elif len(self.since) * BLOCK >= ACCEPTED_FRAMES:
            self.change, self.usual = None, self.since
        return None

    def _finding(self, change: Change) -> Finding | None:
        rose, name = change.after > change.before, self.kind.replace("_", " ")
        if self.kind is Kind.REVIEW_RATE and not rose:
            return None
        text = f"The {name} {'rose' if rose else 'fell'} from {change.before:.1%} to {change.after:.1%}"
        advice = "Check the process." if rose else "Check that defects are still being found."
        advice = advice if self.kind is Kind.REJECT_RATE else "See the held parts' reasons."
        whole = self.recent[len(self.recent) % _BLOCKS_PER_POINT :]
        events, frames = whole.reshape(-1, _BLOCKS_PER_POINT, 2).sum(axis=1).T
        title = f"{name.capitalize()} in %, for each {_BLOCKS_PER_POINT * BLOCK} frames"
        chart = Chart(title, (100 * events / frames).tolist(), {"usual": 100 * change.before})
        return Finding(self.kind, f"{text} in the last {change.frames:,} frames. {advice}", chart)


def find_change(blocks: Floats, factor: float, stated: float | None) -> Change | None:
    """The recent window that most surely differs from its past, with odds that differ by `factor` or more."""
    windows = _WINDOWS[len(blocks) - _WINDOWS >= (0 if stated else _LEAST_HISTORY)]
    if not len(windows):
        return None
    totals = blocks[::-1].cumsum(axis=0, dtype=float)
    events, frames = totals[windows - 1].T
    past_events, past_frames = (
        (np.full(len(windows), stated * _CERTAIN), _CERTAIN) if stated else (totals[-1] - totals[windows - 1]).T
    )
    before, after = past_events / past_frames, events / frames
    pooled = (events + past_events) / (frames + past_frames)
    evidence = frames * _divergence(after, pooled) + past_frames * _divergence(before, pooled)
    if evidence.max() < _EVIDENCE:
        return None
    with np.errstate(invalid="ignore"):
        is_large = np.abs(logit(after) - logit(before)) >= np.log(factor)
    evidence *= is_large & (frames * np.abs(after - before) >= _LEAST_EXCESS)
    best = int(evidence.argmax())
    if evidence[best] < _EVIDENCE * _clustering(blocks[: -windows[best]]):
        return None
    return Change(blocks=int(windows[best]), frames=int(frames[best]), before=before[best], after=after[best])


def _divergence(rate: Floats, other: Floats) -> Floats:
    return np.asarray(rel_entr(rate, other) + rel_entr(1 - rate, 1 - other))


def _clustering(blocks: Floats) -> float:
    """How many times more the blocks vary than independent frames would. Defects often come in runs."""
    events, frames = blocks.T
    if len(blocks) < _LEAST_HISTORY or not 0 < events.sum() < frames.sum():
        return 1.0
    rate = events.sum() / frames.sum()
    return max(1.0, float(((events - rate * frames) ** 2 / (frames * rate * (1 - rate))).sum() / (len(blocks) - 1)))
