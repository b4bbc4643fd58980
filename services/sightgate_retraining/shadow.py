"""Runs candidates on live parts. It reads the ledger at its own pace, so it can neither delay nor change a decision."""

from functools import lru_cache

import sqlalchemy as sql

from sightgate.adapters import changeovers, queries
from sightgate.adapters.database import upsert
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.tables.ledger import decisions
from sightgate.adapters.tables.retraining import candidates as table
from sightgate.adapters.tables.retraining import shadows
from sightgate.errors import UnreadableImageError
from sightgate.events.convert import verdict_from_wire
from sightgate.inspection import inspect_pixels
from sightgate.rules.gates import Answer, Trial
from sightgate.rules.judge import judge_part
from sightgate.rules.verdict import Verdict, hold
from sightgate.runtime.model import Model
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining import candidates
from sightgate_retraining.workshop import Workshop

_AT_ONCE = 16
_MODELS_KEPT = 4


class Shadow:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop, self._frames = workshop, FrameReader(workshop.store, workshop.catalogue)
        self._load = lru_cache(_MODELS_KEPT)(lambda model: Model(workshop.catalogue.package(model)))

    def advance(self) -> bool:
        """True if there may be more to do."""
        with self._workshop.database.reading() as connection:
            names = connection.scalars(sql.select(table.c.line)).all()
        return sum(self._advance_on(name) for name in names) > 0

    def _advance_on(self, name: str) -> int:
        line = self._workshop.line(name)
        with self._workshop.database.reading() as connection:
            candidate = candidates.find(self._workshop, connection, line)
            recipe = line.release.recipe
            running = changeovers.latest(connection, recipe.line)
            if candidate is None or candidate.state != candidates.SHADOW or running.product != (recipe.product or ""):
                return 0
            is_done = sql.exists().where(
                shadows.c.candidate == candidate.id, shadows.c.inspection == decisions.c.inspection
            )
            since = max(candidate.created_at, running.ordered_at)
            live = queries.is_of(**line.about) & (decisions.c.revision == 1) & (decisions.c.decided_at >= since)
            query = sql.select(decisions.c.inspection).where(live, ~is_done).order_by(decisions.c.decided_at)
            wanted = connection.scalars(query.limit(min(_AT_ONCE, line.settings.shadow_parts - len(candidate.shadow))))
            parts = queries.standing(connection, wanted.all())
        trials = [self._try(self._load(candidate.model), part) for part in parts.values()]
        if rows := [
            {"candidate": candidate.id, "inspection": t.id, "trial": candidates.TRIAL.dump_json(t).decode()}
            for t in trials
        ]:
            with self._workshop.writing(name) as work:
                if work.connection.scalar(sql.select(sql.exists().where(table.c.id == candidate.id))):
                    work.connection.execute(upsert(work.connection, shadows).on_conflict_do_nothing(), rows)
        return len(rows)

    def _try(self, model: Model, part: pb.Decision) -> Trial:
        """Both models' own verdicts, before the risk level or a stop has its say."""
        views = list(model.card.views)
        live = judge_part([(result.frame.view, verdict_from_wire(result)) for result in part.frames], views)
        tried = judge_part([(result.frame.view, self._judge(model, result.frame)) for result in part.frames], views)
        current = Answer(live.outcome, live.label) if part.model else None
        return Trial(
            id=part.inspection,
            part=part.part,
            label=None,
            current=current,
            candidate=Answer(tried.outcome, tried.label),
        )

    def _judge(self, model: Model, frame: pb.Frame) -> Verdict:
        if frame.view not in model.card.views:
            return hold()
        bit_depth = self._workshop.catalogue.release(frame.recipe).recipe.bit_depth or model.card.bit_depth
        try:
            return inspect_pixels(model, self._frames.pixels(frame, bit_depth), frame.view, frame.metadata)[0]
        except UnreadableImageError:
            return hold()
