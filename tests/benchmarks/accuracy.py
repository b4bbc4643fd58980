import numpy as np

import sightgate
from sightgate.evaluation.metrics import rate
from sightgate.training.presets import DEFAULT_PRESET
from tests.benchmarks.common import good_images, link, report
from tests.benchmarks.domain import trained

# anomalib's default PatchCore, from 100 good images of each set.
PATCHCORE_AUROC = {"bottle": 1.0, "washers": 0.995, "kolektor": 0.897, "magnetic-tile": 0.846}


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


def labelled(data, scratch):
    for name, least_auroc in {"washers": None, "kolektor": 0.995, "magnetic-tile": 0.95}.items():
        found = sightgate.evaluate(trained(data / name, scratch / name), data / name)
        if least_auroc:
            report(f"{name} AUROC", found.auroc, least_auroc, found.auroc.value >= least_auroc)
            targets = [()] * 3
        else:
            report(f"{name} AUROC", found.auroc)
            targets = [("0", found.escapes.count == 0), ("2 or fewer", found.false_rejects.count <= 2)]
            targets.append(("3% or less", found.review.value <= 0.03))
        report("  defective passed", found.escapes, *targets[0])
        report("  good rejected", found.false_rejects, *targets[1])
        report("  sent to review", found.review, *targets[2])
        report("  escaped parts", f"{found.escaped_parts}; the model's bound: {found.model.card.bound}")
        report("  calibration error", f"{found.calibration_error:.3f}")
        for warning in found.warnings:
            report("  note", warning.replace(str(data), ""))


def good_only_model(data, scratch, name, preset):
    images = good_images(data, scratch, name)
    return trained(images.parent, images.parent.parent / preset, preset=preset)


def good_only(data, scratch):
    for name, reference in PATCHCORE_AUROC.items():
        found = sightgate.evaluate(good_only_model(data, scratch, name, DEFAULT_PRESET), data / name)
        report(f"{name} AUROC", found.auroc, reference, round(found.auroc.value, 3) >= reference)
        report("  defective passed", found.escapes)
        report("  good rejected", found.false_rejects)
        report("  sent to review", found.review)
