"""Each batch is one transaction: state, revisions and outbox rows commit together or not at all."""

import time
from collections.abc import Sequence

from sightgate import telemetry
from sightgate.adapters import lines
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.events.convert import outcome_from_wire, seconds
from sightgate.events.envelope import inspection_of
from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.history import look_back
from sightgate_decision.ledger import Ledger, any_overdue
from sightgate_decision.record import Record

Event = pb.FrameCaptured | pb.FrameScored | pb.ReviewSubmitted | pb.AlertRaised | pb.Tick


def subscription(database: Database, outbox: Outbox, catalogue: Catalogue) -> Subscription:
    def decide(batch: Sequence[Event]) -> tuple[()]:
        started = time.time()
        if all(isinstance(event, pb.Tick) for event in batch) and not any_overdue(database):
            return ()
        for alert in batch:
            if isinstance(alert, pb.AlertRaised) and alert.action == pb.ACTION_HOLD:
                with database.transaction() as connection:
                    lines.switch(
                        connection,
                        alert.line,
                        stop=True,
                        by="",
                        note=alert.text,
                        at=min(seconds(alert.raised_at), database.now(connection)),
                    )
        with outbox.transaction() as (connection, events):
            ledger = Ledger(connection)
            overdue = (
                ledger.overdue(database.now(connection)) if any(isinstance(event, pb.Tick) for event in batch) else []
            )
            states = ledger.load({*overdue, *filter(None, map(inspection_of, batch))})
            now = database.now(connection)  # after any wait for the rows
            stopped = lines.stopped(connection)
            records = {inspection: Record(state, catalogue, stopped) for inspection, state in states.items()}

            def opened(inspection: str) -> Record:
                return records.setdefault(inspection, Record(pb.Decision(inspection=inspection), catalogue, stopped))

            for event in batch:
                match event:
                    case pb.FrameCaptured():
                        opened(event.frame.inspection).add_frame(event.frame)
                    case pb.FrameScored():
                        opened(event.verified.frame.inspection).add_score(event)
                    case pb.ReviewSubmitted() if (
                        event.inspection in records and records[event.inspection].state.revision
                    ):
                        records[event.inspection].add_review(event, now)
            look_back(connection, records)
            # In one order, so that two replicas cannot deadlock.
            for _, record in sorted(records.items()):
                record.advance(now)
                if record.changed:
                    ledger.save(record.state, is_waiting=record.awaits_earlier)
                events += record.events
            revisions = [event for event in events if isinstance(event, pb.Decision)]
            ledger.append(revisions)
        for revision in revisions:
            _measure(revision, started)
        return ()

    events = (pb.FrameCaptured, pb.FrameScored, pb.ReviewSubmitted, pb.AlertRaised)
    return Subscription(name="decision", events=events, handle=decide, batch=64, gathers_under_load=True)


def _measure(decision: pb.Decision, started: float) -> None:
    with telemetry.stage("decision", decision.frames[-1].frame, started):
        line = {"line": decision.line}
        telemetry.decisions.add(1, line | {"outcome": outcome_from_wire(decision.outcome).value})
        if decision.revision == 1:
            telemetry.decision_seconds.record(
                max(0, seconds(decision.decided_at) - seconds(decision.captured_at)), line
            )
