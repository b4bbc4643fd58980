"""Faults of the light, the lens, the sensor and the fixture, in growing steps: for the campaign and to augment with."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from sightgate.arrays import Floats, Pixels
from sightgate.errors import SightgateError
from sightgate.rules.domain import CHECKS

# A frame, a level, and a seed that also picks the direction.
_Fault = Callable[[Floats, float, int], cv2.typing.MatLike]
_WAYS = ((1, 0), (0, -1), (-1, 0), (0, 1))


@dataclass(frozen=True)
class Sweep:
    name: str
    unit: str
    levels: tuple[float, ...]
    fault: _Fault
    # The statistics by which the domain checks see it.
    lowers: tuple[str, ...] = ()
    raises: tuple[str, ...] = ()

    @property
    def stats(self) -> tuple[str, ...]:
        return self.lowers or self.raises

    @property
    def code(self) -> str:
        return CHECKS[self.stats[0]].code

    @property
    def moves_the_part(self) -> bool:
        return self.code in ("position", "rotation")

    def apply(self, frame: Pixels, level: float, seed: int) -> Pixels:
        return np.asarray(cv2.convertScaleAbs(np.maximum(self.fault(frame.astype(np.float32), level, seed), 0)))


def _gain(frame: Floats, percent: float, _: int, sign: int) -> Floats:
    return frame * (1 + sign * percent / 100)


def _contrast(frame: Floats, percent: float, _: int, sign: int) -> Floats:
    return frame + (frame - float(frame.mean())) * (sign * percent / 100)


def _gradient(frame: Floats, percent: float, seed: int) -> Floats:
    across, down = _WAYS[seed % 4]
    rows, columns = (np.linspace(-0.5, 0.5, length, dtype=np.float32) for length in frame.shape[:2])
    return np.asarray(frame * (1 + percent / 100 * (down * rows[:, None] + across * columns))[..., None])


def _defocus(frame: Floats, sigma: float, _: int) -> cv2.typing.MatLike:
    return cv2.GaussianBlur(frame, (0, 0), sigma)


def _motion(frame: Floats, length: float, _: int, degrees: float) -> cv2.typing.MatLike:
    offsets = np.arange(-math.ceil(length / 2), math.ceil(length / 2) + 1)
    along = (offsets + 1j * offsets[:, None]) * np.exp(-1j * math.radians(degrees))
    kernel = np.clip(length / 2 + 0.5 - abs(along.real), 0, 1) * (abs(along.imag) < 0.1)
    return cv2.filter2D(frame, -1, kernel / kernel.sum())


def _noise(frame: Floats, sigma: float, seed: int) -> Floats:
    channels = 1 if np.array_equal(frame[..., 0], frame[..., 2]) else 3
    return frame + sigma * np.random.default_rng(seed).standard_normal((*frame.shape[:2], channels), np.float32)


def _dead_pixels(frame: Floats, per_thousand: float, seed: int) -> Floats:
    rng, (height, width) = np.random.default_rng(seed), frame.shape[:2]
    count = math.ceil(per_thousand * height * width / 1000)
    frame[rng.integers(height, size=count), rng.integers(width, size=count)] = rng.choice([0, 255], (count, 1))
    return frame


def _cast(frame: Floats, percent: float, seed: int) -> Floats:
    red, blue = _WAYS[seed % 4]
    return frame * (1 + percent / 100 * np.array([red, 0, blue], np.float32))


def _shift(frame: Floats, percent: float, seed: int) -> cv2.typing.MatLike:
    across, down = np.rint(percent / 100 * np.multiply(_WAYS[seed % 4], frame.shape[1::-1]))
    return _warp(frame, np.array([[1, 0, across], [0, 1, down]]))


def _rotate(frame: Floats, degrees: float, seed: int) -> cv2.typing.MatLike:
    middle = (frame.shape[1] - 1) / 2, (frame.shape[0] - 1) / 2
    return _warp(frame, cv2.getRotationMatrix2D(middle, degrees * (-1) ** seed, 1))


def _warp(frame: Floats, matrix: cv2.typing.MatLike) -> cv2.typing.MatLike:
    return cv2.warpAffine(frame, matrix, frame.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


_LESS, _MORE, _PATHS = (15, 30, 45, 60, 75), (15, 35, 60, 100, 150), (2, 3, 5, 8, 13)
_LIGHT, _TINT, _CENTRE = ("light_across", "light_down"), ("red", "blue"), ("centre_across", "centre_down")

SWEEPS = (
    Sweep("darker", "% less light", _LESS, partial(_gain, sign=-1), lowers=("brightness",)),
    Sweep("brighter", "% more light", _MORE, partial(_gain, sign=1), raises=("brightness",)),
    Sweep("lighting gradient", "% from edge to edge", (15, 30, 50, 80, 120), _gradient, _LIGHT, _LIGHT),
    Sweep("less contrast", "% less", _LESS, partial(_contrast, sign=-1), lowers=("contrast",)),
    Sweep("more contrast", "% more", _MORE, partial(_contrast, sign=1), raises=("contrast",)),
    Sweep("defocus", "sigma, in pixels", (0.6, 0.9, 1.3, 2, 3), _defocus, lowers=("sharpness",)),
    Sweep("motion, sideways", "pixels", _PATHS, partial(_motion, degrees=0), lowers=("smear_straight",)),
    Sweep("motion, up and down", "pixels", _PATHS, partial(_motion, degrees=90), raises=("smear_straight",)),
    Sweep("motion, falling diagonal", "pixels", _PATHS, partial(_motion, degrees=45), lowers=("smear_diagonal",)),
    Sweep("motion, rising diagonal", "pixels", _PATHS, partial(_motion, degrees=135), raises=("smear_diagonal",)),
    Sweep("noise", "sigma, in grey levels", (2, 4, 8, 14, 24), _noise, raises=("noise", "colour_noise")),
    Sweep("dead pixels", "in a thousand", (0.1, 0.3, 1, 3, 10), _dead_pixels, raises=("specks",)),
    Sweep("colour cast", "% of red or blue", (4, 8, 15, 25, 40), _cast, _TINT, _TINT),
    Sweep("shift", "% of the frame", (1, 2.5, 5, 10, 20), _shift, _CENTRE, _CENTRE),
    Sweep("rotation", "degrees", (2, 5, 10, 20, 45), _rotate, ("slant",), ("slant",)),
)


def sweeps_of(codes: Collection[str]) -> list[Sweep]:
    """The sweeps behind the reason codes that `--augment` names."""
    known = dict.fromkeys(sweep.code for sweep in SWEEPS)
    if unknown := [code for code in codes if code not in known]:
        raise SightgateError(f"There is no augmentation named {unknown[0]!r}. They are: {', '.join(known)}.")
    return [sweep for sweep in SWEEPS if sweep.code in codes]
