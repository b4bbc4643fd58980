"""Held-out readings to calibration, limits and the outcomes that they would have given."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from sightgate.arrays import Flags
from sightgate.data.sample import presentations
from sightgate.rules.aim import Aim, EscapeBound
from sightgate.rules.judge import Limits, judge_frame, judge_part
from sightgate.rules.verdict import GOOD, Outcome, Verdict
from sightgate.runtime.fusion import Fusion
from sightgate.runtime.heads import Reading
from sightgate.training.calibration import calibrate
from sightgate.training.crossfit import ViewFit
from sightgate.training.plan import HELD_OUT
from sightgate.training.thresholds import Observation, set_limits

# By view, then frame, then member.
Readings = Mapping[str, Sequence[Sequence[Reading]]]


@dataclass(frozen=True, kw_only=True)
class Assessment:
    fusion: dict[str, Fusion]
    limits: dict[str, Limits]
    bound: EscapeBound
    observations: list[Observation]

    def verdicts(self) -> list[Verdict]:
        return [judge_frame(o.evidence, self.limits[o.view]) for o in self.observations]

    def outcomes(self) -> dict[str, dict[str, int]]:
        counts: Counter[tuple[str, Outcome]] = Counter()
        for label, frames in self._shots():
            verdicts = [(o.view, judge_frame(o.evidence, self.limits[o.view])) for o in frames]
            counts[label, judge_part(verdicts, [o.view for o in frames]).outcome] += 1
        labels = sorted({label for label, _ in counts})
        return {label: {outcome.value: counts[label, outcome] for outcome in Outcome} for label in labels}

    def auroc(self) -> float | None:
        shots = self._shots()
        if len(set(defective := [label != GOOD for label, _ in shots])) < 2:
            return None
        return float(roc_auc_score(defective, [max(o.evidence.defect_score for o in frames) for _, frames in shots]))

    def _shots(self) -> list[tuple[str, list[Observation]]]:
        """The views that are judged together, with their label. A defect need not show in each."""
        together = defaultdict(list)
        for seen, key in zip(self.observations, presentations(self.observations, by_view=True), strict=True):
            together[key].append(seen)
        return [(next((o.label for o in own if o.label != GOOD), GOOD), own) for own in together.values()]


def assess(
    fits: Mapping[str, ViewFit],
    readings: Readings,
    *,
    shows_defect: Mapping[str, Flags],
    names: Sequence[str],
    classes: Sequence[str],
    aim: Aim,
) -> Assessment:
    """Calibrate on the cross-fitted frames. Set limits on the held-out ones, or if there are none on the same."""
    held_out = any((fit.folds == HELD_OUT).any() for fit in fits.values())
    fusion, observations = {}, []
    for view, fit in fits.items():
        samples = [frame.sample for frame in fit.data.frames]
        labels = np.array([classes.index(s.label) if s.defective else -1 for s in samples])
        used = np.flatnonzero((fit.folds != HELD_OUT) & fit.is_fresh & ((labels < 0) | shows_defect[view]))
        fusion[view] = calibrate(names, [readings[view][frame] for frame in used.tolist()], labels[used], classes)
        observations += [
            Observation(part=sample.part, view=view, label=sample.label, evidence=fusion[view].evidence(reading))
            for sample, reading, fold, is_fresh in zip(samples, readings[view], fit.folds, fit.is_fresh, strict=True)
            if is_fresh and (fold == HELD_OUT) == held_out
        ]
    limits, bound = set_limits(observations, aim, approximate=not held_out)
    return Assessment(fusion=fusion, limits=limits, bound=bound, observations=observations)
