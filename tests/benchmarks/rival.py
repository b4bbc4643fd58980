"""What Sightgate is timed against. Run as a program, it fits anomalib's default PatchCore."""

import contextlib
import io
import sys
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image

SIDE = 256
DEFAULT = "PatchCore, default"
FAST = ("PatchCore, ResNet-18, 1% coreset", "PaDiM, ResNet-18")
_MEAN, _DEVIATION = (np.float32(own)[:, None, None] * 255 for own in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)))

# OpenVINO's converter reports usage when it is imported. Reading ONNX does not need it.
sys.modules["openvino.tools.ovc"] = None


def read(path):
    return np.asarray(Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.BILINEAR))


def _normalised(frame):
    return ((frame.transpose(2, 0, 1) - _MEAN) / _DEVIATION)[None]


@contextlib.contextmanager
def _quiet():
    with contextlib.redirect_stderr(io.StringIO()):
        yield


def _build(setup):
    from anomalib.models import Padim, Patchcore

    torch.manual_seed(0)
    return {
        DEFAULT: Patchcore,
        FAST[0]: lambda: Patchcore(backbone="resnet18", coreset_sampling_ratio=0.01),
        FAST[1]: Padim,
    }[setup]().train()


@torch.no_grad()
def _show(model, paths):
    return model.model(torch.from_numpy(np.concatenate([_normalised(read(path)) for path in paths])))


@_quiet()
def fit(setup, folder):
    """What anomalib's trainer does for these models, without the trainer's own cost."""
    model, paths = _build(setup), sorted(folder.iterdir())
    for start in range(0, len(paths), 32):
        _show(model, paths[start : start + 32])
    with torch.no_grad():
        model.fit()
    return model.eval()


@_quiet()
def default_for_timing(folder):
    """The default PatchCore with a coreset of its own size, taken from the first images. Choosing it takes minutes."""
    model, paths = _build(DEFAULT), sorted(folder.iterdir())
    model.model.memory_bank = _show(model, paths[: round(model.coreset_sampling_ratio * len(paths))])
    return model.eval()


@_quiet()
def on_openvino(model, scratch):
    """A function from a (256, 256, 3) frame to the score and heat map, on one thread in the processor's precision."""
    import openvino

    path = scratch / "rival.onnx"
    torch.onnx.export(model.model, (torch.zeros(1, 3, SIDE, SIDE),), path, verbose=False)
    settings = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    return lambda frame: request.infer([_normalised(frame)])


def with_grad_cam(names):
    """These timm classifiers, whole and in eager torch. One pass each way gives each one's scores and Grad-CAM."""
    from pytorch_grad_cam import GradCAM

    torch.set_num_threads(1)
    networks = [timm.create_model(name, pretrained=True) for name in names]
    cams = [GradCAM(network, [network.get_submodule(network.feature_info[-1]["module"])]) for network in networks]
    return lambda frame: [cam(torch.from_numpy(_normalised(frame)), targets=None) for cam in cams]


if __name__ == "__main__":
    fit(DEFAULT, Path(sys.argv[1]))
