"""An output's place in its line's record.

Outputs read the ledger, where a line's revisions are numbered with no gaps. So nothing queues for a dead receiver.
"""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.database import Database, upsert
from sightgate.adapters.retry import until_it_works
from sightgate.adapters.tables.bridge import bookmarks
from sightgate.events.convert import outcome_from_wire, seconds, verdict_from_wire
from sightgate.events.public import decision_json
from sightgate.rules.controller import Revision
from sightgate.rules.signals import Instruction, gate_outcome, instruction, may_move_gate
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb

_PAGE = 64


@dataclass(frozen=True, kw_only=True)
class Notice:
    position: int
    decision: pb.Decision
    instruction: Instruction | None

    @property
    def is_for_the_gate(self) -> bool:
        """At this moment."""
        told = self.decision
        revision = Revision(number=told.revision, verdict=verdict_from_wire(told), drives_gate=told.drives_gate)
        return may_move_gate(revision, seconds(told.deadline), time.time())

    def as_json(self) -> dict[str, Any]:
        told = {"type": "decision", "position": self.position, "instruction": self.instruction}
        return told | decision_json(self.decision)


class Feed:
    def __init__(self, database: Database, line: str, output: str) -> None:
        """A new output starts with the next decision."""
        self.line, self.output, self._database = line, output, database
        self.name = f"the output {output} of {line}"
        self._own = (bookmarks.c.line == line) & (bookmarks.c.output == output)
        self.head = self.head_at_start = queries.last_positions(database, [line])[line]
        with database.transaction() as connection:
            new = {"line": line, "output": output, "position": self.head}
            connection.execute(upsert(connection, bookmarks).on_conflict_do_nothing(), new)
            self._saved: int = connection.execute(sql.select(bookmarks.c.position).where(self._own)).scalar_one()
        # All up to here has been dealt with.
        self.position = self._saved
        self.stirred = asyncio.Event()

    @property
    def backlog(self) -> int:
        return max(0, self.head - self.position)

    def reach(self, head: int) -> None:
        if head > self.head:
            self.head = head
            self.stirred.set()

    async def next_page(self) -> list[Notice]:
        """Waits until there is something. The caller moves `position` past what it has dealt with."""
        while True:
            self.stirred.clear()
            if not self.backlog:
                await self.stirred.wait()
                continue
            through = min(self.head, self.position + _PAGE)
            if page := await until_it_works(self.name, partial(self._read, through)):
                return page
            self.position = through

    async def outcome_at_gate(self, notice: Notice) -> Outcome:
        read = partial(queries.revisions, self._database, notice.decision.inspection)
        standing = (await until_it_works(self.name, read))[-1]
        return gate_outcome(outcome_from_wire(notice.decision.outcome), outcome_from_wire(standing.outcome))

    def _read(self, through: int) -> list[Notice]:
        """An uploaded case is left out: no part of the line belongs to it."""
        return [
            Notice(position=position, decision=decision, instruction=self._instruction(decision))
            for position, decision in queries.decisions_between(self._database, self.line, self.position, through)
            if not any(result.frame.is_case for result in decision.frames)
        ]

    def _instruction(self, decision: pb.Decision) -> Instruction | None:
        if decision.revision == 1:
            return None
        earlier = queries.revisions(self._database, decision.inspection)
        before = next((told.outcome for told in earlier if told.revision == decision.revision - 1), 0)
        return instruction(outcome_from_wire(before), verdict_from_wire(decision))

    def save(self) -> None:
        """After a crash, what has been sent since the last call is sent again."""
        if (position := self.position) > self._saved:
            with self._database.transaction() as connection:
                behind = bookmarks.update().where(self._own, bookmarks.c.position < position)
                connection.execute(behind.values(position=position))
            self._saved = position


def save_all(feeds: Collection[Feed]) -> None:
    for feed in feeds:
        feed.save()
