"""The steps from checked frames to a model's files."""

import contextlib
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from sightgate.arrays import Flags
from sightgate.data.duplicates import SEEN_FILE
from sightgate.device.choice import TrainingBackbone
from sightgate.errors import SightgateError
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.card import MemberCard, ModelCard, TrainingRecord
from sightgate.runtime.model import pack_model
from sightgate.runtime.package import Package
from sightgate.training.assessment import Assessment, Readings, assess
from sightgate.training.campaign import verify_view
from sightgate.training.crossfit import Predecessor, ViewFit, find_frames_that_show_defects, fit_novelty_heads, fit_view
from sightgate.training.degrade import Sweep
from sightgate.training.export import export_backbone
from sightgate.training.familiarity import fit_familiar
from sightgate.training.feature_file import FeatureFile
from sightgate.training.features import ViewData, extract_features
from sightgate.training.intake import TrainingSet
from sightgate.training.lineage import Lineage
from sightgate.training.member import Member
from sightgate.training.plan import HELD_OUT
from sightgate.training.precision import reduce_precision
from sightgate.training.presets import DEFAULT_PRESET, Preset
from sightgate.training.shown import Sight
from sightgate.training.sources import Precision


@dataclass(frozen=True, kw_only=True)
class Plan:
    members: Sequence[Member]
    # By view.
    sights: Mapping[str, Sight]
    # By part.
    fold_of: Mapping[str, int]
    aim: Aim
    precision: Precision
    preset: Preset = DEFAULT_PRESET
    seed: int = 0
    pattern: str | None = None
    augment: Sequence[Sweep] = ()
    metadata: dict[str, list[str]] = field(default_factory=dict)
    backbone: Callable[[bytes], Backbone] = TrainingBackbone
    # Parts that the backbones have learnt from, which would flatter any limit.
    tuned: Collection[str] = ()
    # By view: heads to continue from.
    predecessors: Mapping[str, Predecessor] = field(default_factory=dict)
    # Frames that earlier models learnt from and this data set lacks. They may return.
    forebears: Lineage | None = None


def pretrained(sources: Sequence[str], progress: Progress) -> list[Member]:
    exported = [export_backbone(source) for source in progress.track(sources, "Backbones", len(sources))]
    if len({member.graph for member in exported}) < len(exported):
        raise SightgateError(f"Two of these backbones are the same network: {', '.join(sources)}.")
    return [Member(MemberCard(backbone=e.name, licence=e.licence, precision="fp32"), e.graph) for e in exported]


def fit_model(
    taken: TrainingSet, plan: Plan, rng: np.random.Generator, scratch: Path, progress: Progress
) -> tuple[Package, Assessment]:
    classes = sorted({frame.sample.label for frame in taken.frames if frame.sample.defective})
    full, aim, precision = [plan.backbone(member.graph) for member in plan.members], plan.aim, plan.precision
    with contextlib.ExitStack() as open_files:

        def new_file() -> FeatureFile:
            return FeatureFile(open_files.enter_context(tempfile.TemporaryFile(dir=scratch)))

        views = {}
        for view, sight in plan.sights.items():
            views[view] = extract_features(
                [frame for frame in taken.frames if frame.sample.view == view],
                sight=sight,
                backbones=full,
                new_file=new_file,
                augment=plan.augment,
                seed=plan.seed,
                progress=progress,
            )
        fits, shows_defect = _cross_fit(views, plan, classes, rng, progress)
        readings: Readings = {view: fit.read_held_out(progress) for view, fit in fits.items()}

    names = [member.card.backbone for member in plan.members]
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
            member.card if run in full else replace(member.card, precision="int8")
            for member, run in zip(plan.members, served, strict=True)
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
            preset=plan.preset.value,
            seed=plan.seed,
            frames=taken.frame_counts,
            parts=taken.part_counts,
            good_folders=taken.good_folders,
            pattern=plan.pattern,
            augmentations=sorted({sweep.code for sweep in plan.augment}),
            held_out_outcomes=assessment.outcomes(),
            held_out_auroc=assessment.auroc(),
        ),
        metadata=plan.metadata,
    )
    heads = {view: fit.heads[HELD_OUT] for view, fit in fits.items()}
    test_frames = {view: np.stack([data.prepared(0), data.prepared(-1)]) for view, data in views.items()}
    files = pack_model(card, [Backbone(run.graph) for run in served], heads, test_frames)
    lineage = Lineage.of(taken.frames, plan.fold_of, plan.tuned)
    files |= (lineage.joined(plan.forebears) if plan.forebears else lineage).pack()
    return Package(files | {SEEN_FILE: taken.seen.pack()}), assessment


def _cross_fit(
    views: Mapping[str, ViewData],
    plan: Plan,
    classes: Sequence[str],
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Mapping[str, ViewFit], dict[str, Flags]]:
    folds = {view: np.array([plan.fold_of[frame.sample.part] for frame in data.frames]) for view, data in views.items()}
    capacity = plan.preset.capacity
    novelty = {view: fit_novelty_heads(data, folds[view], capacity, rng, progress) for view, data in views.items()}
    shows_defect = find_frames_that_show_defects(views, folds, novelty)
    fits = {
        view: fit_view(
            data,
            folds=folds[view],
            shows_defect=shows_defect[view],
            classes=classes,
            novelty=novelty[view],
            tuned=plan.tuned,
            predecessor=plan.predecessors.get(view),
            rng=rng,
            progress=progress,
        )
        for view, data in views.items()
    }
    return fits, shows_defect
