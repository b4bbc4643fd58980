"""POSTs that are signed in the way of Standard Webhooks."""

import base64
import contextlib
import hmac
import json
import time
import uuid
from asyncio import timeout
from collections.abc import AsyncIterator
from typing import Any

import httpx2

from sightgate.connections import Webhook
from sightgate.errors import SightgateError
from sightgate_bridge.delivery import ANSWER_SECONDS, GREETING, Send
from sightgate_bridge.feed import Feed, Notice

_SHORTEST_KEY = 24


class WebhookReceiver:
    def __init__(self, settings: Webhook) -> None:
        self._url, self._key, self._tls = settings.url, _key_of(settings), settings.tls()
        self._headers = {"content-type": "application/json"}
        if settings.authorization:
            self._headers["authorization"] = value = settings.authorization.read().strip()
            # The client's own error would quote it.
            if not (value.isascii() and value.isprintable()):
                raise SightgateError(f"The authorization for {settings.url} must be one line of ASCII.")

    @contextlib.asynccontextmanager
    async def connected(self, feed: Feed) -> AsyncIterator[Send]:
        async def send(notice: Notice) -> None:
            await self._post(client, f"{notice.decision.inspection}-{notice.decision.revision}", notice.as_json())

        async with self._client() as client:
            yield send

    async def greet(self) -> None:
        async with self._client() as client:
            await self._post(client, f"check-{uuid.uuid4().hex}", GREETING)

    def _client(self) -> httpx2.AsyncClient:
        # With no context the URL is plain HTTP, and loading the authorities would be wasted.
        return httpx2.AsyncClient(headers=self._headers, verify=self._tls or False, timeout=None, trust_env=False)

    async def _post(self, client: httpx2.AsyncClient, id: str, message: dict[str, Any]) -> None:
        body, now = json.dumps(message).encode(), str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self._key, f"{id}.{now}.".encode() + body, "sha256")).decode()
        headers = {"webhook-id": id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
        try:
            async with timeout(ANSWER_SECONDS):
                answer = await client.post(self._url, content=body, headers=headers)
        except httpx2.HTTPError as error:
            raise ConnectionError(str(error) or "the connection was lost") from error
        if not answer.is_success:
            raise ConnectionError(f"it answered {answer.status_code}")


def _key_of(settings: Webhook) -> bytes:
    with contextlib.suppress(ValueError):
        key = base64.b64decode(settings.secret.read().strip().removeprefix("whsec_"), validate=True)
        if len(key) >= _SHORTEST_KEY:
            return key
    raise SightgateError(
        f"The secret for {settings.url} must be {_SHORTEST_KEY} bytes or more in base64. "
        "`openssl rand -base64 32` makes one."
    )
