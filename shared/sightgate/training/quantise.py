"""8-bit backbones that do the same arithmetic on every processor."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import QuantType, quantize_static

from sightgate.arrays import Pixels
from sightgate.runtime.backbone import Backbone
from sightgate.training.export import quiet

# Past this, checking the verdicts would be a waste of time.
MAX_FEATURE_ERROR = 0.25
MAX_TIME_SHARE = 0.75


class _Frames:
    def __init__(self, frames: Sequence[Pixels]) -> None:
        self._feeds = ({"pixels": frame[None]} for frame in frames)

    def get_next(self) -> dict[str, Pixels] | None:
        return next(self._feeds, None)


def quantise(backbone: Backbone, frames: Sequence[Pixels]) -> Backbone | None:
    """None where the features stray too far from full precision."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        path = Path(folder) / "int8.onnx"
        # 7-bit weights: with 8, the products saturate on processors without VNNI, and on those alone.
        quantize_static(
            onnx.load_from_string(backbone.graph),
            path,
            _Frames(frames),
            op_types_to_quantize=["Conv", "Add", "Clip", "Relu", "MaxPool"],
            per_channel=True,
            reduce_range=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        reduced = Backbone(path.read_bytes())
    pairs = [(backbone(frame), reduced(frame)) for frame in frames]
    error = np.mean([np.linalg.norm(full - rough) / np.linalg.norm(full) for full, rough in pairs])
    return reduced if error <= MAX_FEATURE_ERROR else None


def is_faster(reduced: Backbone, full: Backbone, frames: Sequence[Pixels]) -> bool:
    """Clearly so, on this machine: grouped and depthwise convolutions are often slower in int8."""

    def cost(backbone: Backbone, frame: Pixels) -> float:
        started = time.perf_counter()
        backbone(frame)
        return time.perf_counter() - started

    return bool(np.median([cost(reduced, frame) / cost(full, frame) for frame in frames]) <= MAX_TIME_SHARE)
