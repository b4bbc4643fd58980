"""Accepting a frame: the file, then its journal row and its event in one commit."""

import hashlib
import time
import uuid
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sql

from sightgate import telemetry
from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.adapters.database import Database, prepared_upsert
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import Store
from sightgate.adapters.tables.ledger import changeovers, journal
from sightgate.errors import SightgateError
from sightgate.events.convert import reasons_to_wire, seconds, timestamp
from sightgate.rules.controller import NO_MODEL
from sightgate.rules.fairness import room
from sightgate.rules.judge import unknown_view
from sightgate.rules.products import Changeover, doubt_of_product
from sightgate.rules.verdict import Reason
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.stamps import Stamps

MAX_BACKLOG = 512
_MOST_UNCOUNTED = 32
# No gate waits for a case, and its views are uploaded one after another.
_CASE_SECONDS = 120
# A bar is handed on from one inspection to the next, so older ones are not needed.
_LOOK_BACK = 8

_FIND = journal.select().where(journal.c.frame == sql.bindparam("frame"))
_TURN = sql.select(changeovers.c.turn).where(changeovers.c.line == sql.bindparam("on_line")).label("turn")
# The insert itself tells of a changeover, so every replica knows at once, with no further round trip.
_INSERT = prepared_upsert(journal, lambda insert: insert.on_conflict_do_nothing().returning(_TURN))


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
    # What the sender says that the frame shows.
    product: str | None = None


@dataclass(frozen=True)
class Receipt:
    inspection: str
    part: str


class _StaleError(Exception):
    """The line's changeover has moved on since this replica last looked."""


class Intake:
    def __init__(
        self, lines: Mapping[str, Release], store: Store, database: Database, outbox: Outbox, catalogue: Catalogue
    ) -> None:
        self.lines, self.stamps = lines, Stamps(lines, database, catalogue)
        # The lines that are refused because the services behind the bus are too far behind.
        self.overloaded: Collection[str] = ()
        self._room: dict[str, int] = {}
        self._store = store
        self.database = database
        self._outbox = outbox
        self._catalogue = catalogue

    def accepted_digest(self, line: str, key: str) -> str | None:
        """The digest of the frame that was accepted under `key`, if one was."""
        with self.database.reading() as connection:
            earlier = connection.execute(_FIND, {"frame": _frame_id(line, key)}).first()
        return str(earlier.digest) if earlier else None

    def accept(self, arrival: Arrival) -> Receipt:
        """Once this returns, the part will get a decision. A retry gets the same receipt."""
        started, digest, is_full = time.time(), digest_of(arrival.content), self._take_room(arrival.line)
        if not (arrival.fault or is_full):
            self._store.put(_file_key(arrival, digest), arrival.content)
        frame = None if is_full else self._commit(arrival, digest, is_stored=True)
        receipt = Receipt(frame.inspection, arrival.part) if frame else None
        if receipt is None:
            earlier = self._earlier(arrival, digest)
            if earlier is None or (earlier.withheld and is_full):
                raise OverloadedError("Too many frames of this line are waiting. Send this one again shortly.")
            receipt = Receipt(earlier.inspection, arrival.part)
            frame = self._announce(earlier.frame, earlier.withheld) if earlier.withheld else None
        if frame:
            with telemetry.stage("ingest", frame, started):
                telemetry.frames_accepted.add(1, {"line": frame.line})
        return receipt

    def reserve(self, arrival: Arrival) -> Receipt:
        """Give a spooled frame its inspection. Nothing more happens until it is accepted."""
        digest = digest_of(arrival.content)
        known = self._commit(arrival, digest, is_stored=False) or self._earlier(arrival, digest)
        assert known
        return Receipt(known.inspection, arrival.part)

    def is_refusing(self, line: str) -> bool:
        return line in self.overloaded or self._count_room(line) <= 0

    def _take_room(self, line: str) -> bool:
        """True if there is none. The backlog is counted again only once the room that was last seen may be used up."""
        if line in self.overloaded:
            return True
        if (left := self._room.get(line, 0)) <= 0:
            left = min(_MOST_UNCOUNTED, self._count_room(line))
        self._room[line] = left - 1
        return left <= 0

    def _count_room(self, line: str) -> int:
        return room(line, self._outbox.backlog_by_line(), MAX_BACKLOG, self.lines)

    def _commit(self, arrival: Arrival, digest: str, *, is_stored: bool) -> pb.Frame | None:
        """None if the frame's key is taken."""
        is_stale = False
        while True:
            # A case names its own product, and is no part of the line's flow.
            changeover, release = (
                (None, self.lines[arrival.line]) if arrival.case else self.stamps.of(arrival.line, refresh=is_stale)
            )
            doubt = _doubt(changeover, arrival)
            try:
                stamp = self.stamps.without_model(release) if doubt else release
                return self._insert(arrival, digest, changeover, stamp, is_stored=is_stored)
            except _StaleError:
                is_stale = True

    def _insert(
        self, arrival: Arrival, digest: str, changeover: Changeover | None, release: Release, *, is_stored: bool
    ) -> pb.Frame | None:
        """A further view takes its part's inspection and recipe."""
        frame, doubt = _frame(arrival, digest, release), _doubt(changeover, arrival)
        may_repeat = arrival.is_named and not frame.is_case and release.recipe.same_part_hours
        # The product before may have had more views than this one.
        may_join = len(release.views) > 1 or bool(arrival.view and changeover and changeover.previous)
        with self._outbox.transaction() as (connection, events):
            if may_join or may_repeat:
                self.database.lock(connection, f"{frame.line}/{frame.part}")
            if may_join and (first := _first_view(connection, frame, arrival)):
                own = self._catalogue.release(first.recipe or frame.recipe)
                # Another product's part may have the same id and other views.
                if first.product == frame.product or arrival.view in own.views:
                    release, doubt = own, _doubt(changeover, arrival, first.product)
                    frame = _frame(arrival, digest, release, first.inspection)
            if may_repeat:
                _link_to_earlier(connection, frame, release)
            event = pb.FrameCaptured(frame=frame, doubts=reasons_to_wire(_doubts(arrival, frame, release, doubt)))
            row = {name: getattr(frame, name) for name in ("inspection", "part", "view", "recipe", "product")}
            row |= {"frame": frame.id, "line": "" if frame.is_case else frame.line, "digest": digest}
            row |= {"first": frame.first_inspection, "deadline": seconds(frame.deadline)}
            row |= {"withheld": None if is_stored else event.SerializeToString()}
            if (inserted := connection.execute(_INSERT(connection), row | {"on_line": frame.line}).first()) is None:
                return None
            if changeover and (inserted.turn or 0) != changeover.turn:
                raise _StaleError
            events += [event] if is_stored else []
        return frame

    def _announce(self, frame: str, withheld: bytes) -> pb.Frame | None:
        """None if another was first."""
        event = pb.FrameCaptured.FromString(withheld)
        with self._outbox.transaction() as (connection, events):
            waiting = journal.update().where(journal.c.frame == frame, journal.c.withheld.is_not(None))
            if connection.execute(waiting.values(withheld=None)).rowcount:
                events.append(event)
        return event.frame if events else None

    def _earlier(self, arrival: Arrival, digest: str) -> sql.Row[Any] | None:
        """The journal's row for a frame that was not committed now."""
        with self.database.reading() as connection:
            if (earlier := connection.execute(_FIND, {"frame": _frame_id(arrival.line, arrival.key)}).first()) is None:
                return None
        if not arrival.fault and earlier.digest != digest:
            self._store.delete(_file_key(arrival, digest))
        release = self._catalogue.release(earlier.recipe) if earlier.recipe else self.lines[arrival.line]
        if (earlier.part, earlier.view, earlier.digest) != (arrival.part, _view(arrival, release), digest):
            raise KeyReusedError("This idempotency key was used for another frame. Give each frame its own.")
        return earlier


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _frame_id(line: str, key: str) -> str:
    return hashlib.sha256(f"{line}\0{key}".encode()).hexdigest()[:32]


