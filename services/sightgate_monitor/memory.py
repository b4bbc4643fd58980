"""One camera's rows. A replica keeps nothing between batches, so any replica can take the next one."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql
from pydantic import TypeAdapter

from sightgate.adapters.database import Database
from sightgate.adapters.tables.monitor import cameras, observed, unwatched, watches
from sightgate.rules.monitors.block import BLOCK
from sightgate.rules.monitors.pulse import Pulse
from sightgate.rules.monitors.watch import Watch
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor.observations import Subject, captured_at, subject_of

# The newest frames wait, so that those which they overtook can still take their place.
HELD_BACK = 15
# Over all cameras. A count, not an age, so that an outage of any length forgets none of what will be delivered again.
REMEMBERED_FRAMES = 1_000_000

_PULSE, _WATCH = TypeAdapter(Pulse), TypeAdapter(Watch)


def _keyed(table: sql.Table, *names: str) -> sql.ColumnElement[bool]:
    return sql.and_(*(table.c[name] == sql.bindparam(f"the_{name}") for name in names))


_CAMERA = _keyed(cameras, "line", "view")
_WAITING, _WATCHED = (_keyed(table, "line", "view", "model") for table in (unwatched, watches))
# Built once, because they run for every batch.
_KNOWN = sql.select(observed.c.frame).where(observed.c.frame.in_(sql.bindparam("frames", expanding=True)))
_READ_CAMERA, _WRITE_CAMERA = cameras.select().where(_CAMERA), cameras.update().where(_CAMERA)
_COUNT_WAITING = sql.select(sql.func.count()).where(_WAITING)


def forget_old_frames(connection: sql.Connection) -> None:
    newest = sql.select(sql.func.max(observed.c.sequence)).scalar_subquery()
    connection.execute(observed.delete().where(observed.c.sequence <= newest - REMEMBERED_FRAMES))


class CameraMemory:
    """Good for one transaction, for which it locks the camera: during a rebalance two replicas may have its frames."""

    def __init__(self, database: Database, connection: sql.Connection, line: str, view: str) -> None:
        database.lock(connection, f"monitor {line}/{view}")
        self._connection = connection
        self._camera = {"line": line, "view": view}
        row = connection.execute(_READ_CAMERA, self._key()).first()
        self.pulse = _PULSE.validate_json(row.state) if row else Pulse()
        self.silent_at: float | None = row.silent_at if row else None

    def admit(self, events: Sequence[pb.FrameObserved]) -> list[pb.FrameObserved]:
        """Store the frames that are new, and return them in the order of capture."""
        by_id = {event.result.frame.id: event for event in events}
        known = set(self._connection.scalars(_KNOWN, {"frames": list(by_id)}))
        new = sorted((event for id, event in by_id.items() if id not in known), key=lambda e: captured_at(e.result))
        if new:
            self._connection.execute(observed.insert(), [{"frame": event.result.frame.id} for event in new])
            rows = [self._row(subject_of(e)) | {"result": e.result.SerializeToString()} for e in new]
            self._connection.execute(unwatched.insert(), rows)
        return new

    def save_pulse(self, recipe: str, silent_at: float | None) -> None:
        values = {"recipe": recipe, "silent_at": silent_at, "state": _PULSE.dump_json(self.pulse)}
        if not self._connection.execute(_WRITE_CAMERA, self._key() | values).rowcount:
            self._connection.execute(cameras.insert(), self._camera | values)

    def take_blocks(self, subject: Subject) -> list[list[pb.FrameResult]]:
        """Remove as many of the oldest waiting frames as fill blocks."""
        count = self._connection.execute(_COUNT_WAITING, self._key(subject)).scalar_one()
        if count < BLOCK + HELD_BACK:
            return []
        rows = self._connection.execute(unwatched.select().where(_WAITING), self._key(subject))
        waiting = [(pb.FrameResult.FromString(row.result), row.sequence) for row in rows]
        waiting.sort(key=lambda entry: (captured_at(entry[0]), entry[0].frame.id))
        results, taken = zip(*waiting[: (count - HELD_BACK) // BLOCK * BLOCK], strict=True)
        self._connection.execute(unwatched.delete().where(unwatched.c.sequence.in_(taken)))
        return [list(results[start : start + BLOCK]) for start in range(0, len(results), BLOCK)]

    def watch(self, subject: Subject) -> Watch:
        state = self._connection.scalar(sql.select(watches.c.state).where(_WATCHED), self._key(subject))
        return _WATCH.validate_json(state) if state else Watch()

    def save_watch(self, subject: Subject, watch: Watch) -> None:
        values = {"state": _WATCH.dump_json(watch)}
        if not self._connection.execute(watches.update().where(_WATCHED), self._key(subject) | values).rowcount:
            self._connection.execute(watches.insert(), self._row(subject) | values)

    def _row(self, subject: Subject) -> dict[str, Any]:
        return self._camera | {"line": subject.scope, "model": subject.model}

    def _key(self, subject: Subject | None = None) -> dict[str, Any]:
        key = self._camera if subject is None else self._row(subject)
        return {f"the_{name}": value for name, value in key.items()}
