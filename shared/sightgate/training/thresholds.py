"""Limits from held-out evidence and an aim, and the escape bound that they carry."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sightgate.arrays import Floats
from sightgate.rules.aim import Aim, EscapeBound
from sightgate.rules.judge import Evidence, Limits, judge_frame
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.training.bounds import (
    escapes_allowed,
    upper_bound,
    upper_bound_at_any_threshold,
    upper_fence,
    upper_limit,
)

# Shares of good parts, divided among the views.
FALSE_REJECTS = 0.005
HELD_AS_NOVEL = 0.005
HELD_FOR_LAYOUT = 0.003
HELD_AS_SUSPECT = 0.01
# While too few defects have been measured to show the aim, where the good parts end is the better guide.
HELD_AS_SUSPECT_WHILE_UNPROVEN = 0.05
# Odds of a defect so low that a frame need not be held for scoring above most good ones: at most these, and at
# most this share of the odds before looking.
PLAINLY_GOOD_ODDS, PLAINLY_GOOD_SHARE = 0.02, 0.1
# Photos from one sitting can be far steadier than a line. This leaves the room that their relit copies take.
LEAST_LAYOUT_LIMIT = 1.25
# With no good class: the least certain share that is held even where nothing went wrong.
HELD_AS_UNCERTAIN = 0.015


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A frame, scored by heads that never saw its part."""

    part: str
    view: str
    label: str
    evidence: Evidence


def set_limits(seen: Sequence[Observation], aim: Aim, approximate: bool) -> tuple[dict[str, Limits], EscapeBound]:
    by_view = defaultdict(list)
    for observation in seen:
        by_view[observation.view].append(observation)
    if all(observation.label != GOOD for observation in seen):
        limits = {view: _limits_with_no_good_class(frames, aim, len(by_view)) for view, frames in by_view.items()}
        return limits, EscapeBound(upper=0.0)

    layout = {view: _max_layout(frames, len(by_view)) for view, frames in by_view.items()}
    defective = _part_scores([_never_passing_beyond(layout[o.view], o) for o in seen if o.label != GOOD])
    ceiling, bound = math.inf, EscapeBound(upper=None)
    if len(defective):
        ceiling, escapes, upper = _pass_ceiling(defective, _part_scores([o for o in seen if o.label == GOOD]), aim)
        bound = EscapeBound(upper=upper, escapes=escapes, parts=len(defective), approximate=approximate)
    # From here on, limits only hold more parts, which cannot break the bound.
    proven = bound.meets(aim.max_escape_rate) or (aim.cost_ratio is not None and len(defective) > 0)
    return {
        view: _view_limits(frames, ceiling, layout[view], proven, aim, len(by_view)) for view, frames in by_view.items()
    }, bound


def _max_layout(seen: Sequence[Observation], views: int) -> float:
    good = np.array([o.evidence.layout for o in seen if o.label == GOOD])
    return max(LEAST_LAYOUT_LIMIT, upper_limit(good, HELD_FOR_LAYOUT / views))


def _never_passing_beyond(max_layout: float, seen: Observation) -> Observation:
    """A missing feature can score like a good part. Held for its layout, it need not drag the pass limit down there.

    That limit comes from good parts alone, so the bound still holds.
    """
    is_held = seen.evidence.layout > max_layout
    return replace(seen, evidence=replace(seen.evidence, defect_score=math.inf)) if is_held else seen


def _part_scores(seen: Sequence[Observation]) -> Floats:
    """The limit above which each part could pass: it takes its lowest shot in every view."""
    lowest: dict[str, dict[str, float]] = defaultdict(dict)
    for o in seen:
        lowest[o.part][o.view] = min(o.evidence.defect_score, lowest[o.part].get(o.view, math.inf))
    return np.sort([max(views.values()) for views in lowest.values()])


