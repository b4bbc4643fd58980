"""People's answers. Each goes on record, and in the same commit to the decision service."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

from sightgate.adapters import chain
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.record import records
from sightgate.adapters.tables.review import items as table
from sightgate.adapters.web import Note
from sightgate.errors import NotFoundError, RefusedError, SightgateError
from sightgate.events.convert import OUTCOME_TO_WIRE
from sightgate.rules.access import Identity, Role
from sightgate.rules.products import line_of
from sightgate.rules.review import Step, settle
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_review import claims, items, labels
from sightgate_review.desk import OWNER, Desk, standing_of
from sightgate_review.items import Item
from sightgate_review.marks import Marks, keep_marks

ClassName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^\P{Cc}*$")]
_BATCH = 200
# What an answer that made no revision changed, so that it can be taken back.
_RESTORED = ("pile", "due", "first_by", "opinions", "last_answer")


class Answer(BaseModel):
    """The outcome review escalates to an engineer. Marks are by frame number."""

    model_config = ConfigDict(extra="forbid")

    revision: int
    outcome: Outcome
    label: ClassName | None = None
    note: Note = ""
    marks: dict[int, Marks] = {}
    explanation_missed: bool = False


@dataclass(frozen=True, kw_only=True)
class Taken:
    id: str
    step: Step
    # As the person saw it.
    part: pb.Decision


def answer(desk: Desk, who: Identity, id: str, given: Answer) -> Taken:
    with desk.database.reading() as connection:
        part = standing_of(connection, items.find(connection, id).inspection)
    drawn = keep_marks(desk.store, part, given.marks) if given.outcome is not Outcome.PASS else {}
    release = desk.release_of(part)
    with desk.writing(part.line) as work:
        item, part = _open_for_answer(work, who, part.inspection, given.revision)
        label = _label(given, labels.defect_classes(work.connection, part.line, release))
        # Fetching a passed part back must not wait for a second opinion.
        is_recall = item.pile == items.OVERRIDE and given.outcome is Outcome.REJECT
        opinions = json.loads(item.opinions)
        step, seconder = settle(who.name, given.outcome, opinions, 1 if is_recall else release.recipe.reviewers)
        details = given.model_dump(mode="json", include={"outcome", "note", "explanation_missed"}) | {
            "label": label,
            "provenance": "confirmed" if label == part.label and not item.is_blind else "given",
            "marks": drawn,
            "is_blind": item.is_blind,
            "step": step,
            "before": {name: getattr(item, name) for name in _RESTORED},
        }
        entry = _entry(work, "answer", who, item, details)
        if step is Step.DECIDED:
            _send(work, [item], [entry], given.outcome, label=label, seconded_by=seconder)
        else:
            waiting: dict[str, Any] = {**items.UNCLAIMED, "last_answer": entry.id}
            if given.outcome is not Outcome.REVIEW:
                waiting |= {
                    "first_by": item.first_by or who.name,
                    "opinions": json.dumps(opinions | {who.name: given.outcome}),
                }
                waiting["due"] = (
                    max(item.due, items.ranked(part, release, work.now)["due"])
                    if item.pile == items.ENGINEER
                    else item.due
                )
            second_pile = items.AUDIT if item.is_blind else items.HOLD
            items.move(work, [item], items.ENGINEER if step is Step.ESCALATED else second_pile, **waiting)
            chain.log(work.connection, OWNER, entry)
    return Taken(id=entry.id, step=step, part=part)


def _open_for_answer(work: Work, who: Identity, inspection: str, saw: int) -> tuple[Item, pb.Decision]:
    item, part = items.locked(work, inspection), standing_of(work.connection, inspection)
    if item is None or not saw == item.revision == part.revision:
        raise RefusedError("The part's decision changed while you were looking at it. Your answer was not used.")
    claims.check_open_to(work, who, item)
    if item.pile == items.ENGINEER and not who.is_at_least(Role.ENGINEER):
        raise RefusedError("This part is escalated or overdue, so it needs an engineer.")
    return item, part


def _label(given: Answer, classes: list[str]) -> str | None:
    if given.outcome is not Outcome.REJECT:
        return GOOD if given.outcome is Outcome.PASS else None
    if given.label is None or (label := labels.spelled_as_known(given.label, classes)) == GOOD:
        raise SightgateError("A reject needs the class of its defect.")
    return label


def undo(desk: Desk, who: Identity, id: str) -> Taken:
    """The part goes back to this person. If the answer made a revision, so does this: a hold."""
    with desk.database.reading() as connection:
        own = records.select().where(records.c.id == id, records.c.kind == "answer", records.c.actor == who.name)
        if (row := connection.execute(own).first()) is None:
            raise NotFoundError("You gave no such answer.")
    answered = chain.Entry.of(row)
    with desk.writing(answered.line) as work:
        item, part = items.locked(work, answered.inspection), standing_of(work.connection, answered.inspection)
        lease = claims.lease(who, work.now)
        if part.review == id:
            item = item or items.open_item(work, part, desk.release_of(part), items.SENT, work.now)
            entry = _entry(work, "undo", who, item, {"answer": id}, part.revision)
            _send(work, [item], [entry], Outcome.REVIEW, kept={**lease, "revision": part.revision})
            return Taken(id=entry.id, step=Step.DECIDED, part=part)
        if item is None or item.last_answer != id or item.pile == items.SENT:
            raise RefusedError("This answer cannot be taken back now: it is still on its way, or no longer the latest.")
        claims.check_open_to(work, who, item)
        items.move(work, [item], **answered.details["before"], **lease)
        chain.log(work.connection, OWNER, entry := _entry(work, "undo", who, item, {"answer": id}))
        return Taken(id=entry.id, step=Step.AWAITS_SECOND, part=part)


def clear_cause(desk: Desk, who: Identity, scope: str, pile: str, until: float, *, reinspect: bool) -> int:
    """Reject, or send round again, the holds of one cause that the person knew of. They are never passed together."""
    cleared = 0
    while True:
        with desk.writing(scope) as work:
            known = [table.c.pile == pile, table.c.line == scope, table.c.opened_at <= until]
            query = table.select().where(*known, items.is_free_for(who.name, work.now)).limit(_BATCH)
            if not (batch := work.connection.execute(query.with_for_update()).all()):
                return cleared
            outcome = Outcome.REVIEW if reinspect else Outcome.REJECT
            details = {"outcome": outcome.value, "reinspect": reinspect, "together": pile.removeprefix(items.CAUSE)}
            _send(
                work,
                batch,
                [_entry(work, "answer", who, item, details) for item in batch],
                outcome,
                reinspect=reinspect,
            )
        cleared += len(batch)


def _entry(work: Work, kind: str, who: Identity, item: Item, details: dict[str, Any], saw: int = 0) -> chain.Entry:
    about = {"line": line_of(item.line), "inspection": item.inspection, "revision": saw or item.revision}
    return chain.Entry(
        at=work.now, kind=kind, actor=who.name, outcome=details.get("outcome", ""), details=details, **about
    )


def _send(
    work: Work,
    answered: Sequence[Item],
    entries: Sequence[chain.Entry],
    outcome: Outcome,
    kept: Mapping[str, Any] = items.UNCLAIMED,
    **told: Any,
) -> None:
    items.move(work, answered, items.SENT, **kept)
    work.events.extend(
        pb.ReviewSubmitted(
            id=entry.id,
            inspection=entry.inspection,
            revision=entry.revision,
            reviewer=entry.actor,
            outcome=OUTCOME_TO_WIRE[outcome],
            **told,
        )
        for entry in entries
    )
    chain.log(work.connection, OWNER, *entries)
