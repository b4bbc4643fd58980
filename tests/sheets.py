"""Large drawn frames: a brushed, punched sheet with dust on it, a printed label that changes, and one small pit."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from sightgate.imaging.overlay import encode_jpeg, encode_png
from sightgate.rules.verdict import GOOD
from sightgate.runtime.preprocess import Size

# Left, top, right and bottom, as shares of the sheet.
LABEL = (0.08, 0.1, 0.3, 0.22)
_PIXELS_A_HOLE, _PIXELS_A_SPECK = 120_000, 40_000
_FINE = 4


@dataclass(frozen=True)
class Drawing:
    pixels: np.ndarray
    mask: np.ndarray


def draw_sheet(
    rng: np.random.Generator, size: Size, pit: float = 0, *, slip: float = 0.004, has_label: bool = False
) -> Drawing:
    """A grey frame. `pit` is that defect's diameter in pixels, and `slip` the share by which the sheet may move."""
    width, height = size
    moved = cv2.getRotationMatrix2D((width / 2, height / 2), 40 * slip * rng.uniform(-1, 1), 1)
    moved[:, 2] += slip * rng.uniform(-1, 1, 2) * size
    brushed = cv2.resize(rng.standard_normal((height // 2, width // 48), np.float32), size)
    clouds = cv2.resize(rng.standard_normal((6, 6), np.float32), size, interpolation=cv2.INTER_CUBIC)
    scene = np.asarray(cv2.convertScaleAbs(5 * brushed + 3 * clouds + 150))

    def disc(canvas: cv2.typing.MatLike, centre: cv2.typing.MatLike, radius: float, level: float) -> None:
        at = np.rint(2**_FINE * (moved @ (*centre, 1))).astype(int).tolist()
        cv2.circle(canvas, at, round(2**_FINE * radius), float(level), -1, cv2.LINE_AA, _FINE)

    tool = np.random.default_rng(0)  # every sheet is punched alike
    holes = tool.uniform(0.05, 0.95, (max(8, width * height // _PIXELS_A_HOLE), 2)) * size
    for centre, radius in zip(holes, tool.choice([16, 24, 32], len(holes)), strict=True):
        disc(scene, centre, radius + 4, 190)
        disc(scene, centre, radius, 35)
    for centre in rng.random((width * height // _PIXELS_A_SPECK, 2)) * size:
        disc(scene, centre, rng.uniform(0.2, 0.8), rng.choice([110, 190]))
    label = np.reshape(LABEL, (2, 2)) * size
    for centre in rng.uniform(*label, (12 * has_label, 2)):
        disc(scene, centre, rng.uniform(2, 7), rng.uniform(0, 255))

    flaw = np.zeros_like(scene)
    while pit and not flaw.any():
        centre = rng.uniform(0.08, 0.92, 2) * size
        is_on_label = has_label and ((centre > label[0] - 40) & (centre < label[1] + 40)).all()
        if np.hypot(*(holes - centre).T).min() > 40 + pit and not is_on_label:
            disc(flaw, centre, pit / 2 - 0.5, 255)
    lit = (scene - flaw * np.float32(150 / 255 * rng.uniform(0.3, 0.55))) * np.float32(rng.uniform(0.95, 1.05))
    return Drawing(np.asarray(cv2.convertScaleAbs(lit + 2 * rng.standard_normal(lit.shape, np.float32))), flaw > 127)


def write_sheets(root: Path, splits: Mapping[str, Mapping[str, int]], size: Size, pit: float, **how: float) -> None:
    """`splits` is like {"train": {"good": 30, "pit": 10}}. Masks are written."""
    rng = np.random.default_rng(0)
    for split, classes in splits.items():
        for label, count in classes.items():
            for folder in (split, *["ground_truth"] * (label != GOOD)):
                (root / folder / label).mkdir(parents=True, exist_ok=True)
            for name in (f"{split}{label}{number}" for number in range(count)):
                drawing = draw_sheet(rng, size, pit * (label != GOOD), **how)
                (root / split / label / f"{name}.jpg").write_bytes(encode_jpeg(drawing.pixels))
                if label != GOOD:
                    mask = encode_png(255 * drawing.mask.astype(np.uint8))
                    (root / "ground_truth" / label / f"{name}_mask.png").write_bytes(mask)


def rectangle(left, top, right, bottom):
    return ((left, top), (right, top), (right, bottom), (left, bottom))
