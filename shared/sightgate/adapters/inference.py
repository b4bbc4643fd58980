"""Where models run."""

import threading
from typing import Protocol

from sightgate.adapters.catalogue import Catalogue
from sightgate.arrays import Pixels
from sightgate.parallel import WORKERS
from sightgate.runtime.model import Model, Scored


class Inference(Protocol):
    # How many frames to score at once.
    workers: int

    def load(self, model: str) -> object:
        """Make the model ready and run its self-test."""

    def close(self) -> None: ...

    def score(self, model: str, view: str, prepared: Pixels) -> Scored:
        """Raise OSError while the engine is down."""


class LocalInference:
    """In this process. A model stays loaded, so inspections that were opened under it can finish."""

    workers = WORKERS

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._models: dict[str, Model] = {}
        self._loading = threading.Lock()

    def load(self, model: str) -> Model:
        with self._loading:
            if model not in self._models:
                self._models[model] = Model(self._catalogue.package(model))
            return self._models[model]

    def close(self) -> None:
        self._models.clear()

    def score(self, model: str, view: str, prepared: Pixels) -> Scored:
        return self.load(model).score(prepared, view)
