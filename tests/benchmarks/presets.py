"""How the presets were chosen: cross-validation by part inside each set's train/. Nothing here scores test/."""

import numpy as np

import sightgate
from sightgate.data.dataset import find_dataset
from sightgate.evaluation.metrics import auroc
from sightgate.progress import SILENT
from sightgate.rules.verdict import GOOD
from sightgate.training.presets import DEFAULT_PRESET, Preset
from tests.benchmarks.accuracy import labelled_model
from tests.benchmarks.common import GOOD_IMAGES, link, paired_gain, report
from tests.benchmarks.domain import trained


def labelled(data, scratch):
    """Each frame is scored by heads that never saw its part. The seed gives every preset the same folds."""
    seen = {preset: labelled_model(data, scratch, "magnetic-tile", preset)[1] for preset in Preset}
    scores = {preset: [o.evidence.defect_score for o in own] for preset, own in seen.items()}
    _compare("magnetic-tile", scores, seen[DEFAULT_PRESET])


def good_only(data, scratch):
    """From 100 good images, and scored on the frames of every other part."""
    for name in ("kolektor", "magnetic-tile"):
        samples, folder = find_dataset(data / name, None, None, SILENT).split("train"), scratch / f"presets-{name}"
        good = [sample for sample in samples if sample.label == GOOD]
        drawn = [good[number] for number in np.random.default_rng(1).permutation(len(good))[:GOOD_IMAGES]]
        link([sample.path for sample in drawn], folder / "data/good")
        learnt = {sample.part for sample in drawn}
        others, scores = [sample for sample in samples if sample.part not in learnt], {}
        for preset in Preset:
            model = trained(folder / "data", folder / preset, preset=preset)
            scores[preset] = [result.defect_score for result in sightgate.inspect(model, [s.path for s in others])]
        _compare(name, scores, others)


def _compare(name, scores, frames):
    defective, parts = np.array([frame.label != GOOD for frame in frames]), np.array([frame.part for frame in frames])
    for preset, own in scores.items():
        report(f"{name}, {preset}: AUROC", auroc(np.array(own), defective, parts))
        if preset != DEFAULT_PRESET:
            report(f"  minus {DEFAULT_PRESET}", paired_gain(own, scores[DEFAULT_PRESET], defective, parts))


SECTIONS = {"presets-labelled": labelled, "presets-good-only": good_only}
