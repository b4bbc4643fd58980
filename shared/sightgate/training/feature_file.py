"""Features that wait on disk, so that memory does not grow with the set."""

import math
import threading
from collections.abc import Iterable
from typing import IO

import numpy as np

from sightgate.arrays import Floats


class FeatureFile:
    """Rows of (patches, features). Read, not mapped: mapped pages would count as the process's memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._seeking = file, threading.Lock()
        self.shape: tuple[int, ...] = ()

    def append(self, features: Floats) -> None:
        self.shape = features.shape
        self._file.write(features.astype(np.float16, copy=False).tobytes())

    def read(self, rows: Iterable[int]) -> Floats:
        size = 2 * math.prod(self.shape)
        buffer = bytearray()
        with self._seeking:
            for row in rows:
                self._file.seek(int(row) * size)
                buffer += self._file.read(size)
        return np.frombuffer(buffer, np.float16).reshape(-1, *self.shape)

    def __getitem__(self, row: int) -> Floats:
        return np.asarray(self.read([row])[0], np.float32)
