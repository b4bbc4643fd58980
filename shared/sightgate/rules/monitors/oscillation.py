"""Does a signal swing to and fro, as under a flickering lamp or an exposure control that hunts?

A swing makes frames half a period apart opposite. Steps, drifts and runs of like parts only make frames alike.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import fft

from sightgate.arrays import Floats
from sightgate.rules.monitors.block import Rows, Signals, extended, no_rows
from sightgate.rules.monitors.finding import Chart, Finding, Kind, Latch

_WINDOW, _EVERY, _LONGEST_LAG, _CHARTED = 500, 250, 60, 150
_PADDED = fft.next_fast_len(_WINDOW + _LONGEST_LAG, real=True)
# How far below zero the autocorrelation must fall, in its standard errors.
_EVIDENCE = 7.0


@dataclass
class OscillationMonitor:
    recent: Rows = field(default_factory=no_rows)  # (frames, named signals)
    unchecked: int = 0
    latch: Latch = field(default_factory=Latch)

    def step(self, signals: Signals, values: Floats, clustering: Floats | None) -> Finding | None:
        """`clustering` is the reference's, once there is one."""
        named = len(signals.named)
        self.recent = extended(self.recent, values[:, :named], _WINDOW)
        self.unchecked += len(values)
        if clustering is None or self.unchecked < _EVERY:
            return None
        frames, self.unchecked = self.unchecked, 0
        # Clipped, so that two wild frames are no swing.
        low, high = np.sort(self.recent, axis=0)[[_WINDOW // 10, -_WINDOW // 10]]
        tame = self.recent.clip(low, high).astype(float)
        power = np.abs(fft.rfft(tame - tame.mean(axis=0), _PADDED, axis=0)) ** 2
        covariance = fft.irfft(power, _PADDED, axis=0)[: _LONGEST_LAG + 1]
        opposition = -covariance.min(axis=0) / np.where(high > low, covariance[0], np.inf)
        strength = opposition / (_EVIDENCE * np.sqrt(clustering[:named] / _WINDOW))
        column = int(strength.argmax())
        if not self.latch.trips(frames, alarming=bool(strength[column] >= 1), lingering=strength[column] >= 0.6):
            return None
        slowest = _PADDED // (4 * _LONGEST_LAG)
        name, period = signals.title(column), _PADDED / (slowest + power[slowest:, column].argmax())
        text = f"The {name} swings between {low[column]:.4g} and {high[column]:.4g} about every {period:.0f} frames."
        chart = Chart(f"{name.capitalize()} of each frame", self.recent[-_CHARTED:, column].tolist())
        return Finding(Kind.OSCILLATION, f"{text} Check for flicker, automatic exposure and vibration.", chart)
