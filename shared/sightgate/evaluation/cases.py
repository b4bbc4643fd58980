"""A labelled folder, inspected: one case for each time that a part was presented."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.data.dataset import Dataset, mark_good
from sightgate.data.duplicates import Seen
from sightgate.data.sample import Sample, presentations, some_of
from sightgate.errors import DataError
from sightgate.inspection import Result, inspect_cases
from sightgate.progress import Progress
from sightgate.rules.judge import Evidence
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.runtime.model import Model


@dataclass(frozen=True, kw_only=True)
class Case:
    part: str
    truth: str
    # One for each view.
    results: Sequence[Result]

    @property
    def defective(self) -> bool:
        return self.truth != GOOD

    @property
    def outcome(self) -> Outcome:
        return self.results[0].outcome

    @property
    def evidence(self) -> Evidence | None:
        """That of the view that looks worst."""
        scored = [result.evidence for result in self.results if result.evidence]
        return max(scored, key=lambda evidence: evidence.defect_score, default=None)


def label_samples(dataset: Dataset, model: Model, good: Sequence[str] | None) -> list[Sample]:
    """The samples to measure on: test/ where there is one. Classes mean what they meant in training."""
    samples = dataset.split("test") or dataset.samples
    folders = {sample.folder for sample in samples}
    if good is not None:
        return mark_good(samples, good)
    taught = model.card.training.good_folders
    if any(sample.labelled(taught).label == GOOD for sample in samples):
        return [sample.labelled(taught) for sample in samples]
    # A model with no good class, or test folders that are all known defects, leave nothing to guess.
    return mark_good(samples, [] if folders <= set(model.card.training.frames) else None)


def inspect_samples(
    dataset: Dataset, samples: Sequence[Sample], model: Model, bit_depth: int | None, progress: Progress
) -> tuple[list[Case], list[str]]:
    """The cases that the model was not trained on, and warnings about the others."""
    keys = presentations(samples, by_view=len(model.card.views) > 1)
    frames = [(sample.path, sample.view, key) for sample, key in zip(samples, keys, strict=True)]
    results = list(inspect_cases(model, frames, bit_depth, progress, {s.path: s.metadata for s in samples}))
    scored = [(sample, result.thumbnail) for sample, result in zip(samples, results, strict=True)]
    readable = [(sample, thumbnail) for sample, thumbnail in scored if thumbnail is not None]
    if not readable:
        raise DataError(f"None of the images in {dataset.root} can be scored: {results[0].reasons[0]}")
    copies = Seen.unpack(model.package).contains(
        np.stack([thumbnail for _, thumbnail in readable]), np.array([sample.defective for sample, _ in readable])
    )
    leaked = {sample.part for (sample, _), copy in zip(readable, copies, strict=True) if copy}
    if dataset.split("test"):
        leaked |= {sample.part for sample in dataset.split("train", "valid")}
    grouped = defaultdict(list)
    for key, sample, result in zip(keys, samples, results, strict=True):
        grouped[key].append((sample, result))
    cases = [
        Case(
            part=part,
            truth=next((sample.label for sample, _ in pairs if sample.defective), GOOD),
            results=[result for _, result in pairs],
        )
        for (part, _), pairs in grouped.items()
    ]
    fresh = [case for case in cases if case.part not in leaked]
    if not fresh:
        return cases, ["The model was trained on these images, so the figures flatter it. Evaluate on other parts."]
    left_out = [sample.path for sample in samples if sample.part in leaked]
    warning = f"Left out {len(left_out)} image(s) of parts that the model was trained on: {some_of(left_out)}."
    return fresh, [warning] if left_out else []
