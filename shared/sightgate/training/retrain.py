"""A line's next model, from its data set and the model in use."""

import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightgate.data.annotations import Annotation
from sightgate.data.sample import Sample
from sightgate.errors import SightgateError
from sightgate.progress import Progress
from sightgate.regions_file import Regions
from sightgate.rules.aim import Aim
from sightgate.rules.verdict import GOOD
from sightgate.runtime.card import ViewCard
from sightgate.runtime.framing import Framing
from sightgate.runtime.model import Model, unpack_heads
from sightgate.runtime.package import Package
from sightgate.runtime.preprocess import Size
from sightgate.training.cache import FeatureCache
from sightgate.training.crossfit import Predecessor
from sightgate.training.degrade import sweeps_of
from sightgate.training.finetune import fine_tune
from sightgate.training.fit import Plan, fit_model
from sightgate.training.intake import TrainingSet, check_frames
from sightgate.training.lineage import Lineage
from sightgate.training.member import Member
from sightgate.training.pixel_head import fit_pixel_heads
from sightgate.training.plan import HELD_OUT, Detail, assign_folds, choose_sights, in_patches
from sightgate.training.presets import Preset
from sightgate.training.regions import framings_of
from sightgate.training.shown import Sight
from sightgate.training.sources import Precision, Strategy
from sightgate.training.thresholds import Observation

_SURE = 0.75


def retrain(
    items: Sequence[tuple[Sample, Annotation | None]],
    *,
    start: Package | Sequence[Member],
    strategy: Strategy,
    aim: Aim,
    bit_depth: int | None,
    regions: Regions | None = None,
    cache: FeatureCache,
    scratch: Path,
    progress: Progress,
) -> tuple[Package, set[tuple[str, str]]]:
    """The model, and the (part, label) pairs that look like label errors.

    `start` is the model in use, or the networks of a first one. With no `regions`, that model's are kept.
    """
    annotations = {sample.path: marks for sample, marks in items if marks}
    bit_depth = bit_depth or (start.card.bit_depth if isinstance(start, Package) else None)
    views = {sample.view for sample, _ in items}
    framings = framings_of(regions or Regions(), views)
    if isinstance(start, Package):
        if views != set(start.card.views):
            raise SightgateError(
                f"The data set has the views {', '.join(sorted(views))}, not {', '.join(start.card.views)}."
            )
        framings = framings if regions else {name: view.framing for name, view in start.card.views.items()}
    taken = check_frames([sample for sample, _ in items], annotations, framings, bit_depth, progress)
    rng = np.random.default_rng(0)
    fold_of = assign_folds([frame.sample for frame in taken.frames], aim, rng, progress)
    if isinstance(start, Package):
        plan = _inherit(start, taken, fold_of, aim, strategy)
    else:
        sights = choose_sights(taken, Detail(), progress)
        plan = Plan(members=start, sights=sights, fold_of=fold_of, aim=aim, precision=Precision.FP32)
    if strategy is Strategy.FULL:
        plan = _fine_tuned(plan, taken, rng, progress)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        package, assessment = fit_model(taken, replace(plan, backbone=cache.rounded), rng, Path(folder), progress)
    pixel_heads = fit_pixel_heads(Model(package, cache.exact), taken.frames, rng, progress)
    return Package({**package.files, **pixel_heads}), _contradicted(assessment.observations)


def _inherit(current: Package, taken: TrainingSet, fold_of: dict[str, int], aim: Aim, strategy: Strategy) -> Plan:
    card = current.card
    lineage = Lineage.unpack(current)
    known = lineage.recognise(taken.frames, taken.seen)
    # A continued head must stay blind to its fold's parts.
    learnt = {part: fold for part, rows in known.items() if (fold := int(lineage.folds[rows[0]])) != HELD_OUT}
    return Plan(
        members=[Member(own, current.files[f"member-{number}.onnx"]) for number, own in enumerate(card.members)],
        sights={name: _at_same_scale(view, taken.framings[name], taken.bit_depth) for name, view in card.views.items()},
        fold_of=fold_of | learnt,
        aim=aim,
        preset=Preset(card.training.preset),
        seed=card.training.seed,
        pattern=card.training.pattern,
        precision=Precision.FP32,
        augment=sweeps_of(card.training.augmentations),
        metadata=card.metadata,
        tuned={part for part, rows in known.items() if lineage.is_tuned[rows].any()},
        forebears=lineage.without(known),
        predecessors=_predecessors(current, set(learnt)) if strategy is Strategy.CONTINUED else {},
    )


def _at_same_scale(view: ViewCard, framing: Framing, bit_depth: int) -> Sight:
    """New regions are looked at as closely as the old ones were."""
    frame = Size(round(view.domain.width.high), round(view.domain.height.high))
    lengths = np.multiply(view.size, framing.extent(frame)) / view.framing.extent(frame)
    return Sight(framing=framing, size=in_patches(*lengths), bit_depth=bit_depth)


def _predecessors(current: Package, parts: Collection[str]) -> dict[str, Predecessor]:
    card, members = current.card, range(len(current.card.members))
    classes = sorted(set(card.training.frames) - {GOOD})
    arrays = {view: current.arrays(f"view-{number}.npz") for number, view in enumerate(card.views)}
    return {
        view: Predecessor([unpack_heads(own, n, card.knows_good).classes for n in members], classes, parts)
        for view, own in arrays.items()
    }


def _fine_tuned(plan: Plan, taken: TrainingSet, rng: np.random.Generator, progress: Progress) -> Plan:
    """On half of each class. Only the other half can then calibrate the model and set its limits."""
    by_label = defaultdict(list)
    for part, label in {frame.sample.part: frame.sample.label for frame in taken.frames}.items():
        by_label[label].append(part)
    tuned = set(plan.tuned)
    for parts in by_label.values():
        fresh = sorted(set(parts) - tuned)
        tuned |= set(rng.permutation(fresh)[: max(0, len(fresh) - (len(parts) + 1) // 2)].tolist())
    frames = [frame for frame in taken.frames if frame.sample.part in tuned]
    members = [
        Member(member.card, fine_tune(member.graph, frames, plan.sights, rng, progress)) for member in plan.members
    ]
    return replace(plan, members=members, tuned=tuned)


def _contradicted(observations: Sequence[Observation]) -> set[tuple[str, str]]:
    """By the evidence, not the verdict: a wrong label moves the limits until they no longer condemn its part."""
    knows_good, by_part = any(seen.label == GOOD for seen in observations), defaultdict(list)
    for seen in observations:
        is_other = (
            (seen.evidence.label == GOOD) != (seen.label == GOOD) if knows_good else seen.evidence.label != seen.label
        )
        by_part[seen.part, seen.label].append(is_other and seen.evidence.confidence >= _SURE)
    # A defect need not show in every view.
    return {(part, label) for (part, label), frames in by_part.items() if (any if label == GOOD else all)(frames)}
