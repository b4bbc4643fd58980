"""Streams and folders of simulated parts."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sightgate.imaging.overlay import encode_png
from sightgate.rules.verdict import GOOD
from sightgate.simulator.parts import Defect, Fault, draw_part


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
    rng, numbers = np.random.default_rng(seed), itertools.count(1)
    for split, classes in splits.items():
        for label, count in classes.items():
            (root / split / label).mkdir(parents=True, exist_ok=True)
            for number in itertools.islice(numbers, count):
                drawing = draw_part(rng, None if label == GOOD else Defect(label), side=side)
                (root / split / label / f"flange{number:06}.png").write_bytes(encode_png(drawing.pixels))
                if label != GOOD:
                    mask = root / "ground_truth" / label / f"flange{number:06}_mask.png"
                    mask.parent.mkdir(parents=True, exist_ok=True)
                    mask.write_bytes(encode_png(drawing.mask.astype(np.uint8) * 255))
