"""The alerts that stored frames would have raised, from the service's own monitors."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from sightgate.adapters.catalogue import Catalogue
from sightgate.events.convert import seconds
from sightgate.events.products import scope
from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.monitors.block import BLOCK
from sightgate.rules.monitors.pulse import Pulse
from sightgate.rules.monitors.watch import Terms, Watch
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor.alerts import alerts_of
from sightgate_monitor.drift.history import in_blocks
from sightgate_monitor.observations import block_of, captured_at, picture_of, terms_of


def replay(
    events: Iterable[pb.FrameObserved], studied: str, catalogue: Catalogue, trials: Sequence[MonitorSettings]
) -> list[list[pb.AlertRaised]]:
    """For each of `trials`, the alerts of the scope `studied` in the order of time.

    `events` are the whole line's, since a camera is not silent while it looks at another product.
    """
    alerts: list[list[pb.AlertRaised]] = [[] for _ in trials]
    pulses: dict[tuple[int, str], Pulse] = defaultdict(Pulse)
    watches: dict[tuple[int, str, str], Watch] = defaultdict(Watch)

    @cache
    def terms(recipe: str, view: str) -> list[Terms]:
        return [replace(terms_of(catalogue, recipe, view), settings=settings) for settings in trials]

    def with_pulse() -> Iterator[pb.FrameObserved]:
        for event in events:
            frame, at, picture = event.result.frame, captured_at(event.result), picture_of(event)
            for trial, own in enumerate(terms(frame.recipe, frame.view)):
                pulse = pulses[trial, frame.view]
                last, patience = pulse.captured_at, pulse.patience(own.settings)
                if pulse.frames and patience and at - last > patience:
                    silence = [pulse.silence(patience)]
                    alerts[trial] += alerts_of(silence, frame.line, own, captured_at=last, now=last + patience)
                # Nobody resumes a line in a replay.
                if frozen := pulse.beat(picture, at, own.settings, passed=False, now=at):
                    alerts[trial] += alerts_of([frozen], frame.line, own, captured_at=at, now=at)
            if scope(frame) == studied:
                yield event

    for (view, model), results in in_blocks(with_pulse(), lambda event: (event.result.frame.view, event.model)):
        if len(results) == BLOCK:
            block, frame, at = block_of(results, model), results[-1].frame, captured_at(results[-1])
            for trial, own in enumerate(terms(frame.recipe, view)):
                findings = watches[trial, view, model].step(block, own)
                alerts[trial] += alerts_of(findings, frame.line, own, captured_at=at, now=at)
    in_order = (sorted(found, key=lambda alert: seconds(alert.raised_at)) for found in alerts)
    return [[alert for alert in found if scope(alert) == studied] for found in in_order]
