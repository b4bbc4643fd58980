"""The monitors' input, and the arrays in which they remember it."""

import base64
import io
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from sightgate.arrays import Floats

BLOCK = 50


@dataclass(frozen=True)
class Signals:
    """The columns of a block's values, in this order."""

    inputs: tuple[str, ...] = ()
    scores: tuple[str, ...] = ()
    features: int = 0

    @property
    def named(self) -> tuple[str, ...]:
        return self.inputs + self.scores

    def title(self, column: int) -> str:
        named = self.named
        return named[column].replace("_", " ") if column < len(named) else f"feature {column - len(named) + 1}"


@dataclass(frozen=True, kw_only=True)
class Block:
    """Successive frames of one camera under one model."""

    seconds_per_frame: float
    # Frames with an outcome of their own, and two of those outcomes.
    judged: int
    rejected: int
    held: int
    signals: Signals
    values: Floats  # (frames that could be measured, signals), all finite


def _encode(array: Floats) -> str:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return base64.b64encode(file.getvalue()).decode()


def _decode(text: str) -> Floats:
    return np.asarray(np.load(io.BytesIO(base64.b64decode(text)), allow_pickle=False))


# Survives JSON bit for bit.
Rows = Annotated[Floats, PlainValidator(_decode), PlainSerializer(_encode)]


def no_rows() -> Floats:
    return np.empty(0, np.float32)


def extended(rows: Floats, new: Floats, keep: int) -> Floats:
    """The last `keep` of both."""
    return (np.concatenate([rows, new]) if len(rows) else new)[-keep:]
