"""Where models run."""

import threading
import time
from collections.abc import Collection, Mapping
from typing import Protocol

from sightgate.adapters.catalogue import Catalogue
from sightgate.arrays import Pixels
from sightgate.device.choice import DeviceError, open_model
from sightgate.parallel import WORKERS
from sightgate.runtime.model import Model, Scored

IDLE_SECONDS = 600.0


def idle(used_at: Mapping[str, float], wanted: Collection[str]) -> list[str]:
    limit = time.monotonic() - IDLE_SECONDS
    return [model for model, at in list(used_at.items()) if at < limit and model not in wanted]


class Inference(Protocol):
    # How many frames to score at once.
    workers: int

    def load(self, model: str) -> object:
        """Make the model ready and run its self-test."""

    def unload_all_but(self, wanted: Collection[str]) -> None:
        """Of those that have been idle for IDLE_SECONDS. One that is needed after all is loaded again."""

    def close(self) -> None: ...

    def score(self, model: str, view: str, prepared: Pixels) -> Scored:
        """Raise OSError while the engine is down."""


class LocalInference:
    """In this process, on its GPU if it has one."""

    workers = WORKERS

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._models: dict[str, Model] = {}
        self._used_at: dict[str, float] = {}
        self._loading = threading.Lock()

    def load(self, model: str) -> Model:
        self._used_at[model] = time.monotonic()
        # With no lock, so that loading a release does not hold up the models in use.
        if loaded := self._models.get(model):
            return loaded
        with self._loading:
            if model not in self._models:
                self._models[model] = open_model(self._catalogue.package(model))
            return self._models[model]

    def unload_all_but(self, wanted: Collection[str]) -> None:
        with self._loading:
            for model in idle(self._used_at, wanted):
                self._models.pop(model, None)

    def close(self) -> None:
        self._models.clear()

    def score(self, model: str, view: str, prepared: Pixels) -> Scored:
        loaded = self.load(model)
        try:
            return loaded.score(prepared, view)
        except DeviceError:
            # The next frame loads it again, and the self-test says whether the GPU is still fit.
            with self._loading:
                if self._models.get(model) is loaded:
                    del self._models[model]
            raise
