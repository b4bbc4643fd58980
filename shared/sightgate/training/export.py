"""A pretrained timm network, from the model hub or a folder, to an ONNX graph of patch features."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.models._hub import save_for_hf
from timm.models.vision_transformer import VisionTransformer
from torch.nn import functional

from sightgate.errors import SightgateError
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import PATCH
from sightgate.training.sources import split_depth

_STRIDES = (4, 8, PATCH)
_PROBE_SIDE = 4 * PATCH


@dataclass(frozen=True, kw_only=True)
class Exported:
    name: str
    licence: str
    graph: bytes


class _PatchFeatures(torch.nn.Module):
    """(frames, height, width, 3) bytes to (frames, rows, columns, features): the early stages, on one grid."""

    def __init__(self, network: Any, depth: int | None) -> None:
        super().__init__()
        self.network = network
        self.mean, self.gain = _normalisation(network)
        # Mobile networks have two stages of stride 16, and list only the second as a feature.
        blocks = getattr(network, "blocks", None)
        stages = list(blocks) if blocks else [network.get_submodule(info["module"]) for info in network.feature_info]
        probe = self._run(stages, torch.zeros(1, 3, _PROBE_SIDE, _PROBE_SIDE))
        strides = [_PROBE_SIDE // output.shape[-1] if output.ndim == 4 else 0 for output in probe]
        if PATCH not in strides:
            raise ValueError(f"it is neither a plain vision transformer nor a network with a stage of stride {PATCH}")
        fewest = strides.index(PATCH) + 1
        most = fewest + strides.count(PATCH) - 1
        depth = _checked(depth or most, fewest, most, "stages")
        used = zip(stages[:depth], strides, strict=False)
        self.taps = [(stage, PATCH // stride) for stage, stride in used if stride in _STRIDES]
        if blocks:  # tracing the deep stages would only slow the export
            network.blocks = blocks[:depth]
            network.conv_head = network.bn2 = torch.nn.Identity()

    def _run(self, stages: list[torch.nn.Module], images: torch.Tensor) -> list[torch.Tensor]:
        outputs: list[torch.Tensor] = []
        with contextlib.ExitStack() as hooks:
            for stage in stages:
                hooks.enter_context(stage.register_forward_hook(lambda _stage, _input, output: outputs.append(output)))
            self.network.forward_features(images)
        return outputs

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        outputs = self._run([stage for stage, _ in self.taps], images)
        pooled = [
            functional.avg_pool2d(output, cell) if cell > 1 else output
            for output, (_, cell) in zip(outputs, self.taps, strict=True)
        ]
        return torch.cat(pooled, dim=1).permute(0, 2, 3, 1)


class _TokenFeatures(torch.nn.Module):
    """The same for a vision transformer: its tokens after `depth` blocks, by default half of them."""

    def __init__(self, network: Any, depth: int | None) -> None:
        super().__init__()
        self.network = network
        self.depth = _checked(depth or len(network.blocks) // 2, 1, len(network.blocks), "blocks")
        self.mean, self.gain = _normalisation(network)
        for block in network.blocks:
            block.attn.fused_attn = False  # attention maps read the softmax

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        images = (pixels.permute(0, 3, 1, 2).float() - self.mean) * self.gain
        if (side := self.network.patch_embed.patch_size[0]) != PATCH:
            images = functional.interpolate(images, [n // PATCH * side for n in images.shape[2:]], mode="bilinear")
        tokens: torch.Tensor = self.network.forward_intermediates(
            images, [self.depth - 1], norm=True, stop_early=True, intermediates_only=True
        )[0]
        return tokens.permute(0, 2, 3, 1)


def _checked(depth: int, fewest: int, most: int, units: str) -> int:
    if not fewest <= depth <= most:
        raise ValueError(f"it can be cut after {fewest} to {most} {units}")
    return depth


def _normalisation(network: Any) -> tuple[torch.Tensor, torch.Tensor]:
    mean, deviation = (255 * torch.tensor(network.pretrained_cfg[key])[:, None, None] for key in ("mean", "std"))
    return torch.nn.Buffer(mean), torch.nn.Buffer(1 / deviation)


def export_backbone(source: str) -> Exported:
    """`source` is a timm model's name, or a folder with its `config.json` and `model.safetensors`.

    With `@N` after it, only the first N stages or blocks run.
    """
    source, depth = split_depth(source)
    network = _load(source)
    config = network.pretrained_cfg
    name = ".".join(filter(None, (config["architecture"], config.get("tag")))) + (f"@{depth}" if depth else "")
    try:
        with quiet(), torch.no_grad():
            if isinstance(network, VisionTransformer):
                features: torch.nn.Module = _TokenFeatures(_load(source, dynamic_img_size=True), depth).eval()
            else:
                features = _PatchFeatures(network, depth).eval()
            graph = _to_onnx(features)
            pixels = np.random.default_rng(0).integers(0, 256, (6 * PATCH, 3 * PATCH, 3), np.uint8)
            expected = features(torch.from_numpy(pixels)[None]).flatten(0, 2).numpy()
        if not np.linalg.norm(Backbone(graph)(pixels) - expected) <= 1e-3 * np.linalg.norm(expected):
            raise ValueError("its export gives other features than the network itself")
    except Exception as error:  # timm, the exporter and the engine each have their own
        raise SightgateError(f"The backbone {name} cannot be used: {str(error).splitlines()[0]}.") from error
    return Exported(name=name, licence=config.get("license") or "unknown", graph=graph)


def _to_onnx(features: torch.nn.Module) -> bytes:
    free = [dict.fromkeys(range(3), torch.export.Dim.AUTO)] if isinstance(features, _TokenFeatures) else None
    # The exporter takes a length of 1 to be fixed.
    example = torch.zeros(2 if free else 1, _PROBE_SIDE, _PROBE_SIDE, 3, dtype=torch.uint8)
    program = torch.onnx.export(
        features, (example,), input_names=["pixels"], output_names=["features"], dynamic_shapes=free, verbose=False
    )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # Convolutions take any size, so freeing the dimensions afterwards spares a slow symbolic export.
    del graph.value_info[:]
    for value, names in ((graph.input[0], ("height", "width")), (graph.output[0], ("rows", "columns"))):
        for dimension, name in zip(value.type.tensor_type.shape.dim, ("frames", *names), strict=False):
            dimension.dim_param = name
    # The exporter's notes hold stack traces, with this machine's paths.
    for item in (graph, *graph.node, *graph.initializer):
        item.ClearField("metadata_props")
    return bytes(model.SerializeToString())


def save_backbone(name: str, folder: Path) -> None:
    """Write a backbone where `export_backbone` can read it with no network."""
    save_for_hf(_load(name), str(folder), safe_serialization=True)


def _load(source: str, **options: Any) -> Any:
    local = Path(source).is_dir()
    if local and not all((Path(source) / name).is_file() for name in ("config.json", "model.safetensors")):
        raise SightgateError(f"{source} needs config.json and model.safetensors. `sightgate backbones` writes them.")
    try:
        with quiet():
            return timm.create_model(f"local-dir:{source}" if local else source, pretrained=True, **options).eval()
    except Exception as error:  # the hub's client, timm and safetensors each have their own
        raise SightgateError(
            f"Cannot load the backbone {source}: {str(error).rstrip('.')}. With no network, run "
            "`sightgate backbones FOLDER` on a connected machine and train with --backbone FOLDER."
        ) from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """These libraries warn about their own internals."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
