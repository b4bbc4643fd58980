"""`sightgate evaluate`: what a model does to labelled parts that it has not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sightgate.data.dataset import find_dataset
from sightgate.device.choice import load
from sightgate.errors import SightgateError
from sightgate.evaluation.cases import Case, inspect_samples, label_samples
from sightgate.evaluation.metrics import Estimate, Rate, auroc, calibration_error, calibration_floor, rate, reliability
from sightgate.evaluation.validation import Group, Trait, compare_groups, count_flags, find_shared_traits, frames_of
from sightgate.imaging.decode import check_bit_depth
from sightgate.imaging.files import printable
from sightgate.inspection import AnyPath
from sightgate.progress import SILENT, Progress
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.runtime.model import Model

NOT_SCORED = "(not scored)"
GRADES = ("right", "held", "wrong")


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Rates count cases: a photo, or one photo of each view. A figure that the data cannot give is None."""

    model: Model = field(repr=False)
    data: Path
    bit_depth: int
    cases: Sequence[Case] = field(repr=False)
    warnings: Sequence[str]
    # An earlier model on the same cases.
    before: Evaluation | None = field(default=None, repr=False)

    def _rate(self, happened: Callable[[Case], bool], among: Callable[[Case], bool] = lambda _: True) -> Rate | None:
        cases = [case for case in self.cases if among(case)]
        return rate([happened(case) for case in cases], len({case.part for case in cases}))

    @property
    def escapes(self) -> Rate | None:
        return self._rate(lambda case: case.outcome is Outcome.PASS, lambda case: case.defective)

    @property
    def escaped_parts(self) -> Rate | None:
        """Defective parts of which any case passed: what the model's bound is about."""
        escaped = {case.part for case in self.cases if case.defective and case.outcome is Outcome.PASS}
        return rate([part in escaped for part in {case.part for case in self.cases if case.defective}])

    @property
    def false_rejects(self) -> Rate | None:
        return self._rate(lambda case: case.outcome is Outcome.REJECT, lambda case: not case.defective)

    @property
    def review(self) -> Rate | None:
        return self._rate(lambda case: case.outcome is Outcome.REVIEW)

    @property
    def accuracy(self) -> Rate | None:
        """Of the model's label, held or not."""
        return self._rate(self.is_labelled_rightly)

    @property
    def wrong_alone(self) -> Rate | None:
        return self._rate(self.is_wrong_alone, lambda case: case.outcome is not Outcome.REVIEW)

    @property
    def auroc(self) -> Estimate | None:
        scored = [(case, case.evidence.defect_score) for case in self.cases if case.evidence]
        defective = np.array([case.defective for case, _ in scored])
        return auroc(np.array([score for _, score in scored]), defective, [case.part for case, _ in scored])

    @property
    def reliability(self) -> list[tuple[float, float, int]]:
        """Stated confidence against the share that was right. Empty for a model that never saw a defect."""
        pairs = [
            (evidence.confidence, self._is_right(evidence.label, case))
            for case in self.cases
            if (evidence := case.evidence) and evidence.probabilities
        ]
        return reliability(*map(np.array, zip(*pairs, strict=True))) if pairs else []

    @property
    def calibration_error(self) -> float | None:
        return calibration_error(bins) if (bins := self.reliability) else None

    @cached_property
    def calibration_floor(self) -> float | None:
        """What the calibration error would be by chance alone, with so few cases."""
        stated = [case.evidence.confidence for case in self.cases if case.evidence and case.evidence.probabilities]
        return calibration_floor(np.array(stated)) if stated else None

    @property
    def flags(self) -> dict[str, dict[str, int]]:
        return count_flags(self.cases)

    @cached_property
    def groups(self) -> list[Group]:
        return compare_groups(frames_of(self.cases, self.is_labelled_rightly))

    @cached_property
    def shared_traits(self) -> list[Trait]:
        return find_shared_traits(frames_of(self.cases, self.is_labelled_rightly))

    @property
    def changes(self) -> dict[str, dict[str, int]]:
        """Cases by how the earlier model did, then by how this one does."""
        if self.before is None:
            return {}
        pairs = zip(self.before.cases, self.cases, strict=True)
        counts = Counter((self.before.grade(old), self.grade(new)) for old, new in pairs)
        return {old: {new: counts[old, new] for new in GRADES} for old in GRADES}

    def grade(self, case: Case) -> str:
        return "held" if case.outcome is Outcome.REVIEW else "wrong" if self.is_wrong_alone(case) else "right"

    @property
    def confusion(self) -> dict[str, dict[str, int]]:
        """By true class, then by the model's label."""
        return _table([(case.truth, case.evidence.label if case.evidence else NOT_SCORED) for case in self.cases])

    @property
    def outcomes(self) -> dict[str, dict[str, int]]:
        return _table([(case.truth, case.outcome.value) for case in self.cases], [o.value for o in Outcome])

    def is_labelled_rightly(self, case: Case) -> bool:
        """A class that the model was not taught is rightly labelled by any defect's name."""
        if case.evidence is None:
            return False
        untaught = case.defective and case.truth not in self.model.card.training.frames
        return self._is_right(case.evidence.label, case) if untaught else case.evidence.label == case.truth

    def is_wrong_alone(self, case: Case) -> bool:
        """An escape, a false reject, or the wrong class from a model that only names classes."""
        return case.outcome is not Outcome.REVIEW and not self._is_right(case.results[0].label, case)

    def _is_right(self, label: str | None, case: Case) -> bool:
        return (label != GOOD) == case.defective if self.model.card.knows_good else label == case.truth

    def figures(self) -> dict[str, Estimate | None]:
        names = ("escapes", "escaped_parts", "false_rejects", "review", "wrong_alone", "accuracy", "auroc")
        return {name: getattr(self, name) for name in names}

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model.id,
            "data": printable(self.data),
            "images": sum(len(case.results) for case in self.cases),
            "cases": len(self.cases),
            "parts": len({case.part for case in self.cases}),
            **{name: asdict(figure) if figure else None for name, figure in self.figures().items()},
            "calibration_error": self.calibration_error,
            "calibration_floor": self.calibration_floor,
            "flags": self.flags,
            "groups": [asdict(group) for group in self.groups],
            "shared_traits": [asdict(trait) for trait in self.shared_traits],
            "before": self.before.as_json() if self.before else None,
            "changes": self.changes,
            "confusion": self.confusion,
            "outcomes": self.outcomes,
            "escape_bound": asdict(self.model.card.bound),
            "warnings": [printable(warning) for warning in self.warnings],
        }


