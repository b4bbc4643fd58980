"""An exported backbone on ONNX Runtime."""

import numpy as np
import onnxruntime

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.preprocess import Size
from sightgate.runtime.tiles import is_tiled, stitch


class Backbone:
    """Runs on the calling thread; several threads may call it at once."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.graph = graph
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def __call__(self, prepared: Pixels) -> Floats:
        """(height, width, 3) pixels to (patches, features), row by row."""
        features = stitch(self._run, prepared) if is_tiled(Size.of(prepared)) else self._run(prepared)
        return features.reshape(-1, features.shape[-1])

    def _run(self, pixels: Pixels) -> Floats:
        return np.asarray(self._session.run(None, {"pixels": pixels[None]})[0][0])
