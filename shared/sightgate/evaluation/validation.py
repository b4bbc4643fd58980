"""Why frames were held, which groups of them fare worse, and what the troubled ones share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sightgate.arrays import Flags, Floats
from sightgate.evaluation.cases import Case
from sightgate.evaluation.metrics import Rate, rate
from sightgate.inspection import Result
from sightgate.rules.domain import CHECKS
from sightgate.rules.verdict import GOOD, Outcome

# The chance that a table names anything when nothing is there.
FALSE_FINDINGS = 0.05
# A column with more values than this, such as a time, makes no groups.
MOST_GROUPS = 24
FEWEST_PARTS = 3
# Faults that may go one way in some frames and the other way in others.
_EITHER_WAY = {
    "brightness": "unusually dark or bright",
    "uneven_light": "unevenly lit",
    "motion": "smeared",
    "colour_cast": "tinted",
    "position": "off centre",
    "rotation": "turned",
}


@dataclass(frozen=True, kw_only=True)
class Frame:
    case: Case
    result: Result
    mistaken: bool

    @property
    def held(self) -> bool:
        return self.result.frame_verdict.outcome is Outcome.REVIEW


@dataclass(frozen=True, kw_only=True)
class Group:
    """The frames that share one value of a field."""

    field: str
    value: str
    held: Rate
    mistaken: Rate
    # Which of the two rates are higher than the other groups', by more than chance explains.
    worse: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Trait:
    """Something that held and mistaken frames have more of than the other frames of their class."""

    text: str
    augmentation: str
    # The chance that a troubled frame has more of it than an untroubled one. Half is no difference.
    strength: float


def frames_of(cases: Sequence[Case], is_labelled_rightly: Callable[[Case], bool]) -> list[Frame]:
    """A wrong label on a good part is blamed on the views that gave it; on a defective part, on every view."""
    return [
        Frame(
            case=case,
            result=result,
            mistaken=result.evidence is not None
            and (not is_labelled_rightly(case) if case.defective else result.evidence.label != GOOD),
        )
        for case in cases
        for result in case.results
    ]


def count_flags(cases: Sequence[Case]) -> dict[str, dict[str, int]]:
    """Held cases by true class, then by reason code. A case may have several."""
    held = [case for case in cases if case.outcome is Outcome.REVIEW]
    counts = Counter((case.truth, code) for case in held for code in {r.code for r in case.results[0].reasons})
    codes = sorted({code for _, code in counts})
    classes = sorted({case.truth for case in cases}, key=lambda name: (name != GOOD, name))
    return {truth: {code: counts[truth, code] for code in codes} for truth in classes} if codes else {}


def compare_groups(frames: Sequence[Frame]) -> list[Group]:
    """By view, and by each metadata field that has several values."""
    by_field: dict[str, dict[str, list[Frame]]] = defaultdict(lambda: defaultdict(list))
    for frame in frames:
        for field, value in {"view": frame.result.view or "", **frame.result.metadata}.items():
            by_field[field][value].append(frame)
    fields = {field: groups for field, groups in sorted(by_field.items()) if 1 < len(groups) <= MOST_GROUPS}
    tests = 2 * sum(map(len, fields.values()))
    found = []
    for field, groups in fields.items():
        for value, own in sorted(groups.items()):
            rest = [frame for other, members in groups.items() if other != value for frame in members]
            worse = tuple(name for name in ("held", "mistaken") if _chance(own, rest, name) < FALSE_FINDINGS / tests)
            held, mistaken = (
                rate([getattr(frame, name) for frame in own], _parts(own)) for name in ("held", "mistaken")
            )
            assert held is not None
            assert mistaken is not None
            found.append(Group(field=field, value=value, held=held, mistaken=mistaken, worse=worse))
    return found


def _parts(frames: Sequence[Frame]) -> int:
    return len({frame.case.part for frame in frames})


def _chance(own: Sequence[Frame], rest: Sequence[Frame], what: str) -> float:
    """Fisher's one-sided test, as if each side had only as many frames as it has parts."""
    table = []
    for frames in (own, rest):
        count = round(_parts(frames) * sum(getattr(frame, what) for frame in frames) / len(frames))
        table.append([count, _parts(frames) - count])
    return float(stats.fisher_exact(table, alternative="greater").pvalue)


def find_shared_traits(frames: Sequence[Frame]) -> list[Trait]:
    """The likeliest cause first, and one for each augmentation. Frames are compared within their class and view."""
    measured = [frame for frame in frames if frame.result.stats]
    troubled = np.array([frame.held or frame.mistaken for frame in measured], bool)
    parts = np.array([frame.case.part for frame in measured])
    if min(len(set(parts[troubled])), len(set(parts[~troubled]))) < FEWEST_PARTS:
        return []
    keys = [(frame.case.truth, frame.result.view) for frame in measured]
    strata = [np.array([own == key for own in keys]) for key in dict.fromkeys(keys)]
    candidates = []
    for name, check in CHECKS.items():
        values = np.array([check.scaled(getattr(frame.result.stats, name)) for frame in measured])
        for rows in strata:
            values[rows] -= np.median(values[rows & ~troubled] if (rows & ~troubled).any() else values[rows])
        sides = [(check.too_low, -values), (check.too_high, values), (_EITHER_WAY.get(check.code), np.abs(values))]
        candidates += [(text, check, signed) for text, signed in sides if text]
    found: dict[str, tuple[float, Trait]] = {}
    for text, check, signed in candidates:
        strength, chance = _stands_out(signed, troubled, strata, len(set(parts)) / len(parts))
        # One fault moves many statistics. It moves its own the farthest.
        size = float(np.median(signed[troubled]) - np.median(signed[~troubled])) / check.unit
        if chance < FALSE_FINDINGS / len(candidates) and size > max(0.5, found.get(check.code, (0.0,))[0]):
            found[check.code] = size, Trait(text=text, augmentation=check.code, strength=strength)
    return [trait for _, trait in sorted(found.values(), key=lambda pair: -pair[0])]


def _stands_out(values: Floats, troubled: Flags, strata: Sequence[Flags], independent: float) -> tuple[float, float]:
    """A rank-sum test within strata: the share of pairs in which the troubled frame is higher, and its p-value."""
    higher = pairs = variance = 0.0
    for rows in strata:
        own, others = int((rows & troubled).sum()), int((rows & ~troubled).sum())
        higher += stats.rankdata(values[rows])[troubled[rows]].sum() - own * (own + 1) / 2
        pairs += own * others
        variance += own * others * (own + others + 1) / 12
    if not pairs:
        return 0.5, 1.0
    return float(higher / pairs), float(stats.norm.sf((higher - pairs / 2) / np.sqrt(variance / independent)))
