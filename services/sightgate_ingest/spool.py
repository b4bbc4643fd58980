"""Frames wait on ingest's own disk while the store, the ledger or Kafka is down."""

import contextlib
import json
import logging
import threading
import time
import uuid
from dataclasses import asdict, replace
from pathlib import Path

from sightgate import telemetry
from sightgate.adapters.retry import is_outage
from sightgate.adapters.store import FolderStore
from sightgate.rules.verdict import Reason
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.intake import Arrival, Intake, KeyReusedError, OverloadedError, Receipt

DEFAULT_BYTES = 2_000_000_000
_BATCH = 64

_log = logging.getLogger(__name__)


class Spool:
    def __init__(self, intake: Intake, alarms: Alarms, folder: Path, limit: int, *, has_kafka: bool) -> None:
        self._intake, self._alarms, self._limit, self._has_kafka = intake, alarms, limit, has_kafka
        self._files, self._lock = FolderStore(folder), threading.Lock()
        # Oldest first.
        self._sizes = {path.name: path.stat().st_size for path in sorted(folder.glob("[0-9]*"))}
        self._used = sum(self._sizes.values())
        # Meanwhile no frame waits for a time-out of its own.
        self._is_down = False
        self.is_full = False

    def accept(self, arrival: Arrival) -> Receipt:
        """For a sender that can try again. It is refused while the services are behind, and it needs the ledger."""
        try:
            if receipt := self._try(arrival):
                return receipt
        except OverloadedError:
            # With Kafka, a full outbox means that the broker is not taking events.
            if self._intake.overloaded or not self._has_kafka:
                raise
        self._write(arrival)
        return self._intake.reserve(arrival)

    def keep(self, arrival: Arrival) -> None:
        """For a camera, which cannot."""
        with contextlib.suppress(OverloadedError):
            if self._try(arrival):
                return
        self._write(arrival)

    def catch_up(self) -> bool:
        """True if more is waiting and can follow at once."""
        with self._lock:
            names = list(self._sizes)[:_BATCH]
        telemetry.spool_bytes.set(self._used)
        try:
            for name in names:
                self._hand_in(name)
                self._is_down = False
        except OverloadedError:
            return False
        except Exception as error:
            self._is_down = is_outage(error)
            raise
        if not names:
            self._is_down = self.is_full = False
        return len(names) == _BATCH

    def _try(self, arrival: Arrival) -> Receipt | None:
        try:
            return None if self._is_down else self._intake.accept(arrival)
        except Exception as error:
            if not is_outage(error):
                raise
            self._is_down = True
            return None

    def _write(self, arrival: Arrival) -> None:
        told = asdict(replace(arrival, content=b""))
        content = json.dumps(told | {"content": None}).encode() + b"\n" + arrival.content
        name = f"{time.time_ns():020}-{uuid.uuid4().hex}"
        with self._lock:
            try:
                if self._used + len(content) > self._limit:
                    raise OSError(f"its limit is {self._limit / 1e6:g} MB")
                self._files.put(name, content)
            except OSError as error:
                self.is_full = True
                text = f"Ingest's spool is full ({error.strerror or error}), so frames are refused. Hold their parts."
                self._alarms.sound("spool_full", arrival.line, text)
                raise OverloadedError(text) from error
            self._sizes[name], self._used = len(content), self._used + len(content)

    def _hand_in(self, name: str) -> None:
        try:
            with contextlib.suppress(KeyReusedError):  # its sender was told so
                self._intake.accept(self._read(name))
            self._files.delete(name)
        except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
            _log.error("The spooled frame %s is left alone: it is damaged or its line does not run (%r).", name, error)
        with self._lock:
            self._used -= self._sizes.pop(name)
            self.is_full = False

    def _read(self, name: str) -> Arrival:
        header, _, content = self._files.get(name).partition(b"\n")
        told = json.loads(header)
        return Arrival(**told | {"content": content, "fault": told["fault"] and Reason(**told["fault"])})
