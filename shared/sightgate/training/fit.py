"""The steps from checked frames to a model's files."""

import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from sightgate.arrays import Flags
from sightgate.data.duplicates import SEEN_FILE
from sightgate.errors import SightgateError
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.card import MemberCard, ModelCard, TrainingRecord
from sightgate.runtime.model import pack_model
from sightgate.runtime.package import Package
from sightgate.training.assessment import Readings, assess
from sightgate.training.campaign import verify_view
from sightgate.training.crossfit import ViewFit, find_frames_that_show_defects, fit_novelty_heads, fit_view
from sightgate.training.degrade import Sweep
from sightgate.training.export import export_backbone
from sightgate.training.familiarity import fit_familiar
from sightgate.training.features import FeatureFile, ViewData, extract_features
from sightgate.training.intake import TrainingSet
from sightgate.training.plan import HELD_OUT, assign_folds, choose_size
from sightgate.training.precision import reduce_precision
from sightgate.training.sources import Precision


def fit_model(
    taken: TrainingSet,
    *,
    sources: Sequence[str],
    aim: Aim,
    seed: int,
    pattern: str | None,
    input_size: int | None,
    precision: Precision,
    augment: Sequence[Sweep],
    metadata: dict[str, list[str]],
    scratch: Path,
    progress: Progress,
) -> Package:
    rng = np.random.default_rng(seed)
    samples = [frame.sample for frame in taken.frames]
    classes = sorted({sample.label for sample in samples if sample.defective})
    fold_of = assign_folds(samples, aim, rng, progress)
    exported = [export_backbone(source) for source in progress.track(sources, "Backbones", len(sources))]
    if len({member.graph for member in exported}) < len(exported):
        raise SightgateError(f"Two of these backbones are the same network: {', '.join(sources)}.")
    full = [Backbone(member.graph) for member in exported]
    with contextlib.ExitStack() as open_files:
        views = {}
        for view in sorted({sample.view for sample in samples}):
            frames = [frame for frame in taken.frames if frame.sample.view == view]
            views[view] = extract_features(
                frames,
                size=choose_size(frames, input_size, progress),
                bit_depth=taken.bit_depth,
                backbones=full,
                files=[FeatureFile(open_files.enter_context(tempfile.TemporaryFile(dir=scratch))) for _ in full],
                augment=augment,
                rng=rng,
                progress=progress,
            )
        fits, shows_defect = _cross_fit(views, fold_of, classes, rng, progress)
        readings: Readings = {view: fit.read_held_out(progress) for view, fit in fits.items()}

    names = [member.name for member in exported]
    assess_on = partial(assess, fits, shows_defect=shows_defect, names=names, classes=classes, aim=aim)
    served, fits, assessment = (
        (full, fits, assess_on(readings))
        if precision is Precision.FP32
        else reduce_precision(
            full, fits, readings, assess_on, only_if_faster=precision is Precision.AUTO, rng=rng, progress=progress
        )
    )

    reduced = [None if run in full else run for run in served]
    card = ModelCard(
        members=tuple(
            MemberCard(backbone=member.name, licence=member.licence, precision="fp32" if run in full else "int8")
            for member, run in zip(exported, served, strict=True)
        ),
        views={
            view: verify_view(
                fit,
                readings[view],
                backbones=served,
                fusion=assessment.fusion[view],
                limits=replace(assessment.limits[view], familiar=fit_familiar(fit, reduced)),
                rng=rng,
                progress=progress,
            )
            for view, fit in fits.items()
        },
        bit_depth=taken.bit_depth,
        aim=aim,
        bound=assessment.bound,
        training=TrainingRecord(
            seed=seed,
            frames=taken.frame_counts,
            parts=taken.part_counts,
            good_folders=taken.good_folders,
            pattern=pattern,
            augmentations=sorted({sweep.code for sweep in augment}),
            held_out_outcomes=assessment.outcomes(),
            held_out_auroc=assessment.auroc(),
        ),
        metadata=metadata,
    )
    heads = {view: fit.heads[HELD_OUT] for view, fit in fits.items()}
    test_frames = {view: np.stack([data.prepared(0), data.prepared(-1)]) for view, data in views.items()}
    return Package(pack_model(card, served, heads, test_frames) | {SEEN_FILE: taken.seen.pack()})


def _cross_fit(
    views: Mapping[str, ViewData],
    fold_of: Mapping[str, int],
    classes: Sequence[str],
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Mapping[str, ViewFit], dict[str, Flags]]:
    folds = {view: np.array([fold_of[frame.sample.part] for frame in data.frames]) for view, data in views.items()}
    novelty = {view: fit_novelty_heads(data, folds[view], rng, progress) for view, data in views.items()}
    shows_defect = find_frames_that_show_defects(views, folds, novelty)
    fits = {
        view: fit_view(
            data,
            folds=folds[view],
            shows_defect=shows_defect[view],
            classes=classes,
            novelty=novelty[view],
            rng=rng,
            progress=progress,
        )
        for view, data in views.items()
    }
    return fits, shows_defect
