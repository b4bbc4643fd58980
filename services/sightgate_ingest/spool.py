"""Frames wait on ingest's own disk while the store, the ledger or Kafka is down."""

import contextlib
import itertools
import json
import logging
import threading
import time
import uuid
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from pathlib import Path

from sightgate import telemetry
from sightgate.adapters.retry import is_outage
from sightgate.adapters.store import FolderStore
from sightgate.rules.fairness import room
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
        # Each line's files and their sizes, oldest first.
        self._sizes: dict[str, dict[str, int]] = defaultdict(dict)
        for path in sorted(folder.glob("[0-9]*")):
            self._sizes["".join(path.name.split("-", 2)[2:])][path.name] = path.stat().st_size
        self._used = Counter({line: sum(sizes.values()) for line, sizes in self._sizes.items()})
        # Meanwhile no frame waits for a time-out of its own.
        self._is_down = False
        # The lines that have used up their share.
        self.full: set[str] = set()

    def accept(self, arrival: Arrival) -> Receipt:
        """For a sender that can try again. It is refused while the services are behind, and it needs the ledger."""
        try:
            if receipt := self._try(arrival):
                return receipt
        except OverloadedError:
            # With Kafka, a full outbox means that the broker is not taking events.
            if arrival.line in self._intake.overloaded or not self._has_kafka:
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
            oldest = {line: list(itertools.islice(sizes, _BATCH)) for line, sizes in self._sizes.items() if sizes}
            self.full &= oldest.keys()
            telemetry.spool_bytes.set(self._used.total())
        is_behind = False
        try:
            for line, names in oldest.items():
                with contextlib.suppress(OverloadedError):  # the other lines go on
                    for name in names:
                        self._hand_in(line, name)
                        self._is_down = False
                    is_behind |= len(names) == _BATCH
        except Exception as error:
            self._is_down = is_outage(error)
            raise
        if not oldest:
            self._is_down = False
        return is_behind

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
        line = arrival.line
        name = f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}-{line}"
        with self._lock:
            try:
                if len(content) > room(line, +self._used, self._limit, self._intake.lines):
                    raise OSError(f"the line has its share of {self._limit / 1e6:g} MB")
                self._files.put(name, content)
            except OSError as error:
                self.full.add(line)
                text = f"Ingest's spool is full ({error.strerror or error}), so frames are refused. Hold their parts."
                self._alarms.sound("spool_full", line, text)
                raise OverloadedError(text) from error
            self._sizes[line][name] = len(content)
            self._used[line] += len(content)

    def _hand_in(self, line: str, name: str) -> None:
        try:
            with contextlib.suppress(KeyReusedError):  # its sender was told so
                self._intake.accept(self._read(name))
            self._files.delete(name)
        except (FileNotFoundError, KeyError, TypeError, ValueError) as error:
            _log.error("The spooled frame %s is left alone: it is damaged or its line does not run (%r).", name, error)
        with self._lock:
            self._used[line] -= self._sizes[line].pop(name)
            self.full.discard(line)

    def _read(self, name: str) -> Arrival:
        header, _, content = self._files.get(name).partition(b"\n")
        told = json.loads(header)
        return Arrival(**told | {"content": content, "fault": told["fault"] and Reason(**told["fault"])})
