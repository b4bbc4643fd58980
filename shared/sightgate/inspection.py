"""`sightgate inspect`: a result for every file, readable or not."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from sightgate.arrays import Floats, Pixels
from sightgate.data.manifest import Entry, read_manifest
from sightgate.data.pattern import Identity, NamePattern
from sightgate.device.choice import DeviceError, load
from sightgate.errors import SightgateError, UnreadableImageError
from sightgate.imaging.decode import check_bit_depth, read_image
from sightgate.imaging.files import printable, walk_files
from sightgate.parallel import stream_map
from sightgate.progress import SILENT, Progress
from sightgate.rules.domain import FrameStats, check_domain, check_metadata
from sightgate.rules.judge import Evidence, apply_policy, judge_frame, judge_part, unknown_view, unreadable
from sightgate.rules.verdict import Outcome, Reason, Verdict, hold
from sightgate.runtime.model import Model, Scored
from sightgate.runtime.preprocess import measure, thumbnail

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
    stats: FrameStats | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)
    # This frame's own, before the part's other views and the risk level have their say.
    frame_verdict: Verdict
    heat: Floats | None = field(default=None, repr=False, compare=False)
    # Recognises a copy of a training frame.
    thumbnail: Floats | None = field(default=None, repr=False, compare=False)

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.outcome, self.label, self.reasons)

    @property
    def defect_score(self) -> float | None:
        return self.evidence.defect_score if self.evidence else None

    def with_verdict(self, verdict: Verdict) -> Result:
        return replace(self, outcome=verdict.outcome, label=verdict.label, reasons=verdict.reasons)

    def as_json(self) -> dict[str, Any]:
        measures = ("novelty", "layout", "confidence", "entropy", "spread", "disagreement", "probabilities", "members")
        evidence = asdict(self.evidence) if self.evidence else {}
        return {
            "path": printable(self.path),
            "outcome": self.outcome.value,
            "label": self.label,
            "defect_score": self.defect_score,
            "reasons": [str(reason) for reason in self.reasons],
            "view": self.view,
            "stats": asdict(self.stats) if self.stats else None,
        } | {name: evidence.get(name) for name in measures}


def inspect(
    model: Model | AnyPath,
    paths: AnyPath | Iterable[AnyPath],
    *,
    pattern: str | None = None,
    manifest: AnyPath | None = None,
    metadata: Mapping[str, str] | None = None,
    bit_depth: int | None = None,
    progress: Progress = SILENT,
) -> Iterator[Result]:
    """Yield a result for each file, and each file below each folder, in order.

    A model with several views needs each file's part and view: from its own pattern, `pattern` or `manifest`.
    What `metadata` and the manifest's further columns declare is checked against what the model was verified for.
    """
    check_bit_depth(bit_depth)
    loaded = model if isinstance(model, Model) else load(model)
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    files = [file for path in given for file in (walk_files(path) if path.is_dir() else [path])]
    listed = {e.path.resolve(): e for e in read_manifest(Path(manifest), Path(manifest).parent)} if manifest else {}
    entries = [listed.get(file.resolve()) for file in files] if manifest else None
    declared = dict.fromkeys(files, metadata or {})
    declared |= {file: {**declared[file], **e.metadata} for file, e in zip(files, entries or (), strict=False) if e}
    if len(loaded.card.views) == 1:
        return inspect_cases(loaded, [(file, "", n) for n, file in enumerate(files)], bit_depth, progress, declared)
    identities = _identify(files, pattern or loaded.card.training.pattern, entries)
    frames = [
        (file, found.view, (found.scope, found.part)) if found else (file, "", file)
        for file, found in zip(files, identities, strict=True)
    ]
    return inspect_cases(loaded, frames, bit_depth, progress, declared)


def inspect_cases(
    model: Model,
    frames: Sequence[tuple[Path, str, Hashable]],
    bit_depth: int | None,
    progress: Progress,
    metadata: Mapping[Path, Mapping[str, str]],
) -> Iterator[Result]:
    """`frames` are (file, view, case). The frames of one case are judged together, as one part."""
    views, policy = list(model.card.views), model.card.policy
    given = [{name.lower() for name in declared} for declared in metadata.values()]
    if unchecked := [name for name in model.card.metadata if any(name not in names for names in given)]:
        progress.note(f"Not checked where it is not declared: the frames' {', '.join(unchecked)}.")
    if model.engine:
        progress.note(f"The model runs on {model.engine}.")

    def inspect_frame(frame: tuple[Path, str, Hashable]) -> Result:
        path, view, _ = frame
        return _inspect_frame(model, path, view if len(views) > 1 else views[0], bit_depth, metadata[path])

    results = progress.track(stream_map(inspect_frame, frames), "Inspecting", len(frames))
    if len(views) == 1:
        return (result.with_verdict(apply_policy(result.verdict, policy)) for result in results)
    by_case = defaultdict(list)
    judged = [(case, result) for result, (_, _, case) in zip(results, frames, strict=True)]
    for case, result in judged:
        by_case[case].append((result.view or "unknown", result.verdict))
    return (result.with_verdict(apply_policy(judge_part(by_case[case], views), policy)) for case, result in judged)


def _inspect_frame(model: Model, path: Path, view: str, bit_depth: int | None, metadata: Mapping[str, str]) -> Result:
    def result(verdict: Verdict) -> Result:
        return Result(path=path, view=view or None, metadata=metadata, frame_verdict=verdict, **vars(verdict))

    if view not in model.card.views:
        return result(hold(unknown_view(view, list(model.card.views))))
    try:
        pixels = read_image(path, bit_depth or model.card.bit_depth)
    except UnreadableImageError as error:
        return result(hold(unreadable(error)))
    try:
        verdict, scored, stats = _examine(model, pixels, view, metadata)
    except DeviceError as error:
        return result(hold(Reason("error", f"scoring failed: {error}")))
    if not scored.evidence.is_finite:
        return result(verdict)
    return replace(
        result(verdict), evidence=scored.evidence, stats=stats, heat=scored.heat, thumbnail=thumbnail(pixels)
    )


def inspect_pixels(
    model: Model, pixels: Pixels, view: str, metadata: Mapping[str, str] | None = None
) -> tuple[Verdict, Scored]:
    """One decoded frame's verdict, before the part's other views and the risk level have their say."""
    return _examine(model, pixels, view, metadata or {})[:2]


def _examine(
    model: Model, pixels: Pixels, view: str, metadata: Mapping[str, str]
) -> tuple[Verdict, Scored, FrameStats]:
    card = model.card.views[view]
    framed = card.prepare(pixels)
    scored, stats = model.score(framed.pixels, view), measure(framed.pixels, framed.original)
    scored = replace(scored, heat=framed.over_frame(scored.heat))
    doubts = check_metadata(metadata, model.card.metadata, complete=False)
    doubts += check_domain(stats, card.domain) + framed.doubts
    return judge_frame(scored.evidence, card.limits, doubts, stats.brightness, scored.signature), scored, stats


def _identify(
    files: Sequence[Path], pattern: str | None, entries: Sequence[Entry | None] | None
) -> list[Identity | None]:
    if entries is not None:
        return [Identity(entry.part, entry.view or "") if entry else None for entry in entries]
    if pattern is None:
        raise SightgateError("This model judges parts from several views. Give --pattern or --manifest to name them.")
    names = NamePattern(pattern)
    return [names.identify(printable(file.absolute().as_posix())) for file in files]
