"""The decision and review handlers on a real ledger, with made-up evidence and no bus."""

import itertools
import math

import numpy as np
import sqlalchemy as sql

from sightgate.adapters import changeovers, lines, queries
from sightgate.adapters.tables.ledger import outbox
from sightgate.events.convert import evidence_to_wire, outcome_from_wire, signature_to_wire, timestamp
from sightgate.events.topics import EVENT_TYPES
from sightgate.recipe import Recipe
from sightgate.v1 import events_pb2 as pb
from sightgate_decision import service as decision
from sightgate_review import service as review
from sightgate_review.desk import Desk
from tests.helpers import evidence

DEADLINE = 1010.0
SCORES = {"pass": -30.0, "reject": 30.0, "nan": math.nan}


class Line:
    """Events about one two-view inspection at a time."""

    def __init__(self, plant, package, name="a"):
        self.plant, self.package, self.name = plant, package, name
        self.desk = Desk(database=plant.database, store=plant.store, catalogue=plant.catalogue, outbox=plant.outbox)
        self.handler = decision.subscription(plant.database, plant.outbox, plant.catalogue)
        self.reviewing = review.subscription(self.desk)
        self.delivered = []
        self._numbers = itertools.count()
        self.use()
        self.next_part()

    def publish(self, **settings):
        return self.plant.catalogue.publish(Recipe(line=self.name, **settings), self.package)

    def use(self, audit_rate=0, audit_minimum=0, **settings):
        self.release = self.publish(audit_rate=audit_rate, audit_minimum=audit_minimum, **settings)
        lines.register(self.plant.database, self.release)
        if product := settings.get("product"):
            changeovers.order(self.plant.database, self.name, product, "reviewer-1")
            lines.register(self.plant.database, self.release)
            with self.plant.database.reading() as connection:
                ordered = changeovers.latest(connection, self.name)
            changeovers.conclude(self.plant.database, self.name, ordered)

    def next_part(self, at=1000.0):
        self.inspection, self.plant.now = f"{self.name}{next(self._numbers)}", at
        self.deadline = at + DEADLINE - 1000

    def frame(self, view, shot=0, recipe=None):
        return pb.Frame(
            id=f"{self.inspection}{view}{shot}",
            inspection=self.inspection,
            line=self.name,
            product=self.release.recipe.product,
            part=f"part-{self.inspection}",
            view=view,
            recipe=recipe or self.release.version,
            deadline=timestamp(self.deadline),
        )

    def captured(self, view):
        return pb.FrameCaptured(frame=self.frame(view))

    def scored(self, view, result="pass", in_domain=True, looks_like=0.0, **frame):
        found = evidence_to_wire(evidence(SCORES[result], entropy=0.0, novelty=-9.0)) if result in SCORES else None
        verified = pb.FrameVerified(frame=self.frame(view, **frame), in_domain=in_domain)
        scored = pb.FrameScored(verified=verified, model=self.release.recipe.model, evidence=found)
        if self.release.card:
            usual = self.release.view(view).limits.brightness.get("good", self.release.view(view).domain.brightness)
            scored.verified.stats.brightness = (usual.low + usual.high) / 2
            whole = familiar.centre if (familiar := self.release.view(view).limits.familiar) else np.zeros(48)
            scored.signature = signature_to_wire(np.array([whole, np.full(48, looks_like)]))
        return scored

    def scores(self, result, looks_like=0.0):
        """Both views. The result is pass, reject, novel, or the code of an equipment fault of the bottom camera."""
        top, bottom = (
            self.scored("top"),
            self.scored("bottom", result if result in SCORES else "pass", looks_like=looks_like),
        )
        if result == "novel":
            bottom.evidence.novelty = 1e6
        elif result not in SCORES:
            bottom.verified.doubts.add(code=result, text="the frame is bad. Check the lens.")
        return [top, bottom]

    def part(self, result, looks_like=0.0):
        """Run a new part through both services. Its inspection."""
        self.next_part(self.plant.now)
        self.handler.handle(self.scores(result, looks_like))
        self.pump()
        return self.inspection

    def pump(self):
        """Deliver the outbox until nothing more follows."""
        while True:
            with self.plant.database.transaction() as connection:
                rows = sorted(connection.execute(outbox.delete().returning(outbox)))
            if not rows:
                return
            self.delivered += (events := [EVENT_TYPES[row.type].FromString(row.event) for row in rows])
            self.deliver(events)

    def deliver(self, events):
        for handler in (self.handler, self.reviewing):
            if own := [event for event in events if isinstance(event, handler.events)]:
                handler.handle(own)

    def review(self, saw, outcome):
        return pb.ReviewSubmitted(inspection=self.inspection, revision=saw, reviewer="reviewer-1", outcome=outcome)

    def send(self, *events, at=None):
        """(outcome, drives the gate) of every revision so far."""
        self.plant.now = at or self.plant.now
        for event in events:
            self.handler.handle([event])
        return [(outcome_from_wire(revision.outcome), revision.drives_gate) for revision in self.revisions()]

    def revisions(self, inspection=None):
        return queries.revisions(self.plant.database, inspection or self.inspection)

    def outcomes(self, inspection=None):
        return [outcome_from_wire(revision.outcome) for revision in self.revisions(inspection)]

    def reasons(self):
        return [reason.code for reason in self.revisions()[-1].reasons]

    def count(self, table, *conditions):
        with self.plant.database.reading() as connection:
            return connection.scalar(sql.select(sql.func.count()).select_from(table).where(*conditions))
