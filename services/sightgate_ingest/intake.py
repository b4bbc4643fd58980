"""Accepting a frame: the file, then its journal row and its event in one commit."""

import hashlib
import time
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field

import sqlalchemy as sql

from sightgate import telemetry
from sightgate.adapters.catalogue import Release
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import Store
from sightgate.adapters.tables.ledger import journal
from sightgate.errors import SightgateError
from sightgate.events.convert import reasons_to_wire, timestamp
from sightgate.rules.controller import NO_MODEL
from sightgate.rules.judge import unknown_view
from sightgate.rules.verdict import Reason
from sightgate.v1 import events_pb2 as pb

MAX_BACKLOG = 512
# No gate waits for a case, and its views are uploaded one after another.
_CASE_SECONDS = 120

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


@dataclass(frozen=True)
class Receipt:
    inspection: str
    part: str


class Intake:
    def __init__(self, lines: Mapping[str, Release], store: Store, database: Database, outbox: Outbox) -> None:
        self.lines = lines
        # Set while the services behind the bus are too far behind.
        self.overloaded = False
        self._store = store
        self._database = database
        self._outbox = outbox

    def accepted_digest(self, line: str, key: str) -> str | None:
        """The digest of the frame that was accepted under `key`, if one was."""
        with self._database.reading() as connection:
            earlier = connection.execute(_FIND, {"frame": _frame_id(line, key)}).first()
        return str(earlier.digest) if earlier else None

    def accept(self, arrival: Arrival) -> Receipt:
        """Once this returns, the part will get a decision. A retry gets the same receipt."""
        started = time.time()
        release, frame = self.lines[arrival.line], _frame_id(arrival.line, arrival.key)
        views = release.views
        view = views[0] if len(views) == 1 else arrival.view or ""
        digest = digest_of(arrival.content)
        with self._database.reading() as connection:
            if receipt := _earlier_receipt(connection, frame, (arrival.part, view, digest)):
                return receipt
            if self.overloaded or self._outbox.backlog(connection) >= MAX_BACKLOG:
                raise OverloadedError("Too many frames are waiting. Send this one again shortly.")
        key = "" if arrival.fault else f"frames/{frame[:2]}/{frame}-{digest[:16]}"
        if key:
            self._store.put(key, arrival.content)
        doubts = [arrival.fault] if arrival.fault else [] if view in views else [unknown_view(view, views)]
        if release.card is None:
            doubts.append(NO_MODEL)
        deadline = arrival.captured_at + (_CASE_SECONDS if arrival.case else release.recipe.deadline_seconds)
        with self._outbox.transaction() as (connection, events):
            self._database.lock(connection, f"{arrival.line}/{arrival.part}")
            if receipt := _earlier_receipt(connection, frame, (arrival.part, view, digest)):
                return receipt
            joined = arrival.case or (_awaiting(connection, arrival, view) if len(views) > 1 else None)
            stamped = pb.Frame(
                id=frame,
                inspection=joined or uuid.uuid4().hex,
                line=arrival.line,
                part=arrival.part,
                view=view,
                recipe=release.version,
                key=key,
                captured_at=timestamp(arrival.captured_at),
                deadline=timestamp(deadline),
                is_case=bool(arrival.case),
                metadata={**release.recipe.metadata, **arrival.metadata},
            )
            row = {name: getattr(stamped, name) for name in ("inspection", "part", "view")}
            row["line"] = "" if arrival.case else arrival.line
            connection.execute(journal.insert(), row | {"frame": frame, "digest": digest, "deadline": deadline})
            events.append(pb.FrameCaptured(frame=stamped, doubts=reasons_to_wire(doubts)))
        with telemetry.stage("ingest", stamped, started):
            telemetry.frames_accepted.add(1, {"line": arrival.line})
        return Receipt(stamped.inspection, stamped.part)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _frame_id(line: str, key: str) -> str:
    return hashlib.sha256(f"{line}\0{key}".encode()).hexdigest()[:32]


def _earlier_receipt(connection: sql.Connection, frame: str, contents: tuple[str, str, str]) -> Receipt | None:
    earlier = connection.execute(_FIND, {"frame": frame}).first()
    if earlier and (earlier.part, earlier.view, earlier.digest) != contents:
        raise KeyReusedError("This idempotency key was used for another frame. Give each frame its own.")
    return Receipt(earlier.inspection, earlier.part) if earlier else None


def _awaiting(connection: sql.Connection, arrival: Arrival, view: str) -> str | None:
    """The part's latest inspection, if it still has time and lacks this view."""
    of_part = journal.select().where(journal.c.line == arrival.line, journal.c.part == arrival.part)
    latest = connection.execute(of_part.order_by(journal.c.deadline.desc()).limit(1)).first()
    if latest is None:
        return None
    frames = connection.execute(journal.select().where(journal.c.inspection == latest.inspection)).all()
    if any(frame.view == view or frame.deadline < arrival.captured_at for frame in frames):
        return None
    return str(latest.inspection)
