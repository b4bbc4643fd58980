"""Makes an inspection's automatic revisions again, from its stored frames, recipe and model, with the same handlers."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass

from sightgate.adapters import queries
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.inference import LocalInference
from sightgate.errors import SightgateError
from sightgate.events.convert import seconds
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.record import Record
from sightgate_inference import service as inference
from sightgate_ingest.intake import digest_of
from sightgate_odd import service as odd
from sightgate_station.backends import Backend

# Processors and engines differ by less.
SCORE_TOLERANCE = 0.05


@dataclass(frozen=True)
class Replayed:
    recorded: pb.Decision
    # None for a person's revision.
    again: pb.Decision | None

    @property
    def differences(self) -> list[str]:
        if self.again is None:
            return []
        before, now = _essence(self.recorded), _essence(self.again)
        found = [name for name in before if before[name] != now[name]]
        pairs = zip(self.recorded.frames, self.again.frames, strict=True)
        if not all(
            math.isclose(a.evidence.defect_score, b.evidence.defect_score, abs_tol=SCORE_TOLERANCE) for a, b in pairs
        ):
            found.append("defect score")
        return found


def _essence(decision: pb.Decision) -> dict[str, object]:
    codes = sorted(reason.code for reason in decision.reasons)
    return {"revision": decision.revision, "outcome": decision.outcome, "label": decision.label, "reasons": codes}


class Replayer:
    def __init__(self, backend: Backend) -> None:
        self._backend, catalogue = backend, backend.catalogue
        frames = FrameReader(backend.store, catalogue)
        self._verify = odd.subscription(catalogue, frames, 1).handle
        self._score = inference.subscription(catalogue, frames, LocalInference(catalogue)).handle

    def replay(self, inspection: str) -> Iterator[Replayed]:
        before = pb.Decision(inspection=inspection)
        for recorded in queries.revisions(self._backend.database, inspection):
            yield Replayed(recorded, None if recorded.decided_by else self._again(before, recorded))
            before = recorded

    def _again(self, before: pb.Decision, recorded: pb.Decision) -> pb.Decision:
        """What had arrived by then, the time and a stop are facts of the record. All else is worked out anew."""
        was_stopped = any(reason.code == "stopped" for reason in recorded.reasons)
        record = Record(deepcopy(before), self._backend.catalogue, {recorded.line: ""} if was_stopped else {})
        for result in recorded.frames:
            record.add_frame(result.frame)
            if result.HasField("evidence"):
                self._check_kept(result.frame)
                for scored in self._score(self._verify([pb.FrameCaptured(frame=result.frame)])):
                    assert isinstance(scored, pb.FrameScored)
                    record.add_score(scored)
            elif result.outcome:
                record.add_score(pb.FrameScored(verified={"frame": result.frame}, doubts=result.reasons))
        record.advance(seconds(recorded.decided_at))
        return record.state

    def _check_kept(self, frame: pb.Frame) -> None:
        try:
            content = self._backend.store.get(frame.key)
        except FileNotFoundError:
            raise SightgateError(f"The frame {frame.key} is no longer kept, so it cannot be replayed.") from None
        if not digest_of(content).startswith(frame.key.rpartition("-")[2]):
            raise SightgateError(f"The frame {frame.key} is not the file that was received.")
