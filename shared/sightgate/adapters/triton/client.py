"""Scores frames on Triton replicas over async gRPC. A replica serves a model only once it has passed its self-test."""

import asyncio
import contextlib
import itertools
import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from tritonclient.grpc import InferInput
from tritonclient.grpc.aio import InferenceServerClient
from tritonclient.utils import InferenceServerException

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.inference import idle
from sightgate.adapters.store import Store
from sightgate.adapters.triton.repository import FORMS, build_repository, ensemble_name
from sightgate.arrays import Pixels
from sightgate.errors import ModelError
from sightgate.rules.judge import Evidence, MemberAnswer
from sightgate.runtime.heads import Reading
from sightgate.runtime.model import Scored
from sightgate.telemetry import trace_headers

REPOSITORY = "triton"
CHECK_SECONDS = 2.0
_SCORE_SECONDS, _LOAD_SECONDS = 20.0, 120.0
# In the defect score, the novelty and the layout, which magnify the heads' own outputs.
_SELF_TEST_TOLERANCE = 0.05
_RECONNECT = [
    ("grpc.max_reconnect_backoff_ms", 1000),
    # A replica's pod comes back at another address.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.max_send_message_length", 2**31 - 1),
]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _View:
    ensemble: str
    tests: Sequence[tuple[Pixels, Evidence]]


def prepare_repository(store: Store) -> None:
    """Triton does not start on a folder that does not exist."""
    for form in FORMS:
        store.put(f"{REPOSITORY}/{form}/keep", b"")