def _file_key(arrival: Arrival, digest: str) -> str:
    id = _frame_id(arrival.line, arrival.key)
    return "" if arrival.fault else f"frames/{id[:2]}/{id}-{digest[:16]}"


def _view(arrival: Arrival, release: Release) -> str:
    return release.views[0] if len(release.views) == 1 else arrival.view or ""


def _frame(arrival: Arrival, digest: str, release: Release, inspection: str = "") -> pb.Frame:
    return pb.Frame(
        id=_frame_id(arrival.line, arrival.key),
        inspection=inspection or arrival.case or arrival.inspection or uuid.uuid4().hex,
        line=release.recipe.line,
        product=release.recipe.product,
        part=arrival.part,
        view=_view(arrival, release),
        recipe=release.version,
        key=_file_key(arrival, digest),
        captured_at=timestamp(arrival.captured_at),
        deadline=timestamp(arrival.captured_at + (_CASE_SECONDS if arrival.case else release.recipe.deadline_seconds)),
        is_case=bool(arrival.case),
        metadata={**release.recipe.metadata, **arrival.metadata},
    )


def _doubt(changeover: Changeover | None, arrival: Arrival, of_part: str | None = None) -> Reason | None:
    if changeover is None:
        return None
    return doubt_of_product(changeover, captured_at=arrival.captured_at, named=arrival.product, of_part=of_part)


def _doubts(arrival: Arrival, frame: pb.Frame, release: Release, of_product: Reason | None) -> list[Reason]:
    fault = arrival.fault or (None if frame.view in release.views else unknown_view(frame.view, release.views))
    no_model = NO_MODEL if release.card is None and not of_product else None
    return list(filter(None, (of_product, fault, no_model)))


def _latest_of_part(
    connection: sql.Connection, frame: pb.Frame, most: int, *conditions: sql.ColumnElement[bool]
) -> Sequence[sql.Row[Any]]:
    of_part = journal.select().where(journal.c.line == frame.line, journal.c.part == frame.part, *conditions)
    return connection.execute(of_part.order_by(journal.c.deadline.desc()).limit(most)).all()


def _link_to_earlier(connection: sql.Connection, frame: pb.Frame, release: Release) -> None:
    """After a long enough silence, an id belongs to another part. So does one of another product."""
    later = seconds(frame.deadline)
    for row in _latest_of_part(connection, frame, _LOOK_BACK * len(release.views), journal.c.product == frame.product):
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
    names = frame.view, arrival.view
    is_closed = any(other.view in names or other.deadline < seconds(frame.captured_at) for other in others)
    return None if is_closed else latest
