"""One line's variables on the OPC UA server, and the handshake on them."""

import asyncio
import contextlib
import itertools
import logging
import math
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from asyncua import ua
from asyncua.common.node import Node
from asyncua.server.server import Server

from sightgate.adapters import changeovers
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import retry, until_it_works
from sightgate.errors import NotFoundError, RefusedError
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
    "ProductId": (_Type.String, ""),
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
_CHANGEOVER = {
    "PreparedProductId": (_Type.String, ""),
    "PreparedInternalId": (_Type.String, ""),
    "PrepareProductId": (_Type.String, ""),
    "PrepareProduct": (_Type.Boolean, False),
    "PrepareProductAck": (_Type.Boolean, False),
    "PrepareProductError": (_Type.Int32, 0),
}
_WRITABLE = {"ResultAck", "TriggerPartId", "Trigger", "PrepareProductId", "PrepareProduct"}
_LONGEST_ID = 200
_UNKNOWN_PRODUCT, _NOT_PREPARED = 1, 2
# As the record names it.
_ACTOR = "the PLC (OPC UA)"


@dataclass(frozen=True, eq=False)
class _Order:
    product: str


class Handshake:
    def __init__(
        self,
        feed: Feed,
        is_ready: Callable[[], bool],
        database: Database,
        outbox: Outbox,
        *,
        takes_triggers: bool,
        has_products: bool,
    ) -> None:
        self._feed, self._is_ready, self._database, self._outbox = feed, is_ready, database, outbox
        self._has_products = has_products
        self._variables = _RESULT | _STATUS | _ANSWER | (_TRIGGER if takes_triggers else {})
        self._variables |= _CHANGEOVER if has_products else {}
        # One queue, so that no trigger overtakes the changeover before it.
        self._requests: asyncio.Queue[pb.PartArrived | _Order] = asyncio.Queue()
        # The part for which Trigger is high, and the order for which PrepareProduct is.
        self._arrived: pb.PartArrived | None = None
        self._order: _Order | None = None
        # How many orders have come, and how many of them are in the ledger or refused.
        self._orders = self._orders_taken = 0
        self._ids: dict[str, ua.NodeId] = {}
        self._acknowledged: object = None

    async def mount(self, server: Server, parent: Node, namespace: int) -> None:
        self._server, line = server, self._feed.line
        own = await parent.add_object_with_id(
            ua.NodeId.from_string(f"ns={namespace};s={line}"), ua.QualifiedName(line, namespace)
        )
        for name, (kind, value) in self._variables.items():
            self._ids[name] = ua.NodeId.from_string(f"ns={namespace};s={line}/{name}")
            variable = await own.add_variable_with_id(
                self._ids[name], ua.QualifiedName(name, namespace), ua.Variant(value, kind)
            )
            await variable.set_writable(name in _WRITABLE)

    async def note_written(self, written: set[ua.NodeId]) -> None:
        """After a client's request, with all of its values in place."""
        if self._ids["ResultAck"] in written:
            self._acknowledged = self._read("ResultAck")
            self._feed.stirred.set()
        if self._ids.get("PrepareProduct") in written:
            await self._note_order()
        if self._ids.get("Trigger") in written:
            await self._note_trigger()

    async def _note_order(self) -> None:
        if not self._read("PrepareProduct"):
            self._order = None
            await self._write(PrepareProductAck=False, PrepareProductError=0)
        elif self._order is None:
            self._order, self._orders = _Order(self._read_id("PrepareProductId")), self._orders + 1
            self._requests.put_nowait(self._order)
            await self._write(Ready=False)

    async def _note_trigger(self) -> None:
        if not self._read("Trigger"):
            self._arrived = None
            await self._write(TriggerAck=False)
        elif self._arrived is None:
            self._arrived = pb.PartArrived(
                inspection=uuid.uuid4().hex,
                line=self._feed.line,
                part=self._read_id("TriggerPartId"),
                arrived_at=timestamp(time.time()),
            )
            self._requests.put_nowait(self._arrived)

    async def pass_on_requests(self) -> None:
        async with asyncio.TaskGroup() as answers:
            while True:
                request = await self._requests.get()
                if isinstance(request, _Order):
                    is_known = await until_it_works("ordering a changeover", partial(self._place, request))
                    self._orders_taken += 1
                    answers.create_task(self._answer(request, is_known=is_known))
                else:
                    await until_it_works("passing on a trigger", partial(self._outbox.send, request))
                    if request is self._arrived:
                        await self._write(TriggerAck=True)

    def _place(self, order: _Order) -> bool:
        """The PLC says what the line makes next, whether or not there is a recipe for it."""
        try:
            return changeovers.order(self._database, self._feed.line, order.product, _ACTOR, must_obey=True)
        except NotFoundError:  # ingest has never run the line
            return False

    async def _answer(self, order: _Order, *, is_known: bool) -> None:
        error = 0 if is_known else _UNKNOWN_PRODUCT
        try:
            if is_known:
                done = partial(changeovers.wait_for, self._database, self._feed.line, order.product, math.inf)
                await retry("waiting for a changeover", done, lambda error: not isinstance(error, RefusedError))
        except RefusedError:
            error = _NOT_PREPARED
        status = await self._status()
        if order is self._order:
            await self._write(**status, PrepareProductError=error, PrepareProductAck=True)

    async def beat(self) -> None:
        for count in itertools.count(1):
            pause = asyncio.create_task(asyncio.sleep(HEARTBEAT_SECONDS))
            await self._write(**await self._status(), Heartbeat=count % 2**32)
            await pause

    async def _status(self) -> dict[str, object]:
        """Whatever keeps the answer from coming, the line is not ready. Nor is it if an order has overtaken it."""
        taken = self._orders_taken
        with contextlib.suppress(Exception):
            status = await asyncio.wait_for(asyncio.to_thread(self._look), HEARTBEAT_SECONDS)
            if taken == self._orders:
                return status
        return {"Ready": False}

    def _look(self) -> dict[str, object]:
        if not self._has_products:
            return {"Ready": self._is_ready()}
        with self._database.reading() as connection:
            found = changeovers.describe(connection, self._feed.line)
        recipe = found["recipe"] or ""
        prepared = {"PreparedProductId": (recipe and found["product"]) or "", "PreparedInternalId": recipe}
        return {"Ready": bool(recipe) and self._is_ready(), **prepared}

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
                ProductId=decision.product,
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

    def _read_id(self, name: str) -> str:
        """PLCs pad their strings."""
        return printable(str(self._read(name) or "").partition("\0")[0].strip()[:_LONGEST_ID])

    async def _write(self, **values: object) -> None:
        """Nothing here yields to the event loop, so a client's read sees all of the values or none."""
        for name, value in values.items():
            variant = ua.Variant(value, self._variables[name][0])
            await self._server.write_attribute_value(self._ids[name], ua.DataValue(variant))