class TritonInference:
    """Called from handlers' threads. Its requests share one event loop, which it runs itself."""

    # Enough requests at once for Triton to form batches.
    workers = 8

    def __init__(self, replicas: Sequence[str], store: Store, catalogue: Catalogue) -> None:
        self._store, self._catalogue = store, catalogue
        self._models: dict[str, dict[str, _View]] = {}
        self._used_at: dict[str, float] = {}
        self._publishing = threading.Lock()
        # (replica, model) pairs that have passed the self-test since they were last seen to be down.
        self._warm: set[tuple[str, str]] = set()
        self._warming: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._turn = itertools.count()
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="triton", daemon=True).start()
        self._clients = self._run(self._connect(replicas))

    def load(self, model: str) -> None:
        """On every replica that is up. The others get it when they return."""
        with self._publishing:
            self._used_at[model] = time.monotonic()
            if model not in self._models:
                self._models[model] = self._publish(model)
        self._run(self._warm_everywhere(model))

    def score(self, model: str, view: str, prepared: Pixels) -> Scored:
        self._used_at[model] = time.monotonic()
        if not any((replica, model) in self._warm for replica in self._clients):
            self.load(model)
        return self._run(self._score(model, self._models[model][view], prepared, trace_headers()))

    def unload_all_but(self, wanted: Collection[str]) -> None:
        with self._publishing:
            for model in idle(self._used_at, wanted):
                self._warm -= {(replica, model) for replica in self._clients}
                for client, view in itertools.product(self._clients.values(), self._models.pop(model, {}).values()):
                    # A replica that is down comes back without it.
                    with contextlib.suppress(InferenceServerException):
                        self._run(
                            client.unload_model(view.ensemble, unload_dependents=True, client_timeout=_LOAD_SECONDS)
                        )

    def close(self) -> None:
        async def disconnect() -> None:
            self._keeper.cancel()
            await asyncio.gather(*(client.close() for client in self._clients.values()))

        self._run(disconnect())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def _run[T](self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _connect(self, replicas: Sequence[str]) -> dict[str, InferenceServerClient]:
        self._keeper = asyncio.create_task(self._keep_loaded())
        return {replica: InferenceServerClient(replica, channel_args=_RECONNECT) for replica in replicas}

    def _publish(self, model: str) -> dict[str, _View]:
        package, marker = self._catalogue.package(model), f"{REPOSITORY}/published/{model}"
        try:
            self._store.get(marker)
        except FileNotFoundError:
            for form in FORMS:
                for path, content in build_repository(package, form).items():
                    self._store.put(f"{REPOSITORY}/{form}/{path}", content)
            self._store.put(marker, b"")
        views = {}
        for number, (name, view) in enumerate(package.card.views.items()):
            arrays = package.arrays(f"view-{number}.npz")
            expected = [view.fusion.evidence(list(map(Reading.of_rows, frame))) for frame in arrays["test_readings"]]
            views[name] = _View(ensemble_name(model, number), list(zip(arrays["test_frames"], expected, strict=True)))
        return views

    async def _keep_loaded(self) -> None:
        """A restarted replica gets its models back without waiting for a frame to need them."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            for model in list(self._models):
                with contextlib.suppress(ConnectionError, ModelError):
                    await self._warm_everywhere(model)

    async def _warm_everywhere(self, model: str) -> None:
        results = await asyncio.gather(*(self._warm_on(r, model) for r in self._clients), return_exceptions=True)
        failures = [(replica, error) for replica, error in zip(self._clients, results, strict=True) if error]
        for replica, error in failures:
            self._warm.discard((replica, model))
            _log.warning("Triton at %s cannot serve model %s: %s", replica, model, error)
        if len(failures) == len(self._clients):
            if all(isinstance(error, ModelError) for _, error in failures):
                raise failures[0][1]
            raise ConnectionError(f"No Triton replica can serve model {model}: {failures[0][1]}")

    async def _warm_on(self, replica: str, model: str) -> None:
        client = self._clients[replica]
        async with self._warming[replica, model]:
            if not (views := self._models.get(model, {}).values()):  # unloaded meanwhile
                return
            for view in views:
                if not await client.is_model_ready(view.ensemble, client_timeout=_SCORE_SECONDS):
                    self._warm.discard((replica, model))
                    await client.load_model(view.ensemble, client_timeout=_LOAD_SECONDS)
            if (replica, model) not in self._warm:
                for view in views:
                    for frame, expected in view.tests:
                        _check(model, (await _infer(client, view, frame, {})).evidence, expected)
                self._warm.add((replica, model))

    async def _score(self, model: str, view: _View, prepared: Pixels, headers: dict[str, str]) -> Scored:
        while warm := [replica for replica in self._clients if (replica, model) in self._warm]:
            replica = warm[next(self._turn) % len(warm)]
            try:
                return await _infer(self._clients[replica], view, prepared, headers)
            except InferenceServerException as error:
                if "INVALID_ARGUMENT" in str(error.status()) and await self._is_ready(replica, view):
                    raise ModelError(f"Triton refused the frame: {error.message()}") from error
                self._warm.discard((replica, model))
        raise ConnectionError(f"No Triton replica is serving model {model}.")

    async def _is_ready(self, replica: str, view: _View) -> bool:
        with contextlib.suppress(InferenceServerException):
            return bool(await self._clients[replica].is_model_ready(view.ensemble, client_timeout=_SCORE_SECONDS))
        return False


async def _infer(client: InferenceServerClient, view: _View, frame: Pixels, headers: dict[str, str]) -> Scored:
    tensor = InferInput("frame", [1, *frame.shape], "UINT8").set_data_from_numpy(frame[None])
    seconds = _SCORE_SECONDS * max(1, frame.size / 1e6)
    answer = await client.infer(view.ensemble, [tensor], headers=headers, client_timeout=seconds)
    fields = json.loads(answer.as_numpy("evidence")[0, 0])
    fields["members"] = tuple(MemberAnswer(**member) for member in fields["members"])
    return Scored(Evidence(**fields), answer.as_numpy("heat")[0], answer.as_numpy("signature")[0])


def _check(model: str, found: Evidence, expected: Evidence) -> None:
    measures = [[each.defect_score, each.novelty, each.layout, each.entropy] for each in (found, expected)]
    if not np.allclose(measures[0], measures[1], rtol=0.002, atol=_SELF_TEST_TOLERANCE):
        raise ModelError(f"Model {model} fails its self-test on Triton: it gives {measures[0]}, not {measures[1]}.")
