"""Accepting a frame: the file, then its journal row and its event in one commit."""

import hashlib
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from sightgate import telemetry
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database, upsert
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import Store
from sightgate.adapters.tables.ledger import journal
from sightgate.errors import SightgateError
from sightgate.events.convert import reasons_to_wire, seconds, timestamp
from sightgate.rules.controller import NO_MODEL
from sightgate.rules.judge import unknown_view
from sightgate.rules.verdict import Reason
from sightgate.v1 import events_pb2 as pb

MAX_BACKLOG = 512
_MOST_UNCOUNTED = 32
# No gate waits for a case, and its views are uploaded one after another.
_CASE_SECONDS = 120
# A bar is handed on from one inspection to the next, so older ones are not needed.
_LOOK_BACK = 8

_FIND = journal.select().where(journal.c.frame == sql.bindparam("frame"))


class OverloadedError(SightgateError):
    """The frame was not accepted. Offer it again."""


class KeyReusedError(SightgateError):
    """The key was already used for another frame."""


@dataclass(frozen=True, kw_only=True)
class Arrival:
    line: str
    part: str
    # None where the source does not say, which is enough for a model with one view.
    view: str | None
    content: bytes
    captured_at: float
    # The same on every retry.
    key: str
    # Why the source could not deliver the content.
    fault: Reason | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    # The inspection of an uploaded case. It is no part of the line's flow.
    case: str | None = None
    # Given by a source that knows which views belong together.
    inspection: str | None = None
    # False where ingest made the part's id up, so that it cannot have been seen before.
    is_named: bool = True


@dataclass(frozen=True)
class Receipt:
    inspection: str
    part: str


