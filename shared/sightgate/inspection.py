"""`sightgate inspect`: a result for every file, readable or not."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from sightgate.arrays import Floats, Pixels
from sightgate.data.manifest import read_manifest
from sightgate.data.pattern import Identity, NamePattern
from sightgate.errors import SightgateError, UnreadableImageError
from sightgate.imaging.decode import check_bit_depth, read_image
from sightgate.imaging.files import printable, walk_files
from sightgate.parallel import stream_map
from sightgate.progress import SILENT, Progress
from sightgate.rules.domain import check_domain
from sightgate.rules.judge import Evidence, apply_policy, judge_frame, judge_part, unknown_view, unreadable
from sightgate.rules.verdict import Outcome, Reason, Verdict, hold
from sightgate.runtime.model import Model, Scored, load
from sightgate.runtime.preprocess import Size, measure, prepare, thumbnail

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Result:
    """With several views, the outcome, label and reasons are those of the whole part."""

    path: Path
    outcome: Outcome
    label: str | None
    reasons: tuple[Reason, ...]
    view: str | None = None
    evidence: Evidence | None = None
    heat: Floats | None = field(default=None, repr=False, compare=False)
    # Recognises a copy of a training frame.
    thumbnail: Floats | None = field(default=None, repr=False, compare=False)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.outcome, self.label, self.reasons)

    @property
    def defect_score(self) -> float | None:
        return self.evidence.defect_score if self.evidence else None

    def with_verdict(self, verdict: Verdict) -> "Result":
        return replace(self, outcome=verdict.outcome, label=verdict.label, reasons=verdict.reasons)

    def as_json(self) -> dict[str, Any]:
        measures = ("novelty", "confidence", "entropy", "spread", "disagreement", "probabilities", "members")
        evidence = asdict(self.evidence) if self.evidence else {}
        return {
            "path": printable(self.path),
            "outcome": self.outcome.value,
            "label": self.label,
            "defect_score": self.defect_score,
            "reasons": [str(reason) for reason in self.reasons],
            "view": self.view,
        } | {name: evidence.get(name) for name in measures}


def inspect(
    model: Model | AnyPath,
    paths: AnyPath | Iterable[AnyPath],
    *,
    pattern: str | None = None,
    manifest: AnyPath | None = None,
    bit_depth: int | None = None,
    progress: Progress = SILENT,
) -> Iterator[Result]:
    """Yield a result for each file, and each file below each folder, in order.

    A model with several views needs each file's part and view: from its own pattern, `pattern` or `manifest`.
    """
    check_bit_depth(bit_depth)
    loaded = model if isinstance(model, Model) else load(model)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    files = [file for path in given for file in (walk_files(path) if path.is_dir() else [path])]
    if len(loaded.card.views) == 1:
        return inspect_cases(loaded, [(file, "", number) for number, file in enumerate(files)], bit_depth, progress)
    identities = _identify(files, pattern or loaded.card.training.pattern, Path(manifest) if manifest else None)
    frames = [
        (file, found.view, (found.scope, found.part)) if found else (file, "", file)
        for file, found in zip(files, identities, strict=True)
    ]
    return inspect_cases(loaded, frames, bit_depth, progress)


def inspect_cases(
    model: Model, frames: Sequence[tuple[Path, str, Hashable]], bit_depth: int | None, progress: Progress
) -> Iterator[Result]:
    """`frames` are (file, view, case). The frames of one case are judged together, as one part."""
    views, policy = list(model.card.views), model.card.policy

    def inspect_frame(frame: tuple[Path, str, Hashable]) -> Result:
        return _inspect_frame(model, frame[0], frame[1] if len(views) > 1 else views[0], bit_depth)

    results = progress.track(stream_map(inspect_frame, frames), "Inspecting", len(frames))
    if len(views) == 1:
        return (result.with_verdict(apply_policy(result.verdict, policy)) for result in results)
    by_case = defaultdict(list)
    judged = [(case, result) for result, (_, _, case) in zip(results, frames, strict=True)]
    for case, result in judged:
        by_case[case].append((result.view or "unknown", result.verdict))
    return (result.with_verdict(apply_policy(judge_part(by_case[case], views), policy)) for case, result in judged)


def _inspect_frame(model: Model, path: Path, view: str, bit_depth: int | None) -> Result:
    blank = Result(path=path, outcome=Outcome.REVIEW, label=None, reasons=(), view=view or None)
    if view not in model.card.views:
        return blank.with_verdict(hold(unknown_view(view, list(model.card.views))))
    try:
        pixels = read_image(path, bit_depth or model.card.bit_depth)
    except UnreadableImageError as error:
        return blank.with_verdict(hold(unreadable(error)))
    verdict, scored = inspect_pixels(model, pixels, view)
    if not scored.evidence.is_finite:
        return blank.with_verdict(verdict)
    return replace(blank, evidence=scored.evidence, heat=scored.heat, thumbnail=thumbnail(pixels)).with_verdict(verdict)


def inspect_pixels(model: Model, pixels: Pixels, view: str) -> tuple[Verdict, Scored]:
    """One decoded frame's verdict, before the part's other views and the risk level have their say."""
    card = model.card.views[view]
    prepared = prepare(pixels, card.size)
    scored = model.score(prepared, view)
    doubts = check_domain(measure(prepared, Size.of(pixels)), card.domain)
    return judge_frame(scored.evidence, card.limits, doubts), scored


def _identify(files: Sequence[Path], pattern: str | None, manifest: Path | None) -> list[Identity | None]:
    if manifest is not None:
        entries = read_manifest(manifest, manifest.parent)
        listed = {entry.path.resolve(): Identity(entry.part, entry.view or "") for entry in entries}
        return [listed.get(file.resolve()) for file in files]
    if pattern is None:
        raise SightgateError("This model judges parts from several views. Give --pattern or --manifest to name them.")
    names = NamePattern(pattern)
    return [names.identify(printable(file.absolute().as_posix())) for file in files]
