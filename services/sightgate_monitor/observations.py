"""From events to what the monitors take."""

import hashlib
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sightgate.adapters.catalogue import Catalogue
from sightgate.errors import ModelError
from sightgate.events.convert import seconds, signature_from_wire
from sightgate.events.products import is_product_known, scope
from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.monitors.block import Block, Signals
from sightgate.rules.monitors.watch import Terms
from sightgate.v1 import events_pb2 as pb

_INPUTS = tuple(f.name for f in pb.FrameStats.DESCRIPTOR.fields if f.type == f.TYPE_DOUBLE and not f.is_repeated)
_SCORES = ("defect_score", "novelty")
# Two rows of float16.
_SIGNATURE_BYTES_PER_FEATURE = 4


def observe(decision: pb.Decision) -> Iterator[pb.FrameObserved]:
    """Each frame keeps its own outcome, so a stopped line or a cautious risk level changes no rate."""
    is_late = any(reason.code == "late" for reason in decision.reasons)
    for result in decision.frames if decision.revision == 1 else ():
        if not result.frame.is_case:
            observed = pb.FrameObserved(result=result, outcome=decision.outcome, model=decision.model)
            observed.result.ClearField("heat")
            if not is_product_known(decision):
                # It still shows that the camera works.
                observed.result.ClearField("outcome")
            elif is_late and not result.outcome:
                observed.result.outcome = pb.OUTCOME_REVIEW
            yield observed


class Subject(NamedTuple):
    """What a camera has a baseline for."""

    scope: str
    model: str


def subject_of(event: pb.FrameObserved) -> Subject:
    return Subject(scope(event.result.frame), event.model)


def captured_at(result: pb.FrameResult) -> float:
    return seconds(result.frame.captured_at)


def picture_of(event: pb.FrameObserved) -> str:
    """Equal for equal pictures. The statistics are, even if the camera writes the time into each file."""
    if event.result.HasField("stats"):
        return hashlib.sha256(event.result.stats.SerializeToString(deterministic=True)).hexdigest()[:16]
    # Under a model, a frame that was not measured does not pass.
    return "" if event.model else event.result.frame.key.rpartition("-")[2]


def block_of(results: Sequence[pb.FrameResult], model: str) -> Block:
    """`results` are in the order of capture. With no model, there are only image statistics."""
    outcomes = Counter(result.outcome for result in results)
    measured = [result for result in results if result.HasField("stats") and (result.HasField("evidence") or not model)]
    # One spoiled signature costs its frame, and not all that was learned.
    features = statistics.mode([len(result.signature) for result in measured] or [0]) // _SIGNATURE_BYTES_PER_FEATURE
    signals = Signals(_INPUTS, _SCORES if model else (), features)
    values = np.full((len(measured), len(signals.named) + features), np.nan, np.float32)
    with np.errstate(over="ignore"):
        for row, result in zip(values, measured, strict=True):
            stats, evidence = result.stats, result.evidence
            named = [getattr(stats, name) for name in _INPUTS] + [getattr(evidence, name) for name in signals.scores]
            row[: len(named)] = named
            if features and len(result.signature) == features * _SIGNATURE_BYTES_PER_FEATURE:
                row[len(named) :] = signature_from_wire(result.signature)[0]
    return Block(
        seconds_per_frame=(captured_at(results[-1]) - captured_at(results[0])) / max(1, len(results) - 1),
        judged=len(results) - outcomes[pb.OUTCOME_UNSPECIFIED],
        rejected=outcomes[pb.OUTCOME_REJECT],
        held=outcomes[pb.OUTCOME_REVIEW],
        signals=signals,
        values=values[np.isfinite(values).all(axis=1)],
    )


def terms_of(catalogue: Catalogue, recipe: str, view: str) -> Terms:
    """A camera whose recipe is lost is still watched, by the defaults."""
    try:
        release = catalogue.release(recipe)
    except ModelError:
        return Terms(view=view, settings=MonitorSettings(), ranges={})
    ranges = release.card.views[view].domain.ranges() if release.card and view in release.card.views else {}
    return Terms(view=view, settings=release.recipe.monitor, ranges=ranges, product=release.recipe.product or "")