class Intake:
    def __init__(
        self, lines: Mapping[str, Release], store: Store, database: Database, outbox: Outbox, catalogue: Catalogue
    ) -> None:
        self.lines = lines
        # Set while the services behind the bus are too far behind.
        self.overloaded = False
        self._room = 0
        self._store = store
        self._database = database
        self._outbox = outbox
        self._catalogue = catalogue

    def accepted_digest(self, line: str, key: str) -> str | None:
        """The digest of the frame that was accepted under `key`, if one was."""
        with self._database.reading() as connection:
            earlier = connection.execute(_FIND, {"frame": _frame_id(line, key)}).first()
        return str(earlier.digest) if earlier else None

    def accept(self, arrival: Arrival) -> Receipt:
        """Once this returns, the part will get a decision. A retry gets the same receipt."""
        started = time.time()
        frame, digest, release = self._stamp(arrival)
        is_full = self._is_full()
        if frame.key and not is_full:
            self._store.put(frame.key, arrival.content)
        is_new = not is_full and self._commit(frame, digest, release, arrival, is_stored=True)
        if not is_new:
            earlier = self._earlier(frame, digest)
            if earlier is None or (earlier.withheld and is_full):
                raise OverloadedError("Too many frames are waiting. Send this one again shortly.")
            frame.inspection = earlier.inspection
            is_new = bool(earlier.withheld) and self._announce(frame.id, earlier.withheld)
        if is_new:
            with telemetry.stage("ingest", frame, started):
                telemetry.frames_accepted.add(1, {"line": arrival.line})
        return Receipt(frame.inspection, frame.part)

    def reserve(self, arrival: Arrival) -> Receipt:
        """Give a spooled frame its inspection. Nothing more happens until it is accepted."""
        frame, digest, release = self._stamp(arrival)
        is_new = self._commit(frame, digest, release, arrival, is_stored=False)
        earlier = None if is_new else self._earlier(frame, digest)
        return Receipt(earlier.inspection if earlier else frame.inspection, frame.part)

    def _stamp(self, arrival: Arrival) -> tuple[pb.Frame, str, Release]:
        release, id, digest = self.lines[arrival.line], _frame_id(arrival.line, arrival.key), digest_of(arrival.content)
        frame = pb.Frame(
            id=id,
            inspection=arrival.case or arrival.inspection or uuid.uuid4().hex,
            line=arrival.line,
            part=arrival.part,
            view=release.views[0] if len(release.views) == 1 else arrival.view or "",
            recipe=release.version,
            key="" if arrival.fault else f"frames/{id[:2]}/{id}-{digest[:16]}",
            captured_at=timestamp(arrival.captured_at),
            deadline=timestamp(
                arrival.captured_at + (_CASE_SECONDS if arrival.case else release.recipe.deadline_seconds)
            ),
            is_case=bool(arrival.case),
            metadata={**release.recipe.metadata, **arrival.metadata},
        )
        return frame, digest, release

    def _is_full(self) -> bool:
        """The backlog is counted again only once the room that was last seen may be used up."""
        if (room := self._room) <= 0:
            room = min(_MOST_UNCOUNTED, MAX_BACKLOG - self._outbox.backlog())
        self._room = room - 1
        return self.overloaded or room <= 0

    def _commit(self, frame: pb.Frame, digest: str, release: Release, arrival: Arrival, *, is_stored: bool) -> bool:
        """False if the frame's key is taken. A further view takes its part's inspection and recipe."""
        fault, may_repeat = arrival.fault, arrival.is_named and not frame.is_case and release.recipe.same_part_hours
        with self._outbox.transaction() as (connection, events):
            if len(release.views) > 1 or may_repeat:
                self._database.lock(connection, f"{frame.line}/{frame.part}")
            if len(release.views) > 1 and (first := _first_view(connection, frame, arrival)):
                frame.inspection, frame.recipe = first.inspection, first.recipe or frame.recipe
                release = self._catalogue.release(frame.recipe)
            if may_repeat:
                _link_to_earlier(connection, frame, release)
            doubts = (
                [fault] if fault else [] if frame.view in release.views else [unknown_view(frame.view, release.views)]
            )
            doubts += [NO_MODEL] if release.card is None else []
            event = pb.FrameCaptured(frame=frame, doubts=reasons_to_wire(doubts))
            row = {name: getattr(frame, name) for name in ("inspection", "part", "view", "recipe")}
            row |= {"frame": frame.id, "line": "" if frame.is_case else frame.line, "digest": digest}
            row |= {"first": frame.first_inspection, "deadline": seconds(frame.deadline)}
            row |= {"withheld": None if is_stored else event.SerializeToString()}
            insert = upsert(connection, journal).on_conflict_do_nothing().returning(journal.c.frame)
            if not connection.execute(insert, row).first():
                return False
            events += [event] if is_stored else []
        return True

    def _announce(self, frame: str, withheld: bytes) -> bool:
        """False if another was first."""
        with self._outbox.transaction() as (connection, events):
            waiting = journal.update().where(journal.c.frame == frame, journal.c.withheld.is_not(None))
            if connection.execute(waiting.values(withheld=None)).rowcount:
                events.append(pb.FrameCaptured.FromString(withheld))
        return bool(events)

    def _earlier(self, frame: pb.Frame, digest: str) -> sql.Row[Any] | None:
        """The journal's row for a frame that was not committed now."""
        with self._database.reading() as connection:
            if (earlier := connection.execute(_FIND, {"frame": frame.id}).first()) is None:
                return None
        if frame.key and earlier.digest != digest:
            self._store.delete(frame.key)
        if (earlier.part, earlier.view, earlier.digest) != (frame.part, frame.view, digest):
            raise KeyReusedError("This idempotency key was used for another frame. Give each frame its own.")
        return earlier


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _frame_id(line: str, key: str) -> str:
    return hashlib.sha256(f"{line}\0{key}".encode()).hexdigest()[:32]


def _latest_of_part(connection: sql.Connection, frame: pb.Frame, most: int) -> Sequence[sql.Row[Any]]:
    of_part = journal.select().where(journal.c.line == frame.line, journal.c.part == frame.part)
    return connection.execute(of_part.order_by(journal.c.deadline.desc()).limit(most)).all()


def _link_to_earlier(connection: sql.Connection, frame: pb.Frame, release: Release) -> None:
    """After a long enough silence, an id belongs to another part."""
    later = seconds(frame.deadline)
    for row in _latest_of_part(connection, frame, _LOOK_BACK * len(release.views)):
        if later - row.deadline > 3600 * release.recipe.same_part_hours:
            break
        later = row.deadline
        if row.inspection not in (frame.inspection, *frame.earlier_inspections):
            frame.earlier_inspections.append(row.inspection)
            frame.first_inspection = frame.first_inspection or row.first or row.inspection


def _first_view(connection: sql.Connection, frame: pb.Frame, arrival: Arrival) -> sql.Row[Any] | None:
    """Of the inspection that the frame names, or of its part's latest if that still has time and lacks this view."""
    if arrival.case or arrival.inspection:
        return connection.execute(journal.select().where(journal.c.inspection == frame.inspection)).first()
    if (latest := next(iter(_latest_of_part(connection, frame, 1)), None)) is None:
        return None
    others = connection.execute(journal.select().where(journal.c.inspection == latest.inspection)).all()
    is_closed = any(other.view == frame.view or other.deadline < seconds(frame.captured_at) for other in others)
    return None if is_closed else latest