TITLES = {
    "escapes": "Escapes (defective, passed)",
    "escaped_parts": "Defective parts with an escape",
    "false_rejects": "False rejects (good, rejected)",
    "review": "Sent to review",
    "wrong_alone": "Wrong, of those decided alone",
    "accuracy": "Label accuracy",
    "auroc": "AUROC",
}


def _table(pairs: Sequence[tuple[str, str]], columns: Sequence[str] = ()) -> dict[str, dict[str, int]]:
    counts = Counter(pairs)

    def good_first(names: set[str]) -> list[str]:
        return sorted(names, key=lambda name: (name != GOOD, name == NOT_SCORED, name))

    columns = columns or good_first({column for _, column in pairs})
    return {row: {column: counts[row, column] for column in columns} for row in good_first({row for row, _ in pairs})}


def _paired(before: Evaluation, after: Evaluation) -> Evaluation:
    common = {case.part for case in before.cases} & {case.part for case in after.cases}
    if not common:
        raise SightgateError(f"Each part in {after.data} was learnt by one of the two models. Compare on other parts.")
    old, new = ([case for case in side.cases if case.part in common] for side in (before, after))
    warnings = [
        *after.warnings,
        *(f"The earlier model: {text}" for text in before.warnings if text not in after.warnings),
    ]
    return replace(after, cases=new, warnings=warnings, before=replace(before, cases=old))


def evaluate(
    model: Model | AnyPath,
    data: AnyPath,
    *,
    report: AnyPath | None = None,
    before: Model | AnyPath | None = None,
    good: Sequence[str] | None = None,
    pattern: str | None = None,
    manifest: AnyPath | None = None,
    bit_depth: int | None = None,
    progress: Progress = SILENT,
) -> Evaluation:
    """Measure on `data`'s test split, or on all of it if it has none. `report` is an HTML file to write.

    `before` is an earlier model to compare with. Both are measured on the parts that neither was trained on.
    """
    check_bit_depth(bit_depth)
    loaded = model if isinstance(model, Model) else load(model)
    earlier = before if before is None or isinstance(before, Model) else load(before)
    pattern = pattern or (None if manifest else loaded.card.training.pattern)
    dataset = find_dataset(Path(data), pattern, Path(manifest) if manifest else None, progress)
    samples = label_samples(dataset, loaded, [good] if isinstance(good, str) else good)

    def measure(subject: Model) -> Evaluation:
        cases, warnings = inspect_samples(dataset, samples, subject, bit_depth, progress)
        depth = bit_depth or subject.card.bit_depth
        return Evaluation(model=subject, data=Path(data), bit_depth=depth, cases=cases, warnings=warnings)

    if earlier and set(earlier.card.views) != set(loaded.card.views):
        raise SightgateError(f"Models {earlier.id} and {loaded.id} have different views, so they cannot be compared.")
    evaluation = _paired(measure(earlier), measure(loaded)) if earlier else measure(loaded)
    if report is not None:
        from sightgate.evaluation.report import write_report  # matplotlib is slow to import

        write_report(evaluation, Path(report), progress)
    return evaluation
