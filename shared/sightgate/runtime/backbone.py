"""An exported backbone on ONNX Runtime."""

import numpy as np
import onnxruntime

from sightgate.arrays import Floats, Pixels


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
        (features,) = self._session.run(None, {"pixels": prepared[None]})
        return np.asarray(features).reshape(-1, features.shape[-1])
