"""Extra training frames: mirrored and degraded copies, and drawn defects that teach what a flaw looks like."""

from collections.abc import Sequence

import cv2
import numpy as np

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.training.degrade import Sweep

_SUBPIXEL_BITS = 3
_TURN = 2 * np.pi


def mirror(frame: Pixels, marks: Floats, rng: np.random.Generator) -> tuple[Pixels, Floats]:
    """A flipped copy under slightly different light, with its (rows, columns) marks."""
    axes = ((0,), (1,), (0, 1))[rng.integers(3)]
    relit = cv2.convertScaleAbs(np.ascontiguousarray(np.flip(frame, axes)), alpha=rng.uniform(0.8, 1.25))
    return np.asarray(relit, np.uint8), np.flip(marks, axes)


def degrade(frame: Pixels, marked: Flags, sweeps: Sequence[Sweep], rng: np.random.Generator) -> tuple[Pixels, Flags]:
    """A copy with one of the faults, and its marked pixels. The strongest levels would erase faint defects."""
    sweep, seed = sweeps[int(rng.integers(len(sweeps)))], int(rng.integers(2**31))
    level = rng.uniform(sweep.levels[0], sweep.levels[-2])
    if sweep.moves_the_part:
        marked = sweep.apply(255 * marked.astype(np.uint8), level, seed) > 127
    return sweep.apply(frame, level, seed), marked


def draw_defect(frame: Pixels, rng: np.random.Generator) -> tuple[Pixels, Flags]:
    """A line, spot or patch that is darker, lighter or of foreign texture, and the pixels that it changed."""
    clean = frame.astype(np.float32)
    while True:
        kind = ("line", "spot", "patch")[rng.integers(3)]
        opacity = _shape(kind, frame.shape[0], frame.shape[1], rng)
        strength = rng.uniform(0.25, 0.6) if kind == "patch" else rng.uniform(0.4, 0.9)
        look = rng.random()
        if look < 0.55:
            flawed = clean * (1 - strength)
        elif look < 0.8 or kind == "line":
            flawed = clean + strength * np.maximum(clean, 60)
        else:
            flawed = np.roll(clean[::-1, ::-1], rng.integers(len(clean)), axis=0) * rng.uniform(0.7, 1.2)
        drawn = cv2.convertScaleAbs(cv2.blendLinear(flawed, clean, opacity, 1 - opacity))
        changed = (opacity > 0.4) & (cv2.cvtColor(cv2.absdiff(drawn, frame), cv2.COLOR_RGB2GRAY) > 6)
        if changed.sum() >= 8:
            return np.asarray(drawn, np.uint8), changed


def _shape(kind: str, height: int, width: int, rng: np.random.Generator) -> Floats:
    def share_of_frame(low: float, high: float) -> float:
        return float(np.sqrt(height * width) * np.exp(rng.uniform(np.log(low), np.log(high))))

    def placed(points: Floats) -> list[cv2.typing.MatLike]:
        centred = points - points.mean(axis=0) + rng.uniform(0, (width, height))
        return [(centred * 2**_SUBPIXEL_BITS).astype(np.int32)]

    canvas = np.zeros((height, width), np.uint8)
    softness = rng.uniform(0.4, 1.0)
    if kind == "line":
        heading = rng.uniform(0, _TURN) + np.cumsum(rng.normal(0, rng.uniform(0, 0.35), 12))
        path = np.cumsum(np.c_[np.cos(heading), np.sin(heading)], axis=0) * share_of_frame(0.06, 0.6) / 12
        cv2.polylines(canvas, placed(path), False, 255, int(rng.choice([1, 1, 2, 3])), cv2.LINE_AA, _SUBPIXEL_BITS)
    else:
        radius = share_of_frame(0.008, 0.05) if kind == "spot" else share_of_frame(0.05, 0.25)
        rim = radius * np.exp(rng.normal(0, 0.2, 14) + 1j * np.linspace(0, _TURN, 14, endpoint=False))
        stretch = np.exp(rng.normal(0, 0.35))
        rim = (rim.real * stretch + 1j * rim.imag / stretch) * np.exp(1j * rng.uniform(0, _TURN))
        cv2.fillPoly(canvas, placed(np.c_[rim.real, rim.imag]), 255, cv2.LINE_AA, _SUBPIXEL_BITS)
        softness = max(softness, radius * rng.uniform(0, 0.15))
    opacity = np.asarray(cv2.GaussianBlur(canvas.astype(np.float32), (0, 0), softness), np.float32)
    return np.asarray(opacity / max(float(opacity.max()), 1.0))
