"""The test campaign: degrade frames step by step, under heads that never saw them, and find what the model bears."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from sightgate.arrays import Pixels
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.domain import CHECKS, GREY_BELOW, FrameStats, Range, check_domain, fit_domain, fit_range
from sightgate.rules.judge import Limits, judge_frame
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.card import ViewCard
from sightgate.runtime.curves import Curve, Step
from sightgate.runtime.fusion import Fusion
from sightgate.runtime.heads import Reading
from sightgate.runtime.preprocess import Size, measure
from sightgate.runtime.tiles import in_pixels, is_tiled, window_about
from sightgate.training.augment import draw_defect
from sightgate.training.crossfit import ViewFit
from sightgate.training.degrade import SWEEPS, Sweep
from sightgate.training.features import ViewData

# A probe is scored about 50 times, so this keeps the campaign to a share of the training's own cost.
EXAMPLES_FOR_A_PROBE = 130
FEWEST_PROBES, MOST_PROBES = 6, 24
# Fewer say too little about a class's light.
FEWEST_PARTS_OF_A_CLASS = 10


@dataclass(frozen=True)
class _Probe:
    pixels: Pixels
    label: str
    fold: int
    original: Size

    def measure(self) -> FrameStats:
        return measure(self.pixels, self.original)


@dataclass(frozen=True)
class _Judge:
    """The served backbones, calibration and limits, with each frame's own held-out heads."""

    fit: ViewFit
    backbones: Sequence[Backbone]
    fusion: Fusion
    limits: Limits

    def is_right(self, readings: Sequence[Reading], label: str) -> bool | None:
        """None where the model holds the frame."""
        verdict = judge_frame(self.fusion.evidence(readings), self.limits)
        if verdict.outcome is Outcome.REVIEW:
            return None
        return (verdict.label == GOOD) == (label == GOOD) if self.fusion.knows_good else verdict.label == label

    def __call__(self, probe: _Probe) -> bool | None:
        members = zip(self.backbones, self.fit.heads[probe.fold], strict=True)
        return self.is_right([heads(run(probe.pixels))[0] for run, heads in members], probe.label)


def verify_view(
    fit: ViewFit,
    readings: Sequence[Sequence[Reading]],
    *,
    backbones: Sequence[Backbone],
    fusion: Fusion,
    limits: Limits,
    rng: np.random.Generator,
    progress: Progress,
) -> ViewCard:
    """Run the campaign, and set the view's domain from it."""
    data, judge = fit.data, _Judge(fit, backbones, fusion, limits)
    probes = _choose_probes(judge, readings, rng)
    in_colour = any(stats.chroma >= GREY_BELOW for stats in data.stats)
    sweeps = [sweep for sweep in SWEEPS if probes and (in_colour or sweep.code != "colour_cast")]
    if not probes:
        progress.note("The model decides no held-out frame alone, so its domain is only what the frames span.")
    found = [(sweep, *_run(sweep, probes, judge)) for sweep in progress.track(sweeps, "Test campaign", len(sweeps))]

    clean = [probe.measure() for probe in probes]
    down: dict[str, float] = {}
    up: dict[str, float] = {}
    for sweep, curve, stats in found:
        last = stats[curve.borne - 1] if curve.borne else clean
        down |= {name: -_change(name, clean, last) for name in sweep.lowers}
        up |= {name: _change(name, clean, last) for name in sweep.raises}
    borne = {name: Range(down.get(name, 0.0), up.get(name, 0.0)) for name in CHECKS}
    domain = fit_domain(data.stats, borne, data.drawn_stats, good_only=data.good_only)

    def with_domain(curve: Curve, stats: Sequence[Sequence[FrameStats]]) -> Curve:
        outside = (sum(bool(check_domain(frame, domain)) for frame in frames) for frames in stats)
        return replace(curve, steps=tuple(replace(s, outside=n) for s, n in zip(curve.steps, outside, strict=True)))

    return ViewCard(
        size=data.sight.size,
        framing=data.sight.framing,
        domain=domain,
        fusion=fusion,
        limits=replace(limits, brightness=_brightness_by_class(data, borne, domain.brightness)),
        campaign=tuple(with_domain(curve, stats) for _, curve, stats in found),
    )


