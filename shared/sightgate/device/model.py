"""A model whose backbones and nearest-neighbour search run in torch. The rest is the runtime's own code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from sightgate.arrays import Floats, Pixels
from sightgate.device.batches import Batcher, Network, first_line
from sightgate.device.choice import DeviceError
from sightgate.device.search import as_tensors, patch_novelty
from sightgate.errors import SightgateError
from sightgate.runtime.heads import TOP_PATCHES, Heads, Maps, NoveltyHead, Reading
from sightgate.runtime.model import Model, Reader
from sightgate.runtime.package import Package
from sightgate.runtime.preprocess import Size
from sightgate.runtime.tiles import cut, stitch
from sightgate.training.graph import Graph

# In the order in which they are tried.
PRECISIONS = {"fp16": torch.float16, "fp32": torch.float32}


def on_device(package: Package, device: str) -> Model:
    """In the first precision that passes the self-test."""
    refusals = []
    for precision, floats in PRECISIONS.items():
        try:
            model = _DeviceModel(package, device, floats)
        except (SightgateError, RuntimeError) as error:
            refusals.append(f"not in {precision}: {first_line(error)}")
        else:
            card = torch.cuda.get_device_name() if device == "cuda" else "the CPU"
            backend = f"torch {torch.__version__}{' with CUDA graphs' * (device == 'cuda')}"
            model.engine = "; ".join([f"{card}, {backend}, {precision}", *refusals])
            return model
    raise DeviceError(f"Model {package.id} cannot run on {device}; {'; '.join(refusals)}.")


def backbone_on_device(graph: bytes, device: str) -> Batcher:
    return Batcher(_network(graph, device, torch.float32), device)


def _network(graph: bytes, device: str, floats: torch.dtype) -> Network:
    """To (tiles, rows, columns, features), in fp32."""
    network = Graph(graph, "to accelerate", device, floats)
    if any(step.kind == "DequantizeLinear" for step in network.steps):
        raise DeviceError("int8 members need the CPU's arithmetic. Train with --precision fp32")
    # The transformers of older models were exported for one frame.
    each: Callable[[Tensor], Tensor] = torch.vmap(lambda pixels: network(pixels[None])[0])
    return lambda tiles: each(tiles).permute(0, 2, 3, 1).float()


@dataclass(frozen=True, kw_only=True)
class _Searched(NoveltyHead):
    """A novelty head that has the answer for one frame."""

    distances: Floats

    def __call__(self, features: Floats) -> tuple[float, Floats]:
        return float(np.partition(self.distances, -TOP_PATCHES)[-TOP_PATCHES:].mean()), self.distances


class _DeviceModel(Model):
    def __init__(self, package: Package, device: str, floats: torch.dtype) -> None:
        graphs = [package.files[f"member-{member}.onnx"] for member in range(len(package.card.members))]
        self._device, self._networks = device, [_network(graph, device, floats) for graph in graphs]
        super().__init__(package)

    def _reader(self, heads: Sequence[Heads]) -> Reader:
        members = list(zip(self._networks, [as_tensors(own.novelty, self._device) for own in heads], strict=True))
        seams = np.cumsum([len(own.novelty.origin) + 1 for own in heads])[:-1]

        def network(tiles: Tensor) -> Tensor:
            """Each member's features and then its novelty, side by side, so that a frame crosses once."""
            found = [(run(tiles), novelty) for run, novelty in members]
            return torch.cat([part for own, novelty in found for part in (own, patch_novelty(novelty, own))], dim=-1)

        def read(prepared: Pixels) -> list[tuple[Reading, Maps]]:
            outputs = np.split(stitch(batcher(cut(prepared)), Size.of(prepared)), seams, axis=1)
            return [
                replace(own, novelty=_Searched(**vars(own.novelty), distances=output[:, -1]))(output[:, :-1])
                for own, output in zip(heads, outputs, strict=True)
            ]

        batcher = Batcher(network, self._device)
        return read

    def _failure(self, error: float) -> str:
        return f"the self-test is off by {error:.4f}"
