"""One line's variables on the OPC UA server, and the handshake on them."""

import asyncio
import contextlib
import itertools
import logging
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from asyncua import ua
from asyncua.common.node import Node
from asyncua.server.server import Server

from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import until_it_works
from sightgate.events.convert import seconds, timestamp
from sightgate.imaging.files import printable
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_bridge.feed import Feed, Notice

HEARTBEAT_SECONDS = 1.0
_EVALUATIONS = {Outcome.PASS: 1, Outcome.REJECT: 2, Outcome.REVIEW: 3}
_log = logging.getLogger(__name__)
_NEVER = datetime.fromtimestamp(0, UTC)
_Type = ua.VariantType

# In the order of withdrawal. Each has its type, and its value while there is no result.
_RESULT = {
    "Ok": (_Type.Boolean, False),
    "ResultReady": (_Type.Boolean, False),
    "ResultEvaluation": (_Type.Int32, 0),
    "ResultId": (_Type.UInt32, 0),
    "PartId": (_Type.String, ""),
    "JobId": (_Type.String, ""),
    "InternalRecipeId": (_Type.String, ""),
    "ResultContent": (_Type.String, ""),
    "CreationTime": (_Type.DateTime, _NEVER),
    "StartTime": (_Type.DateTime, _NEVER),
}
_STATUS = {"Ready": (_Type.Boolean, False), "Heartbeat": (_Type.UInt32, 0)}
_ANSWER = {"ResultAck": (_Type.UInt32, 0)}
_TRIGGER = {
    "TriggerPartId": (_Type.String, ""),
    "Trigger": (_Type.Boolean, False),
    "TriggerAck": (_Type.Boolean, False),
}
_WRITABLE = {"ResultAck", "TriggerPartId", "Trigger"}
_LONGEST_ID = 200


class Handshake:
    def __init__(self, feed: Feed, is_ready: Callable[[], bool], outbox: Outbox, *, takes_triggers: bool) -> None:
        self._feed, self._is_ready, self._outbox = feed, is_ready, outbox
        self._variables = _RESULT | _STATUS | _ANSWER | (_TRIGGER if takes_triggers else {})
        self._arrivals: asyncio.Queue[pb.PartArrived] = asyncio.Queue()
        # The part for which Trigger is high.
        self._arrived: pb.PartArrived | None = None
        self._ids: dict[str, ua.NodeId] = {}
        self._acknowledged: object = None

    async def mount(self, server: Server, parent: Node, namespace: int) -> None:
        self._server, line = server, self._feed.line
        own = await parent.add_object(ua.NodeId.from_string(f"ns={namespace};s={line}"), f"{namespace}:{line}")
        for name, (kind, value) in self._variables.items():
            self._ids[name] = ua.NodeId.from_string(f"ns={namespace};s={line}/{name}")
            variable = await own.add_variable(self._ids[name], f"{namespace}:{name}", value, kind)
            await variable.set_writable(name in _WRITABLE)

    async def note_written(self, written: set[ua.NodeId]) -> None:
        """After a client's request, with all of its values in place."""
        if self._ids["ResultAck"] in written:
            self._acknowledged = self._read("ResultAck")
            self._feed.stirred.set()
        if self._ids.get("Trigger") not in written:
            return
        if not self._read("Trigger"):
            self._arrived = None
            await self._write(TriggerAck=False)
        elif self._arrived is None:
            # PLCs pad their strings.
            part = str(self._read("TriggerPartId") or "").partition("\0")[0].strip()
            self._arrived = pb.PartArrived(
                inspection=uuid.uuid4().hex,
                line=self._feed.line,
                part=printable(part[:_LONGEST_ID]),
                arrived_at=timestamp(time.time()),
            )
            self._arrivals.put_nowait(self._arrived)

    async def pass_on_triggers(self) -> None:
        while True:
            arrived = await self._arrivals.get()
            await until_it_works("passing on a trigger", partial(self._outbox.send, arrived))
            if arrived is self._arrived:
                await self._write(TriggerAck=True)

    async def beat(self) -> None:
        for count in itertools.count(1):
            pause = asyncio.create_task(asyncio.sleep(HEARTBEAT_SECONDS))
            is_ready = False
            # Whatever keeps the answer from coming, the line is not ready.
            with contextlib.suppress(Exception):
                is_ready = await asyncio.wait_for(asyncio.to_thread(self._is_ready), HEARTBEAT_SECONDS)
            await self._write(Ready=is_ready, Heartbeat=count % 2**32)
            await pause

    async def offer_results(self) -> None:
        while True:
            for notice in await self._feed.next_page():
                if notice.is_for_the_gate:
                    # The timer needs nothing of the ledger, so OK falls on time while that is down.
                    try:
                        async with asyncio.timeout(seconds(notice.decision.deadline) - time.time()):
                            await self._offer(notice)
                    except TimeoutError:
                        _log.warning(
                            "The PLC of %s did not take part %r in time.", self._feed.line, notice.decision.part
                        )
                    finally:
                        await self._write(**{name: value for name, (_, value) in _RESULT.items()})
                self._feed.position = notice.position

    async def _offer(self, notice: Notice) -> None:
        """Until the PLC writes this result's own number back. A repeated or late answer has another's."""
        feed, decision, number = self._feed, notice.decision, notice.position % 2**32
        self._acknowledged = None
        while self._acknowledged != number:
            feed.stirred.clear()
            outcome = await feed.outcome_at_gate(notice)
            if not notice.is_for_the_gate:
                return
            await self._write(
                ResultId=number,
                PartId=decision.part,
                JobId=decision.inspection,
                InternalRecipeId=decision.recipe,
                ResultContent=decision.label,
                CreationTime=decision.decided_at.ToDatetime(UTC),
                StartTime=decision.captured_at.ToDatetime(UTC),
                ResultEvaluation=_EVALUATIONS[outcome],
                Ok=outcome is Outcome.PASS,
                ResultReady=True,
            )
            await feed.stirred.wait()
        # Before ResultReady falls, so that a finished handshake is never repeated after a crash.
        feed.position = notice.position
        await until_it_works(feed.name, feed.save)

    def _read(self, name: str) -> object:
        variant = self._server.read_attribute_value(self._ids[name]).Value
        return variant.Value if variant else None

    async def _write(self, **values: object) -> None:
        """Nothing here yields to the event loop, so a client's read sees all of the values or none."""
        for name, value in values.items():
            variant = ua.Variant(value, self._variables[name][0])
            await self._server.write_attribute_value(self._ids[name], ua.DataValue(variant))
