"""Methods disagree, so they are ranked on the user's own labelled frames."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.attribution import measures
from sightgate.attribution.explain import explain
from sightgate.attribution.methods import METHODS, Explanation, Method, check_method
from sightgate.attribution.subject import Subject
from sightgate.data.annotations import Annotation, find_annotations
from sightgate.data.dataset import find_dataset
from sightgate.data.sample import Sample
from sightgate.errors import DataError, SightgateError, UnreadableImageError
from sightgate.evaluation.cases import label_samples
from sightgate.evaluation.metrics import Estimate, Rate, rate
from sightgate.imaging.decode import check_bit_depth, read_image
from sightgate.imaging.files import printable
from sightgate.parallel import one_thread_per_frame
from sightgate.progress import SILENT, Progress
from sightgate.runtime.model import Model

CHANCE = "chance"
RANKED = {**METHODS, CHANCE: Method("Chance", "A random map, which a method must beat.")}
_RESAMPLES = 1000


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One method on one frame. With nothing marked there is no IoU and no peak to check."""

    sample: Sample
    heat: Floats
    iou: float | None
    peak_inside: bool | None
    deletion: float
    revealed: measures.Revealed | None
    seconds: float


@dataclass(frozen=True)
class Standing:
    method: str
    trials: Sequence[Trial] = field(repr=False)

    @property
    def iou(self) -> Estimate | None:
        return _mean([(trial.sample.part, trial.iou) for trial in self.trials if trial.iou is not None])

    @property
    def deletion(self) -> Estimate | None:
        return _mean([(trial.sample.part, trial.deletion) for trial in self.trials])

    @property
    def peak_inside(self) -> Rate | None:
        marked = [trial for trial in self.trials if trial.peak_inside is not None]
        return rate([bool(trial.peak_inside) for trial in marked], len({trial.sample.part for trial in marked}))

    @property
    def revealed(self) -> list[measures.Revealed]:
        return [trial.revealed for trial in self.trials if trial.revealed]

    @property
    def share_needed(self) -> float | None:
        return float(np.median([test.share_needed for test in self.revealed])) if self.revealed else None

    @property
    def seconds(self) -> float:
        return float(np.median([trial.seconds for trial in self.trials]))

    def as_json(self) -> dict[str, Any]:
        figures = {"iou": self.iou, "peak_inside": self.peak_inside, "deletion": self.deletion}
        return {
            "method": self.method,
            **{name: asdict(figure) if figure else None for name, figure in figures.items()},
            "share_needed": self.share_needed,
            "pixel_share_frames": len(self.revealed),
            "seconds": self.seconds,
        }


@dataclass(frozen=True, kw_only=True)
class Ranking:
    model: Model = field(repr=False)
    data: Path
    bit_depth: int
    annotations: dict[Path, Annotation] = field(repr=False)
    # The best first.
    standings: list[Standing]
    warnings: list[str]

    @property
    def samples(self) -> list[Sample]:
        return [trial.sample for trial in self.standings[0].trials]

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model.id,
            "data": printable(self.data),
            "images": len(self.samples),
            "parts": len({sample.part for sample in self.samples}),
            "methods": [standing.as_json() for standing in self.standings],
            "warnings": [printable(warning) for warning in self.warnings],
        }


