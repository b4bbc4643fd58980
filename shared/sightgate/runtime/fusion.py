"""Members' readings to calibrated evidence and a heat map."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sightgate.arrays import Floats
from sightgate.rules.cluster import Cluster
from sightgate.rules.judge import Evidence, MemberAnswer
from sightgate.rules.verdict import GOOD
from sightgate.runtime.heads import Maps, Reading

# With no good class, a new kind of defect shows more in the logits than in any one patch.
_PATCH_NOVELTY_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class MemberCalibration:
    """The member's log-odds of a defect are linear in its class head's logit and its novelty."""

    name: str
    head_weight: float
    novelty_weight: float
    bias: float
    # Added to the logit for drawn defects, which counts for less where real ones say more.
    drawn_offset: float
    # Sharpens or softens the choice among defect classes.
    class_scale: float
    # Two signs of a defect that no label taught, each as (mean, deviation) over known frames.
    usual_novelty: tuple[float, float]
    usual_drawn: tuple[float, float] | None
    # With no good class, the second sign is the distance from the cluster of the likeliest class.
    clusters: tuple[Cluster, ...] = ()
    usual_distance: tuple[float, float] | None = None

    def log_odds(self, logits: Floats, novelty: float | Floats) -> Floats:
        odds: Floats = (
            self.head_weight * any_defect(logits, self.drawn_offset) + self.novelty_weight * novelty + self.bias
        )
        return odds

    def strangeness(self, reading: Reading) -> float:
        """How unlike the known frames this one is, in their standard deviations."""
        logits, novelty = reading.logits.mean(axis=0), _standard(reading.novelty, self.usual_novelty)
        if self.usual_drawn is not None:
            return (novelty + _standard(float(logits[-1]), self.usual_drawn)) / 2
        assert self.usual_distance is not None
        distance = _standard(distance_from_class(logits, self.clusters), self.usual_distance)
        return _PATCH_NOVELTY_SHARE * novelty + (1 - _PATCH_NOVELTY_SHARE) * distance


@dataclass(frozen=True, kw_only=True)
class Fusion:
    """`classes` are the defect classes. A patch head has one more output, for drawn defects, that names none."""

    knows_good: bool
    classes: tuple[str, ...]
    members: tuple[MemberCalibration, ...]
    # The members' mean log-odds, rescaled: together they may be surer than each alone.
    scale: float
    bias: float
    calibrated: bool

    def evidence(self, readings: Sequence[Reading]) -> Evidence:
        pairs = list(zip(self.members, readings, strict=True))
        novelty = sum(member.strangeness(reading) for member, reading in pairs) / len(pairs)
        kinds = np.stack([m.class_scale * r.logits[:, : len(self.classes)].astype(float) for m, r in pairs])
        if self.knows_good:
            odds = np.stack([m.log_odds(r.logits.astype(float), r.novelty) for m, r in pairs])
            fused = self.scale * odds.mean(axis=0) + self.bias
            each, together, score = _two_way(odds), _two_way(fused), float(fused.mean())
            kind = softmax(kinds.mean(axis=0)).mean(axis=0)
            good, defective = together.mean(axis=0)
            probabilities = {GOOD: good, **dict(zip(self.classes, defective * kind, strict=True))}
        else:
            each, together, score = softmax(kinds), softmax(self.scale * kinds.mean(axis=0)), novelty
            kind = together.mean(axis=0)
            probabilities = dict(zip(self.classes, kind, strict=True))
        answer = self._answer("", together, kind)
        means = each.mean(axis=1)
        return Evidence(
            label=answer.label,
            defect_label=self.classes[kind.argmax()],
            defect_score=score,
            novelty=novelty,
            layout=sum(reading.layout for reading in readings) / len(readings),
            confidence=answer.confidence,
            entropy=answer.entropy,
            spread=answer.spread,
            disagreement=float(np.ptp(means, axis=0).max()),
            probabilities={name: float(p) for name, p in probabilities.items()} if self.calibrated else {},
            members=tuple(
                self._answer(member.name, samples, softmax(logits).mean(axis=0))
                for member, samples, logits in zip(self.members, each, kinds, strict=True)
            ),
        )

    def _answer(self, name: str, samples: Floats, kind: Floats) -> MemberAnswer:
        mean = samples.mean(axis=0)
        best = int(mean.argmax())
        return MemberAnswer(
            name=name,
            label=GOOD if self.knows_good and best == 0 else self.classes[kind.argmax()],
            confidence=float(mean[best]),
            entropy=float(-(mean * np.log(np.maximum(mean, 1e-300))).sum()),
            spread=float(samples[:, best].std()),
        )

    def heat(self, maps: Sequence[Maps], evidence: Evidence, grid: tuple[int, int]) -> Floats:
        """0 to 1 for each patch: how defective it looks, or with no good class how much it shows the label."""
        if self.knows_good:
            odds = np.mean([m.log_odds(p.logits, p.novelty) for m, p in zip(self.members, maps, strict=True)], axis=0)
            odds = self.scale * odds + self.bias
            # A glaring defect would saturate its surroundings too.
            return _two_way(odds - max(0.0, odds.max() - 4) / 2)[..., 1].reshape(grid)
        shown = np.mean([member.logits[:, self.classes.index(evidence.label)] for member in maps], axis=0)
        # A texture is wider than a patch, and single patches are noisy.
        support = np.maximum(cv2.GaussianBlur(shown.reshape(grid), (0, 0), 0.7), 0)
        heat: Floats = support / max(support.max(), 1e-9)
        return heat


def distance_from_class(logits: Floats, clusters: Sequence[Cluster]) -> float:
    return float(clusters[int(logits.argmax())].distances(logits - logits.mean()))


def _standard(value: float, usual: tuple[float, float]) -> float:
    mean, deviation = usual
    return (value - mean) / deviation


def any_defect(logits: Floats, drawn_offset: float) -> Floats:
    """A patch head's (..., outputs) logits to the logit of any defect."""
    combined: Floats = np.logaddexp(np.logaddexp.reduce(logits[..., :-1], axis=-1), logits[..., -1] + drawn_offset)
    return combined


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def _two_way(log_odds: Floats) -> Floats:
    """Probabilities of (good, defective) along a new last axis."""
    return softmax(np.stack([np.zeros_like(log_odds), log_odds], axis=-1))
