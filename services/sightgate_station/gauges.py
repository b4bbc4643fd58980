"""The whole plant's state as metrics. They are read from the ledger and from Kafka, so a dead service cannot hide.

A scrape gets the last reading and never waits for a server. A reading that is too old is left out, which alarms.
"""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial

import sqlalchemy as sql
from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation

from sightgate.adapters import changeovers, lines
from sightgate.adapters.database import Database
from sightgate.adapters.monitor_queries import last_heartbeat
from sightgate.adapters.retry import retry
from sightgate.adapters.tables.review import alerts
from sightgate.rules.products import line_of
from sightgate.v1 import events_pb2 as pb
from sightgate_review import items, tallies

READ_SECONDS, STALE_SECONDS = 10.0, 60.0
_PILES = (items.HOLD, items.ENGINEER, items.AUDIT, items.COLLECT)

# By the metric's name.
Reading = Mapping[str, Sequence[Observation]]
Reader = Callable[[], Awaitable[Reading]]


class Gauges:
    def __init__(self, meter: metrics.Meter, clock: Callable[[], float] = time.monotonic) -> None:
        self._meter, self._clock = meter, clock
        self._reading: Reading = {}
        self._read_at = -math.inf

    def show(self, reading: Reading) -> None:
        for name in reading.keys() - self._reading.keys():
            self._meter.create_observable_gauge(name, [partial(self._observe, name)])
        self._reading, self._read_at = reading, self._clock()

    async def follow(self, read: Reader) -> None:
        while True:
            self.show(await retry("reading the plant's figures", read))
            await asyncio.sleep(READ_SECONDS)

    def _observe(self, name: str, _: CallbackOptions) -> Iterator[Observation]:
        if self._clock() - self._read_at < STALE_SECONDS:
            yield from self._reading.get(name, ())


async def export_gauges(database: Database, *, has_kafka: bool) -> None:
    """Until cancelled. Each server has gauges of its own, so that one's failure leaves the other's figures."""
    readers: list[Reader] = [partial(asyncio.to_thread, read_ledger, database)]
    readers += [read_kafka] if has_kafka else []
    await asyncio.gather(*(Gauges(metrics.get_meter("sightgate")).follow(read) for read in readers))


def read_ledger(database: Database) -> Reading:
    beat = last_heartbeat(database) or 0
    with database.reading() as connection:
        now, known, stopped = database.now(connection), lines.recipes(connection), lines.stopped(connection)
        sizes, changing = tallies.by_line(connection, "pile"), changeovers.unfinished(connection)
        events = connection.scalars(sql.select(alerts.c.event).where(alerts.c.acknowledged_by == ""))
        raised = Counter((alert.line, alert.kind) for alert in map(pb.AlertRaised.FromString, events))
    waiting: dict[tuple[str, str], float] = defaultdict(float, {(line, pile): 0 for line in known for pile in _PILES})
    for scope, piles in sizes.items():
        for pile, size in piles.items():
            if pile in _PILES or pile.startswith(items.CAUSE):
                waiting[line_of(scope), pile.partition("/")[0]] += size
    return {
        "sightgate.review.waiting": _observed(waiting, "line", "pile"),
        "sightgate.alerts.open": _observed(raised, "line", "kind"),
        "sightgate.line.stopped": [Observation(int(line in stopped), {"line": line}) for line in known],
        "sightgate.line.changing": [Observation(int(line in changing), {"line": line}) for line in known],
        "sightgate.monitor.silence.seconds": [Observation(now - beat)],
    }


async def read_kafka() -> Reading:
    from sightgate.adapters.kafka import admin
    from sightgate.settings import read_settings

    handlers, dead_letters = await admin.backlog(read_settings())
    return {
        "sightgate.handler.lag": [Observation(own.waiting, {"handler": name}) for name, own in handlers.items()],
        "sightgate.handler.offset": [Observation(own.handled, {"handler": name}) for name, own in handlers.items()],
        "sightgate.dead_letters.waiting": [Observation(dead_letters)],
    }


def _observed(values: Mapping[tuple[str, str], float], *labels: str) -> list[Observation]:
    return [Observation(value, dict(zip(labels, key, strict=True))) for key, value in values.items()]
