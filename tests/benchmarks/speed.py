import sys
import time

import numpy as np

import sightgate
from sightgate.imaging.decode import read_image
from sightgate.inspection import inspect_pixels
from sightgate.parallel import one_thread_per_frame
from sightgate.runtime.preprocess import Size, prepare
from tests.benchmarks.common import good_only_model, measured, report

ROUNDS = 7


def per_frame(data, scratch):
    """The bottle model whose AUROC `good-only` reports. Both sides start from decoded frames."""
    from tests.benchmarks import rival

    images, folder, _ = good_only_model(data, scratch, "bottle")
    model, size = sightgate.load(folder), Size(rival.SIDE, rival.SIDE)
    assert model.card.views["main"].size == size
    frames = [prepare(read_image(path), size) for path in sorted(data.glob("bottle/test/*/*"))[::3]]
    setups = ("PatchCore, ResNet-18, 1% coreset", "PaDiM, ResNet-18")
    sides = {f"anomalib {setup}": rival.on_openvino(rival.fit(setup, images), scratch) for setup in setups}
    sides["Sightgate"] = lambda frame: inspect_pixels(model, frame, "main")
    costs = {name: [] for name in sides}
    with one_thread_per_frame():
        for _ in range(ROUNDS + 1):
            for name, side in sides.items():
                started = time.process_time()
                for frame in frames:
                    side(frame)
                costs[name].append(1000 * (time.process_time() - started) / len(frames))
    costs = {name: np.array(rounds[1:]) for name, rounds in costs.items()}
    for name, rounds in costs.items():
        report(
            name,
            f"{np.median(rounds):.1f} CPU ms a frame ({rounds.min():.1f} to {rounds.max():.1f} in {ROUNDS} rounds)",
        )
    shares = costs.pop("Sightgate") / np.min(list(costs.values()), axis=0)
    share = np.median(shares)
    report(
        "share of the fastest", f"{share:.2f} ({shares.min():.2f} to {shares.max():.2f})", "0.5 or less", share <= 0.5
    )


def fit(data, scratch):
    """Whole fresh processes, imports included. Ours also exports, calibrates and self-tests."""
    images, _, ours = good_only_model(data, scratch, "bottle")
    theirs, _ = measured([sys.executable, "-m", "tests.benchmarks.rival", images])
    report("CPU seconds", f"Sightgate {ours:.0f}, anomalib's default PatchCore {theirs:.0f}")
    report("share", f"{ours / theirs:.3f}", "0.1 or less", ours / theirs <= 0.1)
