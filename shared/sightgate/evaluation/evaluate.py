"""`sightgate evaluate`: what a model does to labelled parts that it has not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from sightgate.data.dataset import find_dataset
from sightgate.evaluation.cases import Case, inspect_samples, label_samples
from sightgate.evaluation.metrics import Estimate, Rate, auroc, calibration_error, rate, reliability
from sightgate.imaging.decode import check_bit_depth
from sightgate.imaging.files import printable
from sightgate.inspection import AnyPath
from sightgate.progress import SILENT, Progress
from sightgate.rules.verdict import GOOD, Outcome
from sightgate.runtime.model import Model, load

NOT_SCORED = "(not scored)"


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Rates count cases: a photo, or one photo of each view. A figure that the data cannot give is None."""

    model: Model = field(repr=False)
    data: Path
    bit_depth: int
    cases: Sequence[Case] = field(repr=False)
    warnings: Sequence[str]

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


def evaluate(
    model: Model | AnyPath,
    data: AnyPath,
    *,
    report: AnyPath | None = None,
    good: Sequence[str] | None = None,
    pattern: str | None = None,
    manifest: AnyPath | None = None,
    bit_depth: int | None = None,
    progress: Progress = SILENT,
) -> Evaluation:
    """Measure on `data`'s test split, or on all of it if it has none. `report` is an HTML file to write."""
    check_bit_depth(bit_depth)
    loaded = model if isinstance(model, Model) else load(model)
    pattern = pattern or (None if manifest else loaded.card.training.pattern)
    dataset = find_dataset(Path(data), pattern, Path(manifest) if manifest else None, progress)
    samples = label_samples(dataset, loaded, [good] if isinstance(good, str) else good)
    cases, warnings = inspect_samples(dataset, samples, loaded, bit_depth, progress)
    depth = bit_depth or loaded.card.bit_depth
    evaluation = Evaluation(model=loaded, data=Path(data), bit_depth=depth, cases=cases, warnings=warnings)
    if report is not None:
        from sightgate.evaluation.report import write_report  # matplotlib is slow to import

        write_report(evaluation, Path(report), progress)
    return evaluation
