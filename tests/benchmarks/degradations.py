"""Equipment faults that share no code with the campaign's: other physics, any direction, at the camera's resolution.

Each has a slight, a medium and a strong level. Lengths are in 256ths of the frame's side.
"""

import numpy as np
from PIL import Image, ImageEnhance
from scipy import signal

LEVELS = ("slight", "medium", "strong")


def exposure(pixels, factor, rng):
    return np.asarray(ImageEnhance.Brightness(Image.fromarray(pixels)).enhance(factor))


def side_lamp(pixels, darkest, rng):
    """Inverse-square light from one side, with the nearest corner as bright as before."""
    down, across = np.ogrid[-1 : 1 : pixels.shape[0] * 1j, -1 : 1 : pixels.shape[1] * 1j]
    away = (across + 1j * down) * np.exp(2j * np.pi * rng.random())
    distance = 1 + (away.real - away.real.min()) / np.ptp(away.real) * (darkest**-0.5 - 1)
    return (pixels.T / distance.T**2).T


def haze(pixels, opacity, rng):
    return (1 - opacity) * pixels + opacity * np.quantile(pixels[::4, ::4], 0.75)


def _unit(pixels):
    return np.sqrt(pixels.shape[0] * pixels.shape[1]) / 256


def _spread(pixels, points):
    """Each pixel's light falls on these complex offsets."""
    reach = int(np.abs(points).max()) + 1
    kernel = np.histogram2d(points.imag, points.real, [np.arange(-reach - 0.5, reach + 1)] * 2)[0] / len(points)
    deep = np.atleast_3d(pixels).astype(np.float32)
    padded = np.pad(deep, ((reach, reach), (reach, reach), (0, 0)), "edge")
    return signal.fftconvolve(padded, kernel[..., None].astype(np.float32), "valid", (0, 1)).reshape(pixels.shape)


def out_of_focus(pixels, radius, rng):
    turns = np.arange(4000)
    return _spread(pixels, radius * _unit(pixels) * np.sqrt(turns / len(turns)) * np.exp(2.39996j * turns))


def moving(pixels, length, rng):
    return _spread(pixels, length * _unit(pixels) * np.linspace(-0.5, 0.5, 400) * np.exp(2j * np.pi * rng.random()))


def shot_noise(pixels, at_mid_grey, rng):
    photons = 128 / at_mid_grey**2
    return rng.poisson(pixels * photons) / photons


def hot_pixels(pixels, share, rng):
    return np.where((rng.random(pixels.shape[:2]) < share).T, 255, pixels.T).T


def lamp_colour(pixels, warmth, rng):
    return pixels * (1 + warmth) ** (rng.choice([-1, 1]) * np.array([1, 0.2, -1]))


def _moved(pixels, **how):
    """The scene goes on past the frame's edge as it is at the edge."""
    margin = max(pixels.shape[:2]) // 4
    wide = np.pad(pixels, [(margin, margin)] * 2 + [(0, 0)] * (pixels.ndim - 2), "edge")
    return np.asarray(Image.fromarray(wide).rotate(**how))[margin:-margin, margin:-margin]


def misplaced(pixels, share, rng):
    way = share * np.exp(2j * np.pi * rng.random())
    return _moved(pixels, angle=0, translate=(round(way.real * pixels.shape[1]), round(way.imag * pixels.shape[0])))


def turned(pixels, degrees, rng):
    return _moved(pixels, angle=degrees * rng.choice([-1, 1]), resample=Image.Resampling.BICUBIC)


# By name: the reason code that names its cause, the fault, and its three levels.
FAULTS = {
    "underexposed": ("brightness", exposure, (0.9, 0.6, 0.35)),
    "overexposed": ("brightness", exposure, (1.1, 1.5, 2.2)),
    "side lamp": ("uneven_light", side_lamp, (0.9, 0.55, 0.25)),
    "haze": ("contrast", haze, (0.08, 0.3, 0.6)),
    "out of focus": ("blur", out_of_focus, (0.7, 2, 5)),
    "moving": ("motion", moving, (1.5, 5, 12)),
    "shot noise": ("noise", shot_noise, (2, 8, 20)),
    "hot pixels": ("dead_pixels", hot_pixels, (0.00005, 0.001, 0.01)),
    "lamp colour": ("colour_cast", lamp_colour, (0.02, 0.1, 0.25)),
    "misplaced": ("position", misplaced, (0.005, 0.04, 0.15)),
    "turned": ("rotation", turned, (1, 8, 30)),
}


def degrade(pixels, fault, level, rng):
    _, apply, levels = FAULTS[fault]
    return np.ascontiguousarray(np.clip(np.rint(apply(pixels, levels[LEVELS.index(level)], rng)), 0, 255), np.uint8)
