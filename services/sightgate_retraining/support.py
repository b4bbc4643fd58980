"""Proposes labels, and the order to label in, for the parts that wait on the Collect page. All of it is in memory."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.tables.review import items, labels
from sightgate.arrays import Floats
from sightgate.errors import SightgateError, UnreadableImageError
from sightgate.learning.describe import describe, support_size
from sightgate.rules.refresh import is_due
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import Size, prepare
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining import jobs
from sightgate_retraining.apart import Watch
from sightgate_retraining.backbones import first_members
from sightgate_retraining.workshop import Line, Workshop

if TYPE_CHECKING:
    from sightgate.learning.support import Support

MOST_WAITING, MOST_OF_A_CLASS = 480, 500
_DESCRIBED_AT_ONCE = 96
_PAUSE_AFTER_FAILURE = 600.0
_log = logging.getLogger(__name__)


@dataclass
class _Memory:
    # By inspection. None for a part whose frames cannot be used.
    described: dict[str, Floats | None] = field(default_factory=dict)
    support: Support | None = None
    fitted_on: dict[str, str] = field(default_factory=dict)
    proposed: dict[str, str] = field(default_factory=dict)
    # The line's labels and waiting parts when all was last up to date.
    settled_at: tuple[float, float] | None = None


class Supporter:
    def __init__(self, workshop: Workshop) -> None:
        self.watch = Watch()
        self._workshop, self._frames = workshop, FrameReader(workshop.store, workshop.catalogue)
        self._memories: dict[str, _Memory] = defaultdict(_Memory)
        self._backbones = cache(self._load)
        self._paused_until: dict[str, float] = {}

    def advance(self) -> bool:
        """True if there is more to do."""
        is_behind = False
        for line in self._workshop.lines():
            try:
                is_behind |= time.monotonic() > self._paused_until.get(line.name, 0) and self._advance_on(line)
            except SightgateError as error:
                _log.warning("The line %s gets no proposed labels: %s", line.name, error)
                self._paused_until[line.name] = time.monotonic() + _PAUSE_AFTER_FAILURE
        return is_behind

    def _advance_on(self, line: Line) -> bool:
        with self._workshop.database.reading() as connection:
            counts = (
                jobs.label_count(connection, line.name),
                queries.tallied(connection, "pile", line.name).get("collect", 0),
            )
            if line.model and not counts[1]:
                self._memories.pop(line.name, None)
            if not all(counts) or (memory := self._memories[line.name]).settled_at == counts:
                return False
            known, waiting = _labelled(connection, line.name), _waiting(connection, line.name)
            memory.described = {id: own for id, own in memory.described.items() if id in known or id in waiting}
            missing = [id for id in (*known, *waiting) if id not in memory.described]
            parts = queries.standing(connection, missing[:_DESCRIBED_AT_ONCE])
        memory.described |= {id: self._describe(line, parts.get(id)) for id in missing[:_DESCRIBED_AT_ONCE]}
        if all(id in memory.described for id in known):
            self._propose(line, memory, known, waiting)
        memory.settled_at = counts if len(missing) <= _DESCRIBED_AT_ONCE else None
        return memory.settled_at is None

    def _propose(self, line: Line, memory: _Memory, known: dict[str, str], waiting: Sequence[str]) -> None:
        # These take a second to import, and most processes never get here.
        from sightgate.learning.active import Choice, rank
        from sightgate.learning.support import fit_support

        rows = {id: own for id, own in memory.described.items() if own is not None}
        known, waiting = {id: label for id, label in known.items() if id in rows}, [id for id in waiting if id in rows]
        if not (known and waiting):
            return
        labelled = np.stack([rows[id] for id in known])
        new = [id for id in known if memory.fitted_on.get(id) != known[id]]
        corrections = sum(memory.proposed.get(id) != known[id] for id in new)
        if memory.support is None or is_due(
            labels_at_fit=len(memory.fitted_on), labels_since=len(new), corrections_since=corrections
        ):
            memory.support, memory.fitted_on, memory.proposed = fit_support(labelled, list(known.values())), known, {}
        if all(id in memory.proposed for id in waiting):
            return
        pool = np.stack([rows[id] for id in waiting])
        proposals = dict(zip(waiting, memory.support.propose(pool), strict=True))
        order = rank(Choice(line.settings.choice), memory.support, labelled, pool, np.random.default_rng(len(known)))
        with self._workshop.outbox.transaction() as (_, events):
            in_order = enumerate(waiting[number] for number in order)
            events += [
                pb.LabelProposed(inspection=id, label=proposals[id], turn=turn)
                for turn, id in in_order
                if id not in memory.proposed
            ]
        memory.proposed |= proposals

    def _describe(self, line: Line, part: pb.Decision | None) -> Floats | None:
        frames = {result.frame.view: result.frame for result in part.frames} if part else {}
        if set(frames) != set(line.release.views):
            return None
        try:
            views = [self._frames.pixels(frames[view]) for view in sorted(frames)]
        except UnreadableImageError:
            return None
        backbones = self._backbones(line.settings.backbones)
        return np.concatenate([describe(backbones, prepare(p, support_size(Size.of(p)))) for p in views], axis=-1)

    def _load(self, named: tuple[str, ...]) -> list[Backbone]:
        return [Backbone(member.graph) for member in first_members(self._workshop.store, named, self.watch)]


def _labelled(connection: sql.Connection, line: str) -> dict[str, str]:
    """The newest of each class."""
    found: list[sql.Row[Any]] = []
    for name in queries.tallied(connection, "class", line):
        query = sql.select(labels.c.inspection, labels.c.label).where(labels.c.line == line, labels.c.label == name)
        found += connection.execute(query.order_by(labels.c.labelled_at.desc()).limit(MOST_OF_A_CLASS))
    return {row.inspection: row.label for row in found}


def _waiting(connection: sql.Connection, line: str) -> list[str]:
    query = sql.select(items.c.inspection).where(items.c.pile == "collect", items.c.line == line)
    return list(connection.scalars(query.order_by(items.c.due).limit(MOST_WAITING)))