def _choose_probes(judge: _Judge, readings: Sequence[Sequence[Reading]], rng: np.random.Generator) -> list[_Probe]:
    """Frames that are decided rightly while clean: half of them good, and the rest from every defect class in turn.

    Faults hide faint defects first, so the fainter half of a class goes first.
    """
    data = judge.fit.data
    wanted = int(np.clip(len(data.examples) // EXAMPLES_FOR_A_PROBE, FEWEST_PROBES, MOST_PROBES))
    by_label: dict[str, dict[str, int]] = defaultdict(dict)
    for number in np.argsort(data.seeds).tolist():
        sample = data.frames[number].sample
        if judge.fit.is_fresh[number] and judge.is_right(readings[number], sample.label):
            by_label[sample.label][sample.part] = number

    def probe(number: int) -> _Probe:
        frame = data.frames[number]
        fold = int(judge.fit.folds[number])
        return _Probe(data.prepared(number), frame.sample.label, fold, Size(frame.width, frame.height))

    good = [probe(number) for number in list(by_label.pop(GOOD, {}).values())[: wanted // 2]]

    def fainter_first(numbers: Collection[int]) -> list[int]:
        doubt = {number: judge.fusion.evidence(readings[number]).entropy for number in numbers}
        middle = np.median(list(doubt.values()))
        return sorted(numbers, key=lambda number: bool(doubt[number] < middle))

    in_turn = itertools.chain(*itertools.zip_longest(*(fainter_first(parts.values()) for parts in by_label.values())))
    real = (probe(number) for number in in_turn if number is not None)
    # Blur hides a defect and leaves a good frame good, so a model with no real defects is tried on drawn ones.
    defective = itertools.chain(real, filter(judge, _with_drawn_defects(good, rng)))
    return good + list(itertools.islice(defective, max(wanted - len(good), 0 if good else len(by_label))))


def _with_drawn_defects(good: Sequence[_Probe], rng: np.random.Generator) -> Iterator[_Probe]:
    for probe in 4 * list(good):
        pixels, size, area = probe.pixels.copy(), Size.of(probe.pixels), np.s_[:, :]
        if is_tiled(size):  # a drawn defect's size is a share of what it is drawn on
            area = in_pixels(*window_about(rng.integers(size.grid), size.grid))
        pixels[area] = draw_defect(pixels[area], rng)[0]
        yield replace(probe, pixels=pixels, label="drawn")


def _run(sweep: Sweep, probes: Sequence[_Probe], judge: _Judge) -> tuple[Curve, list[list[FrameStats]]]:
    """The curve, and the probes' statistics at each step. It ends once half of the decisions are lost."""
    hide = judge.fit.data.sight.framing.hide

    def try_one(task: tuple[int, float]) -> tuple[bool | None, FrameStats]:
        number, level = task
        degraded = replace(probes[number], pixels=hide(sweep.apply(probes[number].pixels, level, number)))
        return judge(degraded), degraded.measure()

    steps, stats = [], []
    for level in sweep.levels:
        answers, measured = zip(*stream_map(try_one, [(number, level) for number in range(len(probes))]), strict=True)
        steps.append(Step(level=level, right=answers.count(True), held=answers.count(None), wrong=answers.count(False)))
        stats.append(list(measured))
        if 2 * steps[-1].right <= len(probes):
            break
    return Curve(fault=sweep.name, unit=sweep.unit, steps=tuple(steps)), stats


def _change(name: str, clean: Sequence[FrameStats], degraded: Sequence[FrameStats]) -> float:
    """How far a fault moves a statistic, on its check's scale. Some move it in only half of the probes."""
    before, after = (np.array([CHECKS[name].scaled(getattr(f, name)) for f in frames]) for frames in (clean, degraded))
    return float(np.quantile(np.abs(after - before), 0.75))


def _brightness_by_class(data: ViewData, borne: dict[str, Range], whole: Range) -> dict[str, Range]:
    by_label, parts = defaultdict(list), defaultdict(set)
    for frame, stats in zip(data.frames, data.stats, strict=True):
        by_label[frame.sample.label].append(stats)
        parts[frame.sample.label].add(frame.sample.part)
    known = [label for label in sorted(by_label) if len(by_label) > 1 and len(parts[label]) >= FEWEST_PARTS_OF_A_CLASS]
    own = {label: fit_range("brightness", by_label[label], borne) for label in known}
    return {label: Range(max(found.low, whole.low), min(found.high, whole.high)) for label, found in own.items()}
