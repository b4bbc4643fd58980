"""Whether a GPU runs a model. torch is imported only once the driver has reported one."""

import ctypes
import logging
import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.errors import SightgateError
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.model import Model
from sightgate.runtime.package import Package

# As a share of the features' length. Full precision differs by about 2e-6, and half precision by 5e-3.
_FEATURE_TOLERANCE = 5e-5
_DRIVER = "nvcuda.dll" if os.name == "nt" else "libcuda.so.1"

_log = logging.getLogger(__name__)
_log.setLevel(logging.INFO)


class DeviceError(SightgateError):
    """The GPU gave no answer, or cannot run this model."""


def find_gpu() -> str | None:
    """torch's name for it."""
    wanted = os.environ.get("SIGHTGATE_DEVICE", "").strip().lower() or "auto"
    if wanted not in ("auto", "cpu", "cuda"):
        raise SightgateError(f"SIGHTGATE_DEVICE is {wanted!r}. Set it to auto, cpu or cuda.")
    if wanted == "cpu":
        return None
    if (lack := why_no_gpu()) and wanted == "cuda":
        raise SightgateError(f"SIGHTGATE_DEVICE is cuda, but {lack}. Set it to auto to use the CPU.")
    return None if lack else "cuda"


@cache
def why_no_gpu() -> str | None:
    try:
        if status := ctypes.CDLL(_DRIVER).cuInit(0):
            return f"NVIDIA's driver finds no GPU (error {status})"
    except OSError:
        return "this machine has no NVIDIA driver"
    try:
        import onnx  # noqa: F401
        import torch

        lack = None if torch.cuda.is_available() else f"torch {torch.__version__} cannot use this GPU"
    except (ImportError, OSError) as error:
        lack = f"a GPU needs the 'train' extra ({error})"
    if lack:
        _log.info("The GPU is not used: %s.", lack)
    return lack


def load(folder: str | os.PathLike[str]) -> Model:
    """Load a model folder, check its files, and test it on this machine: on its GPU, if any. Needs no network."""
    return open_model(Package.read_folder(Path(folder)))


def open_model(package: Package) -> Model:
    if device := find_gpu():
        from sightgate.device.model import on_device

        try:
            model = on_device(package, device)
        except DeviceError as error:
            _log.warning("%s It runs on the CPU.", error)
        else:
            _log.info("Model %s runs on %s.", package.id, model.engine)
            return model
    return Model(package)


class TrainingBackbone(Backbone):
    """On the GPU in full precision, for each size of frame whose first gives the CPU's features there.

    Limits are set on these features, and any host may serve the model.
    """

    def __init__(self, graph: bytes) -> None:
        super().__init__(graph)
        self._batcher = None
        self._agrees: dict[tuple[int, ...], bool] = {}
        if device := find_gpu():
            from sightgate.device.model import backbone_on_device

            try:
                self._batcher = backbone_on_device(graph, device)
            except (SightgateError, RuntimeError) as error:
                _log.warning("A backbone runs on the CPU: %s", error)

    def _run(self, tiles: Sequence[Pixels]) -> Iterator[Floats]:
        if self._batcher:
            shape = tiles[0].shape
            try:
                if shape not in self._agrees:
                    (found,), (expected,) = self._batcher(tiles[:1]), super()._run(tiles[:1])
                    if not np.linalg.norm(found - expected) <= _FEATURE_TOLERANCE * np.linalg.norm(expected):
                        raise DeviceError("the GPU gives other features")
                if self._agrees.setdefault(shape, True):
                    return iter(list(self._batcher(tiles)))
            except DeviceError as error:
                self._agrees[shape] = False
                _log.warning("A backbone runs on the CPU for frames of %dx%d: %s", shape[1], shape[0], error)
        return super()._run(tiles)
