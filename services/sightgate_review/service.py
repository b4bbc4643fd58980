"""Keeps the queue, labels and audits in step with the ledger.

An event only says which part to look at. What stands is read from the ledger, so order and repeats do not matter.
"""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.chain import Entry
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.record import records
from sightgate.adapters.tables.review import items as table
from sightgate.events.convert import seconds, timestamp
from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb
from sightgate_review import alerts, audits, collect, items, labels
from sightgate_review.desk import OWNER, Desk, standing_of

Event = pb.Decision | pb.AlertRaised | pb.LabelProposed | pb.LabelDoubted
_MOST_OVERDUE_AT_ONCE = 500


def subscription(desk: Desk) -> Subscription:
    sampler = audits.Sampler()

    def matters(decision: pb.Decision) -> bool:
        return decision.revision > 1 or decision.awaits_person or sampler.may_draw(decision, desk.release_of(decision))

    def handle(batch: Sequence[Event]) -> tuple[()]:
        by_line: dict[str, set[str]] = defaultdict(set)
        for event in batch:
            if isinstance(event, pb.Decision) and matters(event):
                by_line[event.line].add(event.inspection)
            elif isinstance(event, pb.AlertRaised):
                with desk.writing(event.line) as work:
                    alerts.store(work, event)
            elif isinstance(event, pb.LabelDoubted):
                with desk.writing(event.line) as work:
                    _ask_again(desk, work, event)
        for line, inspections in by_line.items():
            with desk.writing(line) as work:
                for standing in queries.standing(work.connection, inspections).values():
                    _follow(desk, work, sampler, standing)
        collect.take_proposals(desk, [event for event in batch if isinstance(event, pb.LabelProposed)])
        return ()

    events = (pb.Decision, pb.AlertRaised, pb.LabelProposed, pb.LabelDoubted)
    return Subscription(name=OWNER, events=events, handle=handle, batch=64, rest_seconds=0.2)


def _follow(desk: Desk, work: Work, sampler: audits.Sampler, standing: pb.Decision) -> None:
    item, release = items.locked(work, standing.inspection), desk.release_of(standing)
    if item and item.revision >= standing.revision:
        return
    if standing.revision > 1:
        audits.count_answer(work, standing)
    # With no item, a person's revision has been followed already. An automatic one overrules their label.
    if standing.revision > 1 and (item or not standing.decided_by):
        labels.put(work, standing, _label_given(work, standing))
        work.events.extend(_escape_alert(work, standing))
    if standing.awaits_person:
        pile, since = items.pile_for(standing, release), seconds(standing.decided_at)
        if item:
            fresh = {**items.UNANSWERED, **items.ranked(standing, release, since), "revision": standing.revision}
            items.move(work, [item], pile, is_blind=False, **fresh)
        elif pile != items.COLLECT or not labels.of_part(work.connection, standing.inspection):
            items.open_item(work, standing, release, pile, since)
    elif item:
        items.close(work, [item])
    elif standing.revision == 1:
        sampler.draw(work, standing, release)


def _ask_again(desk: Desk, work: Work, doubt: pb.LabelDoubted) -> None:
    """A reviewed part comes up as a blind audit. One that was labelled on the Collect page returns there."""
    label = labels.of_part(work.connection, doubt.inspection)
    if label and label["label"] == doubt.label and not items.locked(work, doubt.inspection):
        part = standing_of(work.connection, doubt.inspection)
        items.open_item(
            work, part, desk.release_of(part), items.COLLECT if part.awaits_person else items.AUDIT, work.now
        )


def _label_given(work: Work, standing: pb.Decision) -> labels.Label | None:
    if not (standing.review and standing.label):
        return None
    row = work.connection.execute(records.select().where(records.c.id == standing.review)).first()
    told = Entry.of(row).details if row else {}
    provenance = told.get("provenance", "given")
    return labels.Label(name=standing.label, provenance=provenance, by=standing.decided_by, marks=told.get("marks", {}))


def _escape_alert(work: Work, standing: pb.Decision) -> list[pb.AlertRaised]:
    first = sql.select(decisions.c.outcome).where(
        decisions.c.inspection == standing.inspection, decisions.c.revision == 1
    )
    if not standing.decided_by or standing.outcome != pb.OUTCOME_REJECT or work.connection.scalar(first) != "pass":
        return []
    alert = pb.AlertRaised(
        id=f"escape-{standing.inspection}",
        kind="escape",
        line=standing.line,
        product=standing.product,
        inspection=standing.inspection,
        text=f"The model passed part {standing.part}, and {standing.decided_by} found it defective.",
        raised_at=timestamp(work.now),
        action=pb.ACTION_RAISE_AUDIT_RATE,
    )
    return [alert]


def tidy(desk: Desk) -> None:
    """Overdue holds go to the engineers. An override that was opened and left is dropped."""
    with desk.database.reading() as connection:
        now = desk.database.now(connection)
        overdue = (table.c.pile == items.HOLD) & (table.c.due < now)
        left = (table.c.pile == items.OVERRIDE) & (table.c.claimed_until < now)
        scopes = connection.scalars(sql.select(table.c.line).where(overdue | left).distinct()).all()
    for scope in scopes:
        with desk.writing(scope) as work:
            of_line = table.select().where(table.c.line == scope).limit(_MOST_OVERDUE_AT_ONCE).with_for_update()
            items.move(
                work, work.connection.execute(of_line.where(overdue, table.c.claimed_until < now)).all(), items.ENGINEER
            )
            items.close(work, work.connection.execute(of_line.where(left)).all())
