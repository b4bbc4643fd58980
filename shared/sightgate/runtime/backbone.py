"""An exported backbone on ONNX Runtime."""

from collections.abc import Iterator, Sequence

import numpy as np
import onnxruntime

from sightgate.arrays import Floats, Pixels
from sightgate.runtime.preprocess import Size
from sightgate.runtime.tiles import cut, stitch


class Backbone:
    """Runs on the calling thread; several threads may call it at once."""

    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        self.graph = graph
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        # Once it has freed a block this large, glibc keeps a frame's working memory instead of mapping it anew.
        np.empty(2**24, np.uint8)

    def __call__(self, prepared: Pixels) -> Floats:
        """(height, width, 3) pixels to (patches, features), row by row."""
        return stitch(self._run(cut(prepared)), Size.of(prepared))

    def _run(self, tiles: Sequence[Pixels]) -> Iterator[Floats]:
        return (np.asarray(self._session.run(None, {"pixels": tile[None]})[0][0]) for tile in tiles)