def _pass_ceiling(defective: Floats, good: Floats, aim: Aim) -> tuple[float, int, float]:
    """The highest score that may pass, the defective parts below it, and the bound. Scores are sorted."""
    parts = len(defective)
    if aim.fence:
        escapes = int(np.searchsorted(defective, 0.0))
        return 0.0, escapes, upper_bound_at_any_threshold(escapes, parts)
    if aim.cost_ratio is not None:
        stopped = len(good) - np.searchsorted(good, defective)
        escapes = int(np.argmin(aim.cost_ratio * np.arange(parts) + stopped))
        return float(defective[escapes]), escapes, upper_bound_at_any_threshold(escapes, parts)
    escapes = escapes_allowed(parts, aim.max_escape_rate)
    return float(defective[escapes]), escapes, upper_bound(escapes, parts)


def _view_limits(
    seen: Sequence[Observation], ceiling: float, max_layout: float, proven: bool, aim: Aim, views: int
) -> Limits:
    good = [o.evidence for o in seen if o.label == GOOD]
    scores = np.array([evidence.defect_score for evidence in good])
    pass_below = reject_from = 0.0
    if not aim.fence:
        held = HELD_AS_SUSPECT if proven else HELD_AS_SUSPECT_WHILE_UNPROVEN
        usual = float(np.quantile(scores, 1 - held / views, method="higher"))
        if prior_odds := (len(seen) - len(good)) / len(good):
            usual = max(usual, math.log(min(PLAINLY_GOOD_ODDS, PLAINLY_GOOD_SHARE * prior_odds)))
        pass_below, reject_from = min(0.0, ceiling, usual), max(0.0, upper_limit(scores, FALSE_REJECTS / views))
    limits = Limits(
        pass_below=pass_below,
        reject_from=reject_from,
        max_novelty=_max_novelty(good, views),
        max_entropy=math.log(2),
        max_layout=max_layout,
    )
    if aim.fence:
        right = [o.evidence.entropy for o in seen if (o.evidence.label == GOOD) == (o.label == GOOD)]
        return replace(limits, max_entropy=upper_fence(np.array(right or [0.0])))
    # No frame is decided alone at an uncertainty that the score limits themselves do not admit.
    return replace(limits, max_entropy=max(_entropy_at(pass_below), _entropy_at(reject_from), _decided(seen, limits)))


def _entropy_at(log_odds: float) -> float:
    return float(np.logaddexp(0, -abs(log_odds)) + abs(log_odds) * np.exp(-np.logaddexp(0, abs(log_odds))))


def _decided(seen: Sequence[Observation], limits: Limits) -> float:
    """The highest entropy of a frame that these limits decide rightly."""
    right = {True: Outcome.PASS, False: Outcome.REJECT}
    decided = [o.evidence.entropy for o in seen if judge_frame(o.evidence, limits).outcome is right[o.label == GOOD]]
    return max(decided, default=0.0)


def _max_novelty(known: Sequence[Evidence], views: int) -> float:
    # With few frames, hold more of them rather than trust a limit far beyond any that was seen.
    rate = max(HELD_AS_NOVEL / views, min(0.05, 1 / (len(known) + 1)))
    return upper_limit(np.array([evidence.novelty for evidence in known]), rate)


def _limits_with_no_good_class(seen: Sequence[Observation], aim: Aim, views: int) -> Limits:
    ranked = sorted(seen, key=lambda observation: observation.evidence.entropy)
    entropy = np.array([o.evidence.entropy for o in ranked])
    wrong = np.array([o.evidence.label != o.label for o in ranked])
    if aim.fence and not wrong.all():
        max_entropy = upper_fence(entropy[~wrong])
    else:
        # Decide the most certain frames, for as long as a tenth of the aim or less are misnamed.
        tolerable = np.flatnonzero(wrong.cumsum() <= aim.max_escape_rate / 10 * np.arange(1, len(ranked) + 1))
        decided = int(tolerable.max(initial=-1)) - int(HELD_AS_UNCERTAIN * len(ranked))
        max_entropy = float(entropy[decided]) if decided >= 0 else 0.0
    max_novelty = _max_novelty([o.evidence for o in seen], views)
    return Limits(pass_below=None, reject_from=None, max_novelty=max_novelty, max_entropy=max_entropy)
