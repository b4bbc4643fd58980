"""What a full fine-tune does to a model, by a split inside train/."""

import time
from dataclasses import replace
from unittest.mock import patch

import numpy as np

import sightgate
from sightgate.evaluation.metrics import auroc
from sightgate.imaging.decode import read_image
from sightgate.progress import SILENT
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import prepare
from sightgate.training import fit
from sightgate.training.finetune import fine_tune
from sightgate.training.shown import Sight
from tests.benchmarks.common import link, report
from tests.frames import training_frames

NAME, UNSEEN = "magnetic-tile", "crack"


def split(data, root):
    """Writes two parts in three to `root`, and returns the others, with all of a class that is never learnt."""
    samples = [frame.sample for frame in training_frames(data / NAME)]
    held = {part for _, part in sorted({(sample.label, sample.part) for sample in samples})[::3]}
    held |= {sample.part for sample in samples if sample.label == UNSEEN}
    for sample in (sample for sample in samples if sample.part not in held):
        link([sample.path], root / "train" / sample.folder)
    (root / "ground_truth").symlink_to(data / NAME / "ground_truth")
    return [sample for sample in samples if sample.part in held]


def judge(name, model, held):
    found = {result.path: result.evidence for result in sightgate.inspect(model, [sample.path for sample in held])}
    for classes, chosen in [
        ("known classes", [sample for sample in held if sample.label != UNSEEN]),
        (f"unseen {UNSEEN}", [sample for sample in held if sample.label == UNSEEN or not sample.defective]),
    ]:
        defective, parts = np.array([sample.defective for sample in chosen]), [sample.part for sample in chosen]
        for score in ("defect_score", "novelty"):
            scores = np.array([getattr(found[sample.path], score) for sample in chosen])
            what = f"{name}, {classes} ({defective.sum()} of {len(chosen)} images), AUROC of {score}"
            report(what, auroc(scores, defective, parts))


def full(data, scratch):
    root = scratch / "fine-tune"
    held = split(data, root / "data")
    frozen = sightgate.train(root / "data", root / "frozen", precision="fp32")
    judge("frozen", frozen, held)
    frames, rng, export = training_frames(root / "data"), np.random.default_rng(0), fit.export_backbone
    sights = {
        name: Sight(framing=view.framing, size=view.size, bit_depth=frozen.card.bit_depth)
        for name, view in frozen.card.views.items()
    }

    def export_tuned(source):
        member, start = export(source), time.process_time()
        graph = fine_tune(member.graph, frames, sights, rng, SILENT)
        seconds, pixels = time.process_time() - start, prepare(read_image(held[0].path, 8), sights[held[0].view].size)
        before, after = (Backbone(each)(pixels) for each in (member.graph, graph))
        moved = np.linalg.norm(after - before) / np.linalg.norm(before)
        report(f"{member.name} on {len(frames)} images", f"{seconds:.0f} CPU s, a frame's features moved {moved:.0%}")
        return replace(member, graph=graph)

    with patch.object(fit, "export_backbone", export_tuned):
        judge("fine-tuned", sightgate.train(root / "data", root / "tuned", precision="fp32"), held)


SECTIONS = {"fine-tune": full}
