"""Have the image statistics, the features or the scores moved from where they were?

Each value becomes its rank among the camera's first frames, so heavy tails and several modes do no harm, and one wild
frame counts for no more than any other. A cumulative sum gathers what the ranks exceed the allowed shift by.
"""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import erfinv

from sightgate.arrays import Flags, Floats
from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.domain import CHECKS
from sightgate.rules.monitors.block import BLOCK, Rows, Signals, extended, no_rows
from sightgate.rules.monitors.finding import ACCEPTED_FRAMES, Chart, Finding, Kind, Latch

_STEPS = 15
_SHARES = (np.arange(_STEPS) + 0.5) / _STEPS
_QUARTILES = [3, 7, 11]
_RANK_VARIANCE = 1 / 12
# By chance, a sum reaches its limit about once in e to this power of tries. The margin covers the reference's error.
_EVIDENCE = 72
_LEVEL_MEMORY_BLOCKS, _CHARTED = 5, 60
_CLUSTER_FRAMES = 25
# On a very even product a harmless change is many deviations, so a shift must also have some size. Scores are
# log-odds or deviations of the training frames, and features are in deviations of the training patches.
_SHARE_OF_DOMAIN_UNIT, _SCORE_SLACK, _FEATURE_SLACK = 0.5, 0.5, 0.04
_SUBJECTS = {
    Kind.INPUT_SHIFT: ("The pictures have changed", "Check the light, the lens and the parts."),
    Kind.SCORE_SHIFT: ("The model's scores have changed", "Check some passed parts."),
    Kind.FEATURE_SHIFT: ("The parts look different to the model", "Check the material, the camera and passed parts."),
}


@dataclass(frozen=True)
class Reference:
    quantiles: Rows  # (steps, signals)
    # How many times more the mean rank of successive frames varies than that of independent ones.
    clustering: Rows  # (signals,)
    slack: Rows  # (signals,): a change that is too small to matter

    @classmethod
    def of(cls, signals: Signals, values: Floats) -> "Reference":
        quantiles = np.quantile(values, _SHARES, axis=0).astype(np.float32)
        runs = values[: len(values) - len(values) % _CLUSTER_FRAMES].reshape(-1, _CLUSTER_FRAMES, values.shape[1])
        means = np.array([_mean_rank(run, quantiles) for run in runs])
        clustering = means.var(axis=0) * _CLUSTER_FRAMES / _RANK_VARIANCE
        slack = [*map(_input_slack, signals.inputs, quantiles[_STEPS // 2].tolist())]
        slack += [_SCORE_SLACK] * len(signals.scores) + [_FEATURE_SLACK] * signals.features
        return cls(quantiles, np.maximum(clustering, max(1.0, float(np.median(clustering)))), np.array(slack))

    def matters(self, ordered: Floats) -> Flags:
        """For each signal, has a quartile moved by more than the slack? Each column of `ordered` is sorted."""
        quartiles = ordered[(_SHARES[_QUARTILES] * len(ordered)).astype(int)]
        return np.asarray(np.abs(quartiles - self.quantiles[_QUARTILES]).max(axis=0) > self.slack)

    def shift_of(self, values: Floats) -> Floats:
        """For each signal, the shift in standard deviations that would give normal values these ranks."""
        rank = _mean_rank(values, self.quantiles) * self.matters(np.sort(values, axis=0))
        return np.asarray(2 * erfinv(2 * rank.clip(-0.499, 0.499)))


def _input_slack(name: str, usual: float) -> float:
    # Chroma has no check of its own, and grows with the light.
    check = CHECKS.get(name, CHECKS["brightness"])
    return check.unscaled(check.scaled(usual) + _SHARE_OF_DOMAIN_UNIT * check.unit) - usual


def _mean_rank(values: Floats, quantiles: Floats) -> Floats:
    """From -0.5 to 0.5. Ties count as neither above nor below."""
    return np.asarray(np.sign(values[:, None] - quantiles).sum(axis=0).mean(axis=0) / (2 * len(values)))


def columns_by_kind(signals: Signals) -> dict[Kind, slice]:
    inputs, named = len(signals.inputs), len(signals.named)
    spans = (0, inputs), (inputs, named), (named, named + signals.features)
    return {kind: slice(*span) for kind, span in zip(_SUBJECTS, spans, strict=True) if span[0] < span[1]}


@dataclass
class ShiftMonitor:
    learning: Rows = field(default_factory=no_rows)
    reference: Reference | None = None
    sums: Rows = field(default_factory=no_rows)  # (up and down, signals)
    level: Rows = field(default_factory=no_rows)  # (signals,): the recent mean rank
    medians: Rows = field(default_factory=no_rows)  # (blocks, signals)
    latches: dict[Kind, Latch] = field(default_factory=dict)

    def step(self, signals: Signals, values: Floats, ordered: Floats, settings: MonitorSettings) -> list[Finding]:
        """`ordered` are the `values` with each column sorted."""
        self.medians = extended(self.medians, ordered[None, len(ordered) // 2], _CHARTED)
        if self.reference is None:
            self._learn(signals, values, settings.learning_frames)
            return []
        rank = _mean_rank(values, self.reference.quantiles) * self.reference.matters(ordered)
        allowed = math.erf(settings.min_shift / 2) / 2
        limit = _EVIDENCE * _RANK_VARIANCE / (2 * allowed) * self.reference.clustering
        sums = self.sums + len(values) * (np.array([rank, -rank]) - allowed)
        # Capped, so that the end of a long shift is seen soon.
        self.sums = sums.clip(0, 2 * limit)
        self.level = self.level + (rank - self.level) / _LEVEL_MEMORY_BLOCKS
        progress, lingering = sums.max(axis=0) / limit, np.abs(self.level) > allowed / 2
        found = []
        for kind, columns in columns_by_kind(signals).items():
            worst = columns.start + int(progress[columns].argmax())
            alarming = bool(progress[worst] >= 1)
            if self.latches[kind].trips(len(values), alarming=alarming, lingering=bool(lingering[columns].any())):
                found.append(self._finding(kind, signals.title(worst), worst, self.reference))
        if any((latch.lasted or 0) >= ACCEPTED_FRAMES for latch in self.latches.values()):
            self.reference = None
        return found

    def _learn(self, signals: Signals, values: Floats, frames: int) -> None:
        self.learning = extended(self.learning, values, frames)
        if len(self.learning) == frames:
            self.reference, self.learning = Reference.of(signals, self.learning), no_rows()
            self.sums, self.level = np.zeros((2, values.shape[1]), np.float32), np.zeros(values.shape[1], np.float32)
            self.latches = {kind: Latch() for kind in columns_by_kind(signals)}

    def _finding(self, kind: Kind, name: str, column: int, reference: Reference) -> Finding:
        (subject, advice), medians = _SUBJECTS[kind], self.medians[:, column]
        usual = float(reference.quantiles[_STEPS // 2, column])
        way = "risen" if self.sums[0, column] > self.sums[1, column] else "fallen"
        text = f"{subject}: {name} has {way} from {usual:.4g} to about {medians[-1]:.4g}. {advice}"
        chart = Chart(f"{name.capitalize()}, median of each {BLOCK} frames", medians.tolist(), {"usual": usual})
        return Finding(kind, text, chart)
