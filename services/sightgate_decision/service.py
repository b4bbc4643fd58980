"""Each batch is one transaction: state, revisions and outbox rows commit together or not at all."""

from collections.abc import Sequence

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.ledger import Ledger
from sightgate_decision.record import Record

Event = pb.FrameCaptured | pb.FrameScored | pb.ReviewSubmitted | pb.Tick


def subscription(database: Database, outbox: Outbox, catalogue: Catalogue) -> Subscription:
    def decide(batch: Sequence[Event]) -> tuple[()]:
        with outbox.transaction() as (connection, events):
            ledger, now = Ledger(connection), database.now()
            overdue = ledger.overdue(now) if any(isinstance(event, pb.Tick) for event in batch) else []
            states = ledger.load({*overdue, *filter(None, map(_inspection_of, batch))})
            records = {inspection: Record(state, catalogue) for inspection, state in states.items()}

            def opened(inspection: str) -> Record:
                return records.setdefault(inspection, Record(pb.Decision(inspection=inspection), catalogue))

            for event in batch:
                match event:
                    case pb.FrameCaptured():
                        opened(event.frame.inspection).add_frame(event.frame)
                    case pb.FrameScored():
                        opened(event.verified.frame.inspection).add_score(event)
                    case pb.ReviewSubmitted() if event.inspection in records:
                        records[event.inspection].add_review(event, now)
            for record in records.values():
                record.advance(now)
                if record.changed:
                    ledger.save(record.state)
                events += record.events
            ledger.append([event for event in events if isinstance(event, pb.Decision)])
        return ()

    events = (pb.FrameCaptured, pb.FrameScored, pb.ReviewSubmitted, pb.Tick)
    return Subscription(name="decision", events=events, handle=decide, batch=64)


def _inspection_of(event: Event) -> str | None:
    match event:
        case pb.FrameCaptured():
            return event.frame.inspection
        case pb.FrameScored():
            return event.verified.frame.inspection
        case pb.ReviewSubmitted():
            return event.inspection
    return None
