"""Streams and folders of simulated parts."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightgate.imaging.overlay import encode_png
from sightgate.rules.verdict import GOOD
from sightgate.simulator.parts import Defect, Drawing, Fault, draw_part
from sightgate.simulator.xray import draw_modalities


@dataclass(frozen=True, kw_only=True)
class SimulatedPart:
    name: str
    defect: Defect | None
    fault: Fault | None
    png: bytes


def run_line(
    seed: int, *, defect_rate: float = 0.15, fault_rate: float = 0.05, side: int = 256
) -> Iterator[SimulatedPart]:
    """An endless line. The same seed gives the same parts."""
    rng = np.random.default_rng(seed)
    for number in itertools.count(1):
        defect = list(Defect)[rng.integers(len(Defect))] if rng.random() < defect_rate else None
        fault = list(Fault)[rng.integers(len(Fault))] if rng.random() < fault_rate else None
        png = encode_png(draw_part(rng, defect, fault, side=side).pixels)
        yield SimulatedPart(name=f"flange{number:06}", defect=defect, fault=fault, png=png)


def write_dataset(root: Path, splits: Mapping[str, Mapping[str, int]], *, seed: int = 0, side: int = 256) -> None:
    """`splits` gives the parts by split and class, such as {"train": {"good": 50, "pit": 10}}. Masks are written."""
    rng = np.random.default_rng(seed)
    for split, label, part in _parts(splits):
        _write(root, split, label, part, draw_part(rng, None if label == GOOD else Defect(label), side=side))


def write_modalities(root: Path, splits: Mapping[str, Mapping[str, int]], *, seed: int = 0, side: int = 256) -> None:
    """The same with a photo and an X-ray of each part, named {part}_{view}. A class may be `void`."""
    rng = np.random.default_rng(seed)
    for split, label, part in _parts(splits):
        for view, drawing in draw_modalities(rng, label, side=side).items():
            _write(root, split, label, f"{part}_{view}", drawing, has_mask=bool(drawing.mask.any()))


def _parts(splits: Mapping[str, Mapping[str, int]]) -> Iterator[tuple[str, str, str]]:
    numbers = itertools.count(1)
    for split, classes in splits.items():
        for label, count in classes.items():
            yield from ((split, label, f"flange{number:06}") for number in itertools.islice(numbers, count))


def _write(root: Path, split: str, label: str, name: str, drawing: Drawing, *, has_mask: bool = True) -> None:
    files = {root / split / label / f"{name}.png": drawing.pixels}
    if has_mask and label != GOOD:
        files[root / "ground_truth" / label / f"{name}_mask.png"] = drawing.mask.astype(np.uint8) * 255
    for path, pixels in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_png(pixels))
