"""Drawn parts: a turned steel flange on a conveyor, its defects, and faults of the camera and the light."""

from dataclasses import dataclass
from enum import StrEnum

import cv2
import numpy as np

from sightgate.arrays import Flags, Floats, Pixels

# Lengths are in flange radii.
_BORE, _BOLT_CIRCLE, _BOLT_HOLE, _BOLTS = 0.28, 0.72, 0.085, 6
_STEEL = np.array([168, 172, 180], np.float32)
_BELT = np.array([38, 52, 48], np.float32)
_RUST = np.array([140, 82, 45], np.float32)


class Defect(StrEnum):
    SCRATCH = "scratch"
    PIT = "pit"
    RUST = "rust"
    CHIP = "chip"
    MISSING_HOLE = "missing_hole"


class Fault(StrEnum):
    DIM = "dim"
    GLARE = "glare"
    SHADOW = "shadow"
    DEFOCUS = "defocus"


@dataclass(frozen=True)
class Drawing:
    pixels: Pixels
    mask: Flags
    # The share of each pixel that the part covers.
    metal: Floats


def draw_part(
    rng: np.random.Generator,
    defect: Defect | None = None,
    fault: Fault | None = None,
    *,
    severity: float = 1.0,
    side: int = 256,
) -> Drawing:
    """`severity` scales the fault: 0 is none, and 1 is plainly out of order."""
    radius = side * rng.uniform(0.41, 0.43)
    axis = (np.arange(side, dtype=np.float32) - side / 2) / radius
    shift = rng.uniform(-0.06, 0.06, 2)
    # Each pixel as a complex number, in the part's own turned frame.
    at = ((axis[None] - shift[0] + 1j * (axis[:, None] - shift[1])) * _direction(rng)).astype(np.complex64)
    distance = np.abs(at)

    def within(length: Floats, limit: float) -> Floats:
        """1 inside and 0 outside, with an edge one pixel wide."""
        return np.clip((limit - length) * radius + 0.5, 0, 1).astype(np.float32)

    holes = [within(np.abs(at - _BOLT_CIRCLE * np.exp(2j * np.pi * n / _BOLTS)), _BOLT_HOLE) for n in range(_BOLTS)]
    flaw = holes.pop() if defect is Defect.MISSING_HOLE else np.zeros((side, side), np.float32)
    metal = within(distance, 1) * (1 - within(distance, _BORE)) * (1 - sum(holes))
    tool_marks = np.interp(distance, np.linspace(0, 1, 140), rng.normal(0, 0.018, 140))
    sheen = 0.06 * np.cos(2 * np.angle(at)) - 0.12 * (1 - within(distance, 0.96))
    surface = _STEEL * (1 + tool_marks + sheen).astype(np.float32)[..., None]

    # Between the bore and the bolt holes, where a mark always lies on metal.
    spot = rng.uniform(0.4, 0.56) * _direction(rng)
    match defect:
        case Defect.SCRATCH:
            along = (at - spot) * _direction(rng)
            bowed = np.abs(along.imag + rng.uniform(-0.6, 0.6) * along.real**2)
            flaw = within(bowed, 0.008) * within(np.abs(along.real), rng.uniform(0.1, 0.25)) * metal
            surface *= 1 + rng.choice([-1, 1]) * rng.uniform(0.2, 0.4) * flaw[..., None]
        case Defect.PIT:
            flaw = within(np.abs(at - spot), rng.uniform(0.02, 0.04))
            surface *= 1 - rng.uniform(0.35, 0.6) * flaw[..., None]
        case Defect.RUST:
            ragged = np.abs(at - spot) * (1 + 0.25 * np.sin(rng.integers(2, 5) * np.angle(at - spot)))
            flaw = within(ragged, rng.uniform(0.05, 0.1)) * metal
            surface += (_RUST - surface) * rng.uniform(0.4, 0.8) * flaw[..., None]
        case Defect.CHIP:
            flaw = within(np.abs(at - _direction(rng)), rng.uniform(0.06, 0.12)) * metal
            metal = metal - flaw

    scene = (_BELT + (surface - _BELT) * metal[..., None]) * rng.uniform(0.93, 1.07)
    scene = _with_fault(scene.astype(np.float32), fault, severity) + 2 * rng.standard_normal(scene.shape, np.float32)
    return Drawing(scene.clip(0, 255).round().astype(np.uint8), flaw > 0.5, metal)


def _direction(rng: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * rng.random()))


def _with_fault(scene: Floats, fault: Fault | None, severity: float) -> Floats:
    across = np.linspace(0, 1, scene.shape[1], dtype=np.float32)[None, :, None]
    match fault:
        case Fault.DIM:
            return scene * (1 - 0.55 * severity)
        case Fault.GLARE:
            return np.asarray(scene + 130 * severity * np.exp(-8 * (across - 0.4) ** 2))
        case Fault.SHADOW:
            return scene * (1 - 0.9 * severity * across)
        case Fault.DEFOCUS if severity > 0:
            return np.asarray(cv2.GaussianBlur(scene, (0, 0), severity * len(scene) / 90), np.float32)
    return scene
