"""Backbones that remember their features on disk, by the pixels that they were shown."""

import hashlib
import io
from pathlib import Path

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.device.choice import TrainingBackbone
from sightgate.imaging.files import write_whole
from sightgate.runtime.backbone import Backbone


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._unused = folder, set(folder.iterdir())

    def rounded(self, graph: bytes) -> Backbone:
        """To half precision, as training holds features anyway."""
        return _Remembering(graph, self, "float16")

    def exact(self, graph: bytes) -> Backbone:
        return _Remembering(graph, self, "float32")

    def use(self, name: str) -> Path:
        self._unused.discard(path := self._folder / name)
        return path

    def forget_unused(self) -> None:
        """So that the folder holds one training's features."""
        for path in self._unused:
            path.unlink(missing_ok=True)


class _Remembering(TrainingBackbone):
    def __init__(self, graph: bytes, cache: FeatureCache, precision: str) -> None:
        super().__init__(graph)
        self._cache, self._precision, self._name = cache, precision, hashlib.sha256(graph).hexdigest()[:12]

    def __call__(self, prepared: Pixels) -> Floats:
        digest = hashlib.sha256(np.ascontiguousarray(prepared).data).hexdigest()[:24]
        path = self._cache.use(f"{self._name}-{len(prepared)}-{digest}.{self._precision}")
        try:
            features = np.load(path, allow_pickle=False)
        except FileNotFoundError, EOFError, ValueError:  # a power cut may have left it short
            np.save(file := io.BytesIO(), features := super().__call__(prepared).astype(self._precision))
            write_whole(path, file.getvalue())
        return np.asarray(features, np.float32)
