"""anomalib's models, fitted and exported to OpenVINO. Run as a program, it fits the default PatchCore."""

import contextlib
import io
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

SIDE = 256

# OpenVINO's converter reports usage when it is imported. Reading ONNX does not need it.
sys.modules["openvino.tools.ovc"] = None


def _batch(paths):
    frames = np.stack([Image.open(path).convert("RGB").resize((SIDE, SIDE), Image.BILINEAR) for path in paths])
    return torch.from_numpy(frames).permute(0, 3, 1, 2) / 255


@contextlib.contextmanager
def _quiet():
    with contextlib.redirect_stderr(io.StringIO()):
        yield


@_quiet()
def fit(setup, folder):
    """What anomalib's trainer does for these models, without the trainer's own cost."""
    from anomalib.models import Padim, Patchcore

    model = {
        "PatchCore, default": lambda: Patchcore(),
        "PatchCore, ResNet-18, 1% coreset": lambda: Patchcore(backbone="resnet18", coreset_sampling_ratio=0.01),
        "PaDiM, ResNet-18": lambda: Padim(),
    }[setup]()
    paths = sorted(folder.iterdir())
    model.train()
    with torch.no_grad():
        for start in range(0, len(paths), 32):
            model.model(model.pre_processor.transform(_batch(paths[start : start + 32])))
        model.fit()
    return model.eval()


@_quiet()
def on_openvino(model, scratch):
    """A function from a (256, 256, 3) frame to the score and heat map, on one thread in the processor's precision."""
    import openvino

    path = scratch / "rival.onnx"
    torch.onnx.export(model.model, (torch.zeros(1, 3, SIDE, SIDE),), path, verbose=False)
    settings = {"INFERENCE_NUM_THREADS": 1, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    mean, deviation = (
        np.float32(values)[:, None, None] * 255 for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    )
    return lambda frame: request.infer([((frame.transpose(2, 0, 1) - mean) / deviation)[None]])


if __name__ == "__main__":
    fit("PatchCore, default", Path(sys.argv[1]))
