"""`sightgate train`: from a folder of photos to a calibrated model."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sightgate.data.dataset import find_dataset
from sightgate.data.metadata import verified_metadata
from sightgate.imaging.decode import check_bit_depth
from sightgate.progress import SILENT, Progress
from sightgate.rules.aim import Aim
from sightgate.runtime.model import Model
from sightgate.training.budget import check_budget, choose_preset, expected_ms, report_time, typical_frames
from sightgate.training.degrade import sweeps_of
from sightgate.training.fit import Plan, fit_model, pretrained
from sightgate.training.intake import take_in
from sightgate.training.output import check_destination, put_in_place, scratch_in
from sightgate.training.plan import Detail, assign_folds, choose_sights
from sightgate.training.presets import Preset
from sightgate.training.sources import Precision, candidates

_Path = str | os.PathLike[str]


def train(
    data: _Path,
    out: _Path,
    *,
    seed: int = 0,
    aim: Aim | None = None,
    good: Sequence[str] | None = None,
    pattern: str | None = None,
    manifest: _Path | None = None,
    boxes: _Path | None = None,
    preset: Preset | str | None = None,
    budget_ms: float | None = None,
    backbones: Sequence[str | Path] = (),
    regions: _Path | None = None,
    input_size: int | None = None,
    smallest_defect: float | None = None,
    bit_depth: int | None = None,
    precision: Precision | str = Precision.AUTO,
    augment: Sequence[str] = (),
    declare: Sequence[str] = (),
    replace: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Train on the class folders in `data` and write the model to the folder `out`.

    `good` names the good classes: None goes by the folders' names, and an empty list says that there is none.
    `budget_ms` is one core's time for a decoded frame. With no `preset`, it picks the dearest that fits here.
    `augment` names faults by their reason codes. `declare` holds `FIELD=VALUE`, or the name of a manifest's column.
    """
    aim, destination, precision = aim or Aim(), Path(out).resolve(), Precision(precision)
    detail = Detail(input_size, smallest_defect)
    check_bit_depth(bit_depth)
    check_budget(budget_ms)
    check_destination(destination, replace)
    sweeps = sweeps_of(_listed(augment))
    sources = candidates(backbones, None if preset is None else Preset(preset), budget_ms is not None)
    dataset = find_dataset(Path(data), pattern, Path(manifest) if manifest else None, progress)
    metadata = verified_metadata(dataset.split("train", "valid"), _listed(declare))
    good = None if good is None else _listed(good)
    taken = take_in(
        dataset,
        good=good,
        boxes=Path(boxes) if boxes else None,
        regions=Path(regions) if regions else None,
        bit_depth=bit_depth,
        progress=progress,
    )
    with scratch_in(destination) as scratch:
        rng = np.random.default_rng(seed)
        fold_of = assign_folds([frame.sample for frame in taken.frames], aim, rng, progress)
        members = functools.cache(lambda each: pretrained(sources[each], progress))
        chosen = next(iter(sources))
        if budget_ms is not None:
            frames = typical_frames(taken)
            sights = functools.partial(choose_sights, taken, detail, SILENT)
            costs = ((each, expected_ms(members(each), each.capacity, frames, sights(each))) for each in sources)
            chosen = choose_preset(costs, budget_ms, progress)
        plan = Plan(
            fold_of=fold_of,
            preset=chosen,
            members=members(chosen),
            sights=choose_sights(taken, detail, progress, chosen),
            aim=aim,
            precision=precision,
            seed=seed,
            pattern=pattern,
            augment=sweeps,
            metadata=metadata,
        )
        package, _ = fit_model(taken, plan, rng, scratch, progress)
        model = Model(package)
        if budget_ms is not None:
            report_time(model, frames, budget_ms, progress)
        put_in_place(package, scratch, destination, replace)
    return model


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
