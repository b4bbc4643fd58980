"""The ensemble's steps on Triton's Python backend. Each only moves tensors to and from the runtime's own code."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as backend
from numpy.typing import NDArray

from sightgate.runtime.backbone import Backbone
from sightgate.runtime.card import ModelCard
from sightgate.runtime.heads import Maps, Reading
from sightgate.runtime.model import fuse, unpack_heads
from sightgate.runtime.package import CARD
from sightgate.runtime.preprocess import prepare

Tensors = dict[str, NDArray[Any]]


class _Step:
    def initialize(self, arguments: dict[str, str]) -> None:
        config = json.loads(arguments["model_config"])
        self.parameters = {name: value["string_value"] for name, value in config["parameters"].items()}
        self.folder = Path(arguments["model_repository"]) / arguments["model_version"]
        self.card = ModelCard.from_json((self.folder / CARD).read_bytes())
        self.view = list(self.card.views.values())[int(self.parameters["view"])]

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self._answer(request) for request in requests]

    def run(self, tensors: Tensors) -> Tensors:
        """For one frame."""
        raise NotImplementedError

    def _answer(self, request: Any) -> Any:
        batch = {tensor.name(): tensor.as_numpy() for tensor in request.inputs()}
        try:
            frames = [self.run(dict(zip(batch, row, strict=True))) for row in zip(*batch.values(), strict=True)]
        except Exception as error:  # the other requests of the batch go on
            return backend.InferenceResponse(error=backend.TritonError(repr(error), backend.TritonError.INVALID_ARG))
        outputs = [backend.Tensor(name, np.stack([frame[name] for frame in frames])) for name in frames[0]]
        return backend.InferenceResponse(outputs)


class Preprocess(_Step):
    def run(self, tensors: Tensors) -> Tensors:
        frame = tensors["frame"]
        return {"pixels": prepare(frame[..., 0] if frame.shape[2] == 1 else frame, self.view.size)}


class Member(_Step):
    """Takes pixels, or features where the backbone is a step of its own."""

    def initialize(self, arguments: dict[str, str]) -> None:
        super().initialize(arguments)
        arrays = dict(np.load(self.folder / "heads.npz", allow_pickle=False))
        self.heads = unpack_heads(arrays, int(self.parameters["member"]), self.card.knows_good)
        graph = self.folder / "backbone.onnx"
        self.backbone = Backbone(graph.read_bytes()) if graph.exists() else None

    def run(self, tensors: Tensors) -> Tensors:
        features = self.backbone(tensors["pixels"]) if self.backbone else tensors["features"]
        reading, maps = self.heads(features.reshape(-1, features.shape[-1]))
        return {
            "samples": reading.as_rows().astype(np.float32),
            "patches": np.c_[maps.logits, maps.novelty].astype(np.float32),
            "signature": maps.signature.astype(np.float32),
        }


class Fusion(_Step):
    def run(self, tensors: Tensors) -> Tensors:
        outputs = []
        for member in range(len(self.card.members)):
            patches = tensors[f"patches_{member}"]
            maps = Maps(logits=patches[:, :-1], novelty=patches[:, -1], signature=tensors[f"signature_{member}"])
            outputs.append((Reading.of_rows(tensors[f"samples_{member}"]), maps))
        scored = fuse(self.view.fusion, outputs, self.view.size)
        evidence = json.dumps(asdict(scored.evidence)).encode()
        return {
            "evidence": np.array([evidence], object),
            "heat": scored.heat.astype(np.float32),
            "signature": scored.signature,
        }
