"""Ingest's alerts. They are logged at once, and wait here for a ledger that may be down."""

import logging
import time
import uuid
from collections import deque

from sightgate.adapters.outbox import Outbox
from sightgate.events.convert import timestamp
from sightgate.v1 import events_pb2 as pb

# A fault that comes and goes must not bury the other alerts.
_QUIET_SECONDS = 600

_log = logging.getLogger(__name__)


class Alarms:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._unsent: deque[pb.AlertRaised] = deque()
        self._sounded: dict[tuple[str, str, str], float] = {}

    def sound(self, kind: str, line: str, text: str, view: str = "") -> None:
        if (now := time.time()) - self._sounded.get((kind, line, view), 0) > _QUIET_SECONDS:
            self._sounded[kind, line, view] = now
            _log.error("%s: %s", line, text)
            id = f"{kind}-{uuid.uuid4().hex}"
            self._unsent.append(
                pb.AlertRaised(id=id, kind=kind, line=line, view=view, text=text, raised_at=timestamp(now))
            )

    def send(self) -> None:
        while self._unsent:
            self._outbox.send(self._unsent[0])
            self._unsent.popleft()