def rank_methods(
    model: Model,
    data: Path,
    *,
    methods: Sequence[str] = (),
    images: int = 30,
    good: Sequence[str] | None = None,
    pattern: str | None = None,
    manifest: Path | None = None,
    boxes: Path | None = None,
    bit_depth: int | None = None,
    progress: Progress = SILENT,
) -> Ranking:
    """On up to `images` defective frames of `data`'s test split, or of all of it if it has none."""
    check_bit_depth(bit_depth)
    trials: dict[str, list[Trial]] = {name: [] for name in (*map(check_method, methods or METHODS), CHANCE)}
    dataset = find_dataset(data, pattern or (None if manifest else model.card.training.pattern), manifest, progress)
    defective = [sample for sample in label_samples(dataset, model, good) if sample.defective]
    annotations, depth = find_annotations(data, defective, boxes), bit_depth or model.card.bit_depth
    chosen = choose([sample for sample in defective if sample.path in annotations] or defective, images)
    warnings = [] if annotations else ["No masks or boxes were found, so the methods are ranked by deletion alone."]
    if not dataset.split("test"):
        warnings.append(f"{data} has no test split. If the model was trained on these images, the figures flatter it.")
    rng = np.random.default_rng(0)
    for sample in progress.track(chosen, "Explaining", len(chosen)):
        try:
            pixels, marked = read_marked(sample, annotations, depth)
            subject = Subject.of(model, pixels, sample.view if len(model.card.views) > 1 else None)
        except UnreadableImageError as error:
            warnings.append(f"Left out {sample.path}, which {error}")
            continue
        for name in list(trials):
            started = time.perf_counter()
            with one_thread_per_frame():
                noise = Explanation(heat=rng.random(subject.scored.heat.shape))
                found = noise if name == CHANCE else explain(subject, name)
                if found.heat is not None:
                    trials[name].append(_measure(subject, sample, marked, found.heat, time.perf_counter() - started))
                    continue
            del trials[name]
            if found.error or methods:
                warnings.append(f"{RANKED[name].title}: not ranked. {found.error or 'It gives pictures, not a map.'}")
    if not trials[CHANCE]:
        raise DataError(f"{data} has no readable defective images to explain. {' '.join(warnings[-1:] * bool(chosen))}")
    if len(trials) == 1:
        raise SightgateError(warnings[-1])
    standings = order([Standing(name, own) for name, own in trials.items()])
    return Ranking(
        model=model, data=data, bit_depth=depth, annotations=annotations, standings=standings, warnings=warnings
    )


def choose(samples: Sequence[Sample], most: int) -> list[Sample]:
    """At random, but from each class in turn, and from every part before any part twice."""
    shuffled = [samples[number] for number in np.random.default_rng(0).permutation(len(samples)).tolist()]
    for key in ("part", "label"):
        seen: Counter[str] = Counter()
        turns = {}
        for sample in shuffled:
            turns[sample] = seen[getattr(sample, key)]
            seen[getattr(sample, key)] += 1
        shuffled.sort(key=turns.__getitem__)
    return shuffled[:most]


def order(standings: Sequence[Standing]) -> list[Standing]:
    """By the sum of the places for IoU and for deletion. IoU settles a tie."""
    figures = np.array([[figure.value if figure else 0 for figure in (s.iou, s.deletion)] for s in standings])
    places = stats.rankdata(-figures, axis=0)
    return [standings[number] for number in np.lexsort((places[:, 0], places.sum(axis=1)))]


def read_marked(sample: Sample, annotations: dict[Path, Annotation], bit_depth: int) -> tuple[Pixels, Flags | None]:
    pixels, annotation = read_image(sample.path, bit_depth), annotations.get(sample.path)
    marked = annotation.draw(sample.path, pixels.shape[0], pixels.shape[1]) if annotation else None
    return pixels, marked if marked is not None and marked.any() else None


def _measure(subject: Subject, sample: Sample, marked: Flags | None, heat: Floats, seconds: float) -> Trial:
    placed = subject.over_frame(heat)
    return Trial(
        sample=sample,
        heat=placed,
        iou=None if marked is None else measures.iou(placed, marked),
        peak_inside=None if marked is None else measures.peak_is_inside(placed, marked),
        deletion=measures.deletion(subject, heat),
        revealed=measures.reveal(subject, heat),
        seconds=seconds,
    )


def _mean(values: Sequence[tuple[str, float]]) -> Estimate | None:
    """The mean over parts, with a seeded bootstrap. `values` are (part, value)."""
    if not values:
        return None
    by_part = [np.mean([value for part, value in values if part == own]) for own in dict(values)]
    means = np.random.default_rng(0).choice(by_part, (_RESAMPLES, len(by_part))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(value=float(np.mean(by_part)), low=float(low), high=float(high))
