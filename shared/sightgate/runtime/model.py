"""A loaded model: prepared frames in, evidence and heat maps out."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sightgate.arrays import Floats, Pixels
from sightgate.errors import ModelError
from sightgate.rules.judge import Evidence
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.card import ModelCard
from sightgate.runtime.fusion import Fusion
from sightgate.runtime.heads import Heads, LayoutHead, Maps, NoveltyHead, PatchHead, Reading, TextureHead
from sightgate.runtime.package import CARD, Package, pack_arrays
from sightgate.runtime.preprocess import Size

# In the heads' logits and log distances. Processors differ by far less; a broken kernel by far more.
SELF_TEST_TOLERANCE = 0.002

# A prepared frame to each member's output.
Reader = Callable[[Pixels], list[tuple[Reading, Maps]]]


@dataclass(frozen=True)
class Scored:
    evidence: Evidence
    heat: Floats  # (rows, columns), 0 to 1
    # (2, dimensions): features of the whole frame, and of its most suspect patches. Comparable within one model.
    signature: Floats


class Model:
    """Safe to share between threads. Loading one runs its self-test."""

    # What runs it, in words, where that is not ONNX Runtime on the CPU.
    engine: str | None = None

    def __init__(self, package: Package, backbone: Callable[[bytes], Backbone] = Backbone) -> None:
        self.package = package
        self.id = package.id
        self.card = package.card
        members = range(len(self.card.members))
        self._backbones = [backbone(package.files[f"member-{member}.onnx"]) for member in members]
        self._readers: dict[str, Reader] = {}
        for number, view in enumerate(self.card.views):
            arrays = package.arrays(f"view-{number}.npz")
            heads = [unpack_heads(arrays, member, self.card.knows_good) for member in members]
            self._readers[view] = self._reader(heads)
            self._test(view, arrays["test_frames"], arrays["test_readings"])

    def score(self, prepared: Pixels, view: str) -> Scored:
        return fuse(self.card.views[view].fusion, self._readers[view](prepared), Size.of(prepared))

    def _reader(self, heads: Sequence[Heads]) -> Reader:
        return partial(_read, self._backbones, heads)

    def _test(self, view: str, frames: Pixels, expected: Floats) -> None:
        found = _raw_readings(self._readers[view], frames)
        if not np.allclose(found, expected, rtol=SELF_TEST_TOLERANCE / 2, atol=SELF_TEST_TOLERANCE):
            raise ModelError(self._failure(float(np.abs(found - expected).max())))
        if not (np.ptp(found[..., :-2], axis=2).max(axis=(0, 2)) > 0).all():
            raise ModelError(f"Model {self.id} fails its self-test: its dropout samples are all the same. Retrain it.")

    def _failure(self, error: float) -> str:
        return (
            f"Model {self.id} fails its self-test on this machine: its stored frames score up to "
            f"{error:.3f} away from where they were calibrated. "
            "Retrain with --precision fp32, or use the ONNX Runtime release that it was trained with."
        )


def fuse(fusion: Fusion, outputs: Sequence[tuple[Reading, Maps]], size: Size) -> Scored:
    evidence = fusion.evidence([reading for reading, _ in outputs])
    maps = [own for _, own in outputs]
    heat = fusion.heat(maps, evidence, size.grid)
    return Scored(evidence, heat, np.hstack([own.signature for own in maps]))


def load(folder: str | os.PathLike[str]) -> Model:
    """On the CPU. `sightgate.load` uses a GPU where there is one."""
    return Model(Package.read_folder(Path(folder)))


def pack_model(
    card: ModelCard, backbones: Sequence[Backbone], heads: dict[str, list[Heads]], test_frames: dict[str, Pixels]
) -> dict[str, bytes]:
    """The files that `Model` loads."""
    files = {CARD: card.to_json()} | {f"member-{number}.onnx": run.graph for number, run in enumerate(backbones)}
    for number, view in enumerate(card.views):
        arrays: dict[str, NDArray[Any]] = {
            f"{member}.{role}.{name}": array
            for member, member_heads in enumerate(heads[view])
            for role, head in vars(member_heads).items()
            if head
            for name, array in vars(head).items()
        }
        arrays["test_frames"] = test_frames[view]
        arrays["test_readings"] = _raw_readings(partial(_read, backbones, heads[view]), test_frames[view])
        files[f"view-{number}.npz"] = pack_arrays(arrays)
    return files


def unpack_heads(arrays: dict[str, NDArray[Any]], member: int, knows_good: bool) -> Heads:
    def build[Head: (PatchHead, TextureHead, NoveltyHead, LayoutHead)](kind: type[Head], role: str) -> Head:
        return kind(**{field.name: arrays[f"{member}.{role}.{field.name}"] for field in fields(kind)})

    classes = build(PatchHead, "classes") if knows_good else build(TextureHead, "classes")
    return Heads(classes, build(NoveltyHead, "novelty"), build(LayoutHead, "layout") if knows_good else None)


def _read(backbones: Sequence[Backbone], heads: Sequence[Heads], prepared: Pixels) -> list[tuple[Reading, Maps]]:
    return [member(run(prepared)) for run, member in zip(backbones, heads, strict=True)]


def _raw_readings(read: Reader, frames: Pixels) -> Floats:
    """(frames, members, samples, logits and then novelty and layout)."""
    return np.array([[reading.as_rows() for reading, _ in read(frame)] for frame in frames])
