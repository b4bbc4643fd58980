"""Every monitor of one camera under one model."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.domain import Range
from sightgate.rules.monitors.block import BLOCK, Block, Signals
from sightgate.rules.monitors.finding import Finding, Kind
from sightgate.rules.monitors.forecast import ForecastMonitor
from sightgate.rules.monitors.oscillation import OscillationMonitor
from sightgate.rules.monitors.rates import RateMonitor
from sightgate.rules.monitors.shift import ShiftMonitor

_PACE_BLOCKS = 9


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What a camera is judged by."""

    view: str
    settings: MonitorSettings
    # The domain's limits, by image statistic.
    ranges: Mapping[str, Range]
    product: str = ""


@dataclass
class Watch:
    rejects: RateMonitor = field(default_factory=lambda: RateMonitor(Kind.REJECT_RATE))
    reviews: RateMonitor = field(default_factory=lambda: RateMonitor(Kind.REVIEW_RATE))
    signals: Signals = field(default_factory=Signals)
    shift: ShiftMonitor = field(default_factory=ShiftMonitor)
    oscillation: OscillationMonitor = field(default_factory=OscillationMonitor)
    forecast: ForecastMonitor = field(default_factory=ForecastMonitor)
    paces: list[float] = field(default_factory=list)

    def step(self, block: Block, terms: Terms) -> list[Finding]:
        self.paces = [*self.paces[1 - _PACE_BLOCKS :], block.seconds_per_frame]
        # Where most frames cannot be measured they are held, which the review rate shows.
        measured = self._values(block, terms) if 2 * len(block.values) >= BLOCK else []
        return [finding for finding in (*self._rates(block, terms), *measured) if finding]

    def _rates(self, block: Block, terms: Terms) -> list[Finding | None]:
        settings = terms.settings
        return [
            monitor.step(events, block.judged, settings.rate_factor, stated.get(terms.view))
            for monitor, events, stated in (
                (self.rejects, block.rejected, settings.usual_reject_rate),
                (self.reviews, block.held, settings.usual_review_rate),
            )
            if block.judged
        ]

    def _values(self, block: Block, terms: Terms) -> list[Finding | None]:
        if block.signals != self.signals:
            self.signals = block.signals
            self.shift, self.oscillation, self.forecast = ShiftMonitor(), OscillationMonitor(), ForecastMonitor()
        signals, ordered, reference = self.signals, np.sort(block.values, axis=0), self.shift.reference
        return [
            *self.shift.step(signals, block.values, ordered, terms.settings),
            self.oscillation.step(signals, block.values, reference.clustering if reference else None),
            self.forecast.step(
                signals, ordered, terms.ranges, terms.settings.warn_frames, statistics.median(self.paces)
            ),
        ]
