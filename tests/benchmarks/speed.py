import sys
import time
from functools import partial

import numpy as np

from sightgate.imaging.decode import read_image
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame
from sightgate.runtime.preprocess import Size, prepare
from sightgate.training.presets import Preset
from sightgate.training.sources import split_depth
from tests.benchmarks.accuracy import good_only_model
from tests.benchmarks.common import good_images, measured, report
from tests.helpers import SIGHTGATE

ROUNDS = 7
FRAMES = 8


def per_frame(data, scratch):
    """The good-only bottle models. Every side starts from decoded frames, and gives a score and a heat map."""
    from tests.benchmarks import rival

    images, size = good_images(data, scratch, "bottle"), Size(rival.SIDE, rival.SIDE)
    models = {preset: good_only_model(data, scratch, "bottle", preset) for preset in Preset}
    assert all(min(model.card.views["main"].size) >= rival.SIDE for model in models.values())
    sides = {preset: partial(inspect_pixels, model, view="main") for preset, model in models.items()}
    sides |= {setup: rival.on_openvino(rival.fit(setup, images), scratch) for setup in rival.FAST}
    sides[rival.DEFAULT] = rival.on_openvino(rival.default_for_timing(images), scratch)
    eager = {preset: f"{preset}'s backbones with pytorch-grad-cam" for preset in (Preset.FAST, Preset.BALANCED)}
    for preset, name in eager.items():
        sides[name] = rival.with_grad_cam([split_depth(source)[0] for source in preset.backbones])
    paths = sorted(data.glob("bottle/test/*/*"))
    costs = _in_turns(sides, [prepare(read_image(path), size) for path in paths[:: len(paths) // FRAMES][:FRAMES]])
    for name, rounds in costs.items():
        report(name, f"{_spread(rounds)} CPU ms a frame in {ROUNDS} rounds")
    for preset in Preset:
        against = [("anomalib's fastest", np.min([costs[setup] for setup in rival.FAST], axis=0), 4)]
        against.append(("anomalib's default PatchCore", costs[rival.DEFAULT], 15))
        against += [("pytorch-grad-cam", costs[eager[preset]], 15)] if preset in eager else []
        for name, theirs, target in against:
            ratios = theirs / costs[preset]
            report(f"{preset} against {name}", f"{_spread(ratios)} times", target, np.median(ratios) >= target)


def _in_turns(sides, frames):
    """Each side's CPU milliseconds a frame, by round. A side's first frame of a round warms the caches."""
    costs = {name: [] for name in sides}
    with one_thread_per_frame():
        for _ in range(ROUNDS):
            for name, side in sides.items():
                side(frames[-1])
                started = time.process_time()
                for frame in frames:
                    side(frame)
                costs[name].append(1000 * (time.process_time() - started) / len(frames))
    return {name: np.array(rounds) for name, rounds in costs.items()}


def _spread(values):
    return f"{np.median(values):.1f} ({values.min():.1f} to {values.max():.1f})"


def fit(data, scratch):
    """Whole fresh processes, imports included. Ours also exports, calibrates and self-tests."""
    images = good_images(data, scratch, "bottle")
    ours, _ = measured([*SIGHTGATE, "train", images.parent, "--out", scratch / "timed-fit"])
    theirs, _ = measured([sys.executable, "-m", "tests.benchmarks.rival", images])
    report("CPU seconds", f"Sightgate {ours:.0f}, anomalib's default PatchCore {theirs:.0f}")
    report("share", f"{ours / theirs:.3f}", "0.1 or less", ours / theirs <= 0.1)
