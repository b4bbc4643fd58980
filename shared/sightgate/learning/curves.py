"""Learning curves: a labelled folder is labelled again, in the order that each choice would have asked for."""

import itertools
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from sightgate.arrays import Flags, Floats, Integers
from sightgate.data.exchange.read import read_labelled
from sightgate.data.sample import Sample, presentations, some_of
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import read_image
from sightgate.learning.active import Choice, rank
from sightgate.learning.describe import describe, support_size
from sightgate.learning.support import Support, fit_support
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.preprocess import Size, prepare

CLOSE = 0.01
# Labels are asked for in batches of this many, or of this share of those so far if that is more.
_BATCH, _GROWTH = 12, 0.15


@dataclass(frozen=True)
class Labelled:
    """A row is one shot of a part, with all its views."""

    described: Floats
    labels: NDArray[np.str_]

    def only(self, rows: Integers | Flags) -> Labelled:
        return Labelled(self.described[rows], self.labels[rows])

    def fit(self) -> Support:
        return fit_support(self.described, self.labels.tolist())

    @property
    def measure(self) -> str:
        return "AUROC" if GOOD in self.labels else "accuracy"

    def score(self, support: Support) -> float:
        if self.measure == "accuracy":
            return float(np.mean(self.labels == support.propose(self.described)))
        defects = [name != GOOD for name in support.classes]
        return float(roc_auc_score(self.labels != GOOD, support.chances(self.described)[:, defects].sum(axis=1)))


@dataclass(frozen=True, kw_only=True)
class Curves:
    measure: str
    tested_on: int
    counts: list[int]
    # (seeds, counts)
    scores: dict[Choice, Floats]
    with_all: float

    def needed(self, choice: Choice) -> Integers:
        """For each seed, the first count of labels that scores within CLOSE of all of them."""
        return np.asarray(np.array(self.counts)[(self.scores[choice] >= self.with_all - CLOSE).argmax(axis=1)])


def replay(
    pool: Labelled, test: Labelled, choices: Sequence[Choice], seeds: Sequence[int], progress: Progress
) -> Curves:
    """Under one seed, every choice starts from the same random batch."""
    counts = [min(_BATCH, len(pool.labels))]
    while counts[-1] < len(pool.labels):
        counts.append(min(len(pool.labels), counts[-1] + max(_BATCH, round(_GROWTH * counts[-1]))))
    with_all, scores = test.score(pool.fit()), defaultdict(list)
    for choice, seed in progress.track(itertools.product(choices, seeds), "Replaying", len(choices) * len(seeds)):
        rng = np.random.default_rng(seed)
        order, curve = rng.permutation(len(pool.labels)), []
        for count in counts[:-1]:
            known, waiting = pool.only(np.sort(order[:count])), order[count:]
            curve.append(test.score(support := known.fit()))
            order[count:] = waiting[rank(choice, support, known.described, pool.described[waiting], rng)]
        scores[choice].append([*curve, with_all])
    arrays: dict[Choice, Floats] = {choice: np.array(curves) for choice, curves in scores.items()}
    return Curves(measure=test.measure, tested_on=len(test.labels), counts=counts, scores=arrays, with_all=with_all)


def read_rows(
    root: Path, *, good: Sequence[str] | None, pattern: str | None, manifest: Path | None, progress: Progress
) -> tuple[list[list[Sample]], list[list[Sample]]]:
    """The rows to choose from, and those to score on: test/, or else every third part of each class."""
    with tempfile.TemporaryDirectory() as scratch:
        found = read_labelled(
            root, None, Path(scratch), good=good, pattern=pattern, manifest=manifest, progress=progress
        )
    rows = _join_views([sample for sample, _ in found], progress)
    tested = {sample.part for sample, _ in found if sample.split == "test"}
    if not tested:
        parts = sorted({row[0].part: _label(row) for row in rows}.items(), key=lambda part: part[::-1])
        tested = {part for part, _ in parts[1::3]}
        progress.note(f"There is no test/, so {len(tested)} of the {len(parts)} parts are held out to score on.")
    pool, test = ([row for row in rows if (row[0].part in tested) == held_out] for held_out in (False, True))
    for role, among in (("choose from", pool), ("score on", test)):
        if len(classes := sorted(set(map(_label, among)))) < 2:
            raise DataError(f"Learning curves need two classes to {role}, but {root} has {some_of(classes) or 'none'}.")
    return pool, test


def _join_views(samples: Sequence[Sample], progress: Progress) -> list[list[Sample]]:
    views, rows = {sample.view for sample in samples}, defaultdict(list)
    for key, sample in zip(presentations(samples, by_view=True), samples, strict=True):
        rows[key].append(sample)
    if partial := [part for (part, _), row in rows.items() if len(row) < len(views)]:
        progress.note(f"These parts lack a view, so are left out: {some_of(partial)}.")
    return [sorted(row, key=lambda sample: sample.view) for row in rows.values() if len(row) == len(views)]


def _label(row: Sequence[Sample]) -> str:
    return max(row, key=lambda sample: sample.defective).label


def describe_rows(
    rows: Sequence[Sequence[Sample]], backbones: Sequence[Backbone], bit_depth: int, progress: Progress
) -> Labelled:
    def view(sample: Sample) -> Floats:
        try:
            pixels = read_image(sample.path, bit_depth)
        except UnreadableImageError as error:
            raise DataError(f"{sample.path} {error}") from error
        return describe(backbones, prepare(pixels, support_size(Size.of(pixels))))

    described = stream_map(lambda row: np.concatenate([view(sample) for sample in row], axis=-1), rows)
    return Labelled(np.stack(list(progress.track(described, "Features", len(rows)))), np.array(list(map(_label, rows))))
