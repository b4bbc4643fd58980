"""What is known of the earlier inspections of a batch's parts."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import sqlalchemy as sql

from sightgate.adapters.tables.ledger import inspections
from sightgate.events.convert import seconds, verdict_from_wire
from sightgate.rules.repeats import Sighting, barring
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.record import Record


def look_back(connection: sql.Connection, records: Mapping[str, Record]) -> None:
    """Tell each undecided record what its part's past means for it."""
    repeated = [record for record in records.values() if not record.state.revision and record.earlier]
    wanted = {inspection for record in repeated for inspection in record.earlier}
    known = _read(connection, wanted - records.keys()) | {name: record.state for name, record in records.items()}
    for record in repeated:
        earlier = [known.get(inspection) for inspection in record.earlier]
        record.look_back(
            barred_by=barring([_sighting(state) for state in earlier if state]),
            awaits_earlier=not all(state and all(result.outcome for result in state.frames) for state in earlier),
        )


def _read(connection: sql.Connection, ids: Collection[str]) -> dict[str, pb.Decision]:
    query = sql.select(inspections.c.state).where(inspections.c.inspection.in_(ids))
    states = map(pb.Decision.FromString, connection.scalars(query) if ids else ())
    return {state.inspection: state for state in states}


def _sighting(state: pb.Decision) -> Sighting:
    verdict = verdict_from_wire(state)
    if not state.decided_by:
        # A frame may have been scored since the standing revision, or before there is any.
        late = (reason for result in state.frames for reason in verdict_from_wire(result).reasons)
        verdict = replace(verdict, reasons=(*verdict.reasons, *late))
    return Sighting(
        inspection=state.inspection,
        verdict=verdict,
        is_by_person=bool(state.decided_by),
        decided_at=seconds(state.decided_at),
        has_rejected_frame=any(result.outcome == pb.OUTCOME_REJECT for result in state.frames),
    )
