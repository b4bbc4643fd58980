import functools
import importlib
import itertools
from unittest import mock

import numpy as np

import sightgate
from sightgate.data.dataset import find_dataset
from sightgate.evaluation.metrics import auroc, rate
from sightgate.progress import SILENT
from sightgate.rules.verdict import GOOD
from sightgate.training.presets import DEFAULT_PRESET, Preset
from tests.benchmarks.common import good_images, link, paired_gain, report
from tests.benchmarks.domain import trained

# anomalib's default PatchCore, from 100 good images of each set.
PATCHCORE_AUROC = {"bottle": 1.0, "washers": 0.995, "kolektor": 0.897, "magnetic-tile": 0.846}
HALF_THE_ERROR = {"kolektor": 0.949, "magnetic-tile": 0.923}
# Half of what the default model held when the target was set.
MOST_TILES_HELD = 147


def neu(data, scratch):
    right, held, wrong = [], [], []
    for seed in range(5):
        root, rng = scratch / f"neu-{seed}", np.random.default_rng(seed)
        for label in sorted(path.name for path in (data / "neu/train").iterdir()):
            halves = np.split(rng.permutation(sorted((data / "neu").glob(f"*/{label}/*"))), 2)
            link(halves[0], root / "train" / label)
            link(halves[1], root / "unseen" / label)
        model = sightgate.train(root / "train", root / "model")
        for result in sightgate.inspect(model, root / "unseen"):
            right.append(result.label == result.path.parent.name)
            held.append(result.outcome == "review")
            wrong.append(not right[-1] and not held[-1])
        report(f"half {seed}", f"{sum(right[-900:])} right, {sum(held[-900:])} held, {sum(wrong[-900:])} wrong alone")
    # The halves overlap, so there are only 1,800 independent images.
    accuracy, review, alone = (rate(happened, 1800) for happened in (right, held, wrong))
    report("accuracy", accuracy, "99.7% or more", accuracy.value >= 0.997)
    report("sent to review", review, "3% or less", review.value <= 0.03)
    report("wrong decisions made alone", alone, "0", alone.count == 0)


@functools.cache
def labelled_model(data, scratch, name, preset):
    """With its cross-fitted observations of train/."""
    train = importlib.import_module("sightgate.training.train")
    fit_model, seen = train.fit_model, []

    def fit_and_keep(*arguments):
        package, assessment = fit_model(*arguments)
        seen.extend(assessment.observations)
        return package, assessment

    with mock.patch.object(train, "fit_model", fit_and_keep):
        return trained(data / name, scratch / f"{name}-{preset}", preset=preset), seen


def labelled(data, scratch):
    washers = _evaluate_labelled(data, scratch, "washers", DEFAULT_PRESET)
    escapes, rejects, held = washers.escapes.count, washers.false_rejects.count, washers.review.value
    met = escapes == 0 and rejects <= 2 and held <= 0.03
    report("  passed, rejected, held", f"{escapes}, {rejects}, {held:.1%}", "at most 0, 2, 3%", met)
    kolektor = _evaluate_labelled(data, scratch, "kolektor", DEFAULT_PRESET)
    report("  AUROC", f"{kolektor.auroc.value:.3f}", 0.995, kolektor.auroc.value >= 0.995)
    for preset in Preset:
        found = _evaluate_labelled(data, scratch, "magnetic-tile", preset)
        report("  AUROC", f"{found.auroc.value:.3f}", 0.98, found.auroc.value >= 0.98)
        report("  held", found.review.count, f"{MOST_TILES_HELD} or fewer", found.review.count <= MOST_TILES_HELD)


def _evaluate_labelled(data, scratch, name, preset):
    found = sightgate.evaluate(labelled_model(data, scratch, name, preset)[0], data / name)
    report(f"{name}, {preset}: AUROC", found.auroc)
    _report_outcomes(found)
    report("  escaped parts", f"{found.escaped_parts}; the model's bound: {found.model.card.bound}")
    report("  calibration error", f"{found.calibration_error:.3f}")
    for warning in found.warnings:
        report("  note", warning.replace(str(data), ""))
    return found


def _report_outcomes(found):
    report("  defective passed", found.escapes)
    report("  good rejected", found.false_rejects)
    report("  sent to review", found.review)


def good_only_model(data, scratch, name, preset):
    images = good_images(data, scratch, name)
    return trained(images.parent, images.parent.parent / preset, preset=preset)


def good_only(data, scratch):
    for (name, reference), preset in itertools.product(PATCHCORE_AUROC.items(), Preset):
        found = sightgate.evaluate(good_only_model(data, scratch, name, preset), data / name)
        halved = HALF_THE_ERROR.get(name, reference)
        target = {Preset.BALANCED: reference, Preset.ACCURATE: halved}.get(preset)
        report(f"{name}, {preset}: AUROC", found.auroc, target, target and round(found.auroc.value, 3) >= target)
        _report_outcomes(found)


def rival_good_only(data, scratch):
    """anomalib's fastest set-ups on the same good images, against `fast`, which must be at least as good."""
    from tests.benchmarks import rival

    for name in PATCHCORE_AUROC:
        samples = find_dataset(data / name, None, None, SILENT).split("test")
        defective, parts = np.array([s.label != GOOD for s in samples]), np.array([s.part for s in samples])
        model = good_only_model(data, scratch, name, Preset.FAST)
        ours = [result.defect_score for result in sightgate.inspect(model, [sample.path for sample in samples])]
        for setup in rival.FAST:
            run = rival.on_openvino(rival.fit(setup, good_images(data, scratch, name)), scratch)
            theirs = np.array([run(rival.read(sample.path))[0].item() for sample in samples])
            report(f"{name}, {setup}: AUROC", auroc(theirs, defective, parts))
            gain = paired_gain(ours, theirs, defective, parts)
            report("  fast minus that", gain, "0 or more", round(gain.value, 3) >= 0)
