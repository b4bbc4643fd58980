"""Every revision on TOPIC/decisions, and a signal for each part on TOPIC/gate."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from sightgate.connections import Mqtt
from sightgate.rules.verdict import Outcome
from sightgate_bridge.delivery import ANSWER_SECONDS, GREETING, Send
from sightgate_bridge.feed import Feed, Notice


class MqttReceiver:
    def __init__(self, settings: Mqtt, line: str) -> None:
        self._settings, self._topic, self._tls = settings, settings.topic or f"sightgate/{line}", settings.tls()
        self._password = settings.password.read() if settings.password else None
        self._signalled = 0

    @contextlib.asynccontextmanager
    async def connected(self, feed: Feed) -> AsyncIterator[Send]:
        async with self._session() as session:
            yield partial(self._send, session, feed)

    async def greet(self) -> None:
        async with self._session() as session:
            session.publish(f"{self._topic}/check", GREETING, 1)
            await session.answer()

    async def _send(self, session: _Session, feed: Feed, notice: Notice) -> None:
        message = notice.as_json()
        # A gate must hear of a part only once, and the run before this one may have told it.
        if notice.position > max(self._signalled, feed.head_at_start) and notice.is_for_the_gate:
            outcome = await feed.outcome_at_gate(notice)
            signal = {name: message[name] for name in ("inspection", "line", "product", "part", "deadline")}
            if notice.is_for_the_gate:
                # At most once and not retained, so that no broker keeps it for later.
                session.publish(f"{self._topic}/gate", signal | {"ok": outcome is Outcome.PASS, "outcome": outcome}, 0)
                self._signalled = notice.position
                await session.answer()
        session.publish(f"{self._topic}/decisions", message, 1)
        await session.answer()

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[_Session]:
        # Version 5, because an older broker acknowledges even what its access rules have thrown away.
        client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        client.username_pw_set(self._settings.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        session = _Session(client)
        await asyncio.to_thread(client.connect, self._settings.host, self._settings.port, keepalive=10)
        client.loop_start()
        try:
            await session.answer()
            yield session
        finally:
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)


class _Session:
    """One request at a time, so that each answer belongs to the last one."""

    def __init__(self, client: Client) -> None:
        self._client = client
        # None for success, or what went wrong.
        self._answers: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def answered(_client: Client, _data: object, _about: object, reason: ReasonCode, _more: object) -> None:
            refusal = f"the broker answered: {reason}" if reason.is_failure else None
            loop.call_soon_threadsafe(self._answers.put_nowait, refusal)

        def lost(*_: object) -> None:
            loop.call_soon_threadsafe(self._answers.put_nowait, "the connection was lost")

        client.on_connect, client.on_publish, client.on_disconnect = answered, answered, lost

    def publish(self, topic: str, message: dict[str, Any], qos: int) -> None:
        if not self._client.is_connected() or self._client.publish(topic, json.dumps(message), qos).rc:
            raise ConnectionError("the connection was lost")

    async def answer(self) -> None:
        if failure := await asyncio.wait_for(self._answers.get(), ANSWER_SECONDS):
            raise ConnectionError(failure)
