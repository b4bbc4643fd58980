"""Runs the lines' outputs on an event loop and threads of their own, so that no receiver can hold up a decision."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from anyio.from_thread import start_blocking_portal
from sqlalchemy.exc import SQLAlchemyError

from sightgate import telemetry
from sightgate.adapters import queries
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.retry import every, until_it_works
from sightgate.connections import OpcUa, Outputs
from sightgate.errors import SightgateError
from sightgate.events.topics import Subscription
from sightgate.recipe import Recipe
from sightgate.v1 import events_pb2 as pb
from sightgate_bridge.delivery import Receiver, deliver
from sightgate_bridge.feed import Feed, save_all

# With no word from the bus, the ledger is still read this often.
POLL_SECONDS = 1.0
DRAIN_SECONDS = 2.0


class Bridge:
    def __init__(
        self, recipes: Sequence[Recipe], database: Database, outbox: Outbox, is_ready: Callable[[str], bool]
    ) -> None:
        self._database, self._outbox, self._is_ready = database, outbox, is_ready
        # A line's products have the same outputs.
        recipes = list({recipe.line: recipe for recipe in recipes}.values())
        self._receivers = {
            Feed(database, recipe.line, name): make()
            for recipe in recipes
            for name, make in receivers(recipe.outputs, recipe.line).items()
        }
        self._servers = {
            settings: [Feed(database, line, "opcua") for line in lines] for settings, lines in servers(recipes).items()
        }
        self._feeds = [*self._receivers, *(feed for feeds in self._servers.values() for feed in feeds)]
        self._lines = {feed.line for feed in self._feeds}
        self._fired = {recipe.line for recipe in recipes if recipe.cameras and not recipe.trigger.input}
        self._changing = {recipe.line for recipe in recipes if recipe.product}
        self._news = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def subscriptions(self) -> list[Subscription]:
        """Named after a line, so that bridges for different lines each hear of every decision."""
        if not self._lines:
            return []
        return [Subscription(name=f"bridge-{min(self._lines)}", events=(pb.Decision,), handle=self._wake, batch=256)]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Entering and leaving block the caller's loop, so it goes around the other services."""
        with contextlib.ExitStack() as stack:
            if self._feeds:
                portal = stack.enter_context(start_blocking_portal())
                stack.enter_context(portal.wrap_async_context_manager(self._sending()))
            yield

    def _wake(self, decisions: Sequence[pb.Decision]) -> tuple[()]:
        if (loop := self._loop) and any(decision.line in self._lines for decision in decisions):
            loop.call_soon_threadsafe(self._news.set)
        return ()

    @contextlib.asynccontextmanager
    async def _sending(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(3 * len(self._feeds) + 2))
        async with contextlib.AsyncExitStack() as stack:
            work: list[Callable[[], Coroutine[None, None, None]]] = [self._follow]
            work.append(partial(every, POLL_SECONDS, "saving the bookmarks", partial(save_all, self._feeds)))
            work += [partial(deliver, feed, receiver, self._outbox) for feed, receiver in self._receivers.items()]
            for settings, feeds in self._servers.items():
                from sightgate_bridge import handshake, opcua

                handshakes = [
                    handshake.Handshake(
                        feed,
                        partial(self._is_ready, feed.line),
                        self._database,
                        self._outbox,
                        takes_triggers=feed.line in self._fired,
                        has_products=feed.line in self._changing,
                    )
                    for feed in feeds
                ]
                await stack.enter_async_context(opcua.serving(settings, handshakes))
                work += [
                    chore for each in handshakes for chore in (each.beat, each.offer_results, each.pass_on_requests)
                ]
            tasks = [asyncio.create_task(chore()) for chore in work]
            self._loop = loop
            try:
                yield
                await self._drain()
            finally:
                self._loop = None
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
        with contextlib.suppress(SQLAlchemyError):
            save_all(self._feeds)

    async def _follow(self) -> None:
        while True:
            self._news.clear()
            await self._read_heads()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._news.wait()

    async def _read_heads(self) -> None:
        heads = await until_it_works("reading the ledger", partial(queries.last_positions, self._database, self._lines))
        for feed in self._feeds:
            feed.reach(heads[feed.line])
            telemetry.output_backlog.set(feed.backlog, {"line": feed.line, "output": feed.output})

    async def _drain(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DRAIN_SECONDS):
                await self._read_heads()
                while any(feed.backlog for feed in self._feeds):  # noqa: ASYNC110
                    await asyncio.sleep(0.05)


def receivers(outputs: Outputs, line: str) -> Mapping[str, Callable[[], Receiver]]:
    """By name. Making one reads its secrets. Only the libraries that they need are imported."""
    found: dict[str, Callable[[], Receiver]] = {}
    if outputs.mqtt:
        from sightgate_bridge.mqtt import MqttReceiver

        found["mqtt"] = partial(MqttReceiver, outputs.mqtt, line)
    for name, settings in outputs.webhooks.items():
        from sightgate_bridge.webhook import WebhookReceiver

        found[f"webhooks.{name}"] = partial(WebhookReceiver, settings)
    return found


def servers(recipes: Sequence[Recipe]) -> Mapping[OpcUa, Sequence[str]]:
    """The lines that each OPC UA server shows."""
    found: dict[OpcUa, list[str]] = {}
    for recipe in recipes:
        if settings := recipe.outputs.opcua:
            if any((other.host, other.port) == (settings.host, settings.port) and other != settings for other in found):
                raise SightgateError(f"{recipe.line} shares {settings.url} with a line whose opcua settings differ.")
            found.setdefault(settings, []).append(recipe.line)
    return found
