"""How good a map is: against the marked defect, and against the model itself."""

from dataclasses import dataclass

import cv2
import numpy as np

from sightgate.arrays import Flags, Floats
from sightgate.attribution.subject import Subject
from sightgate.imaging.regions import mask_of
from sightgate.rules.judge import Evidence
from sightgate.rules.verdict import GOOD
from sightgate.runtime.preprocess import PATCH, Size

# Of the frame's pixels. Most defects are small, so the steps double.
SHARES = (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64)
_CELL = PATCH // 4


def stretch(heat: Floats, size: Size) -> Floats:
    """As the overlay does."""
    return np.asarray(cv2.resize(heat.astype(np.float32), size, interpolation=cv2.INTER_CUBIC))


def peak_is_inside(heat: Floats, marked: Flags) -> bool:
    """A flat map has no peak."""
    level = stretch(heat, Size(*marked.shape[::-1]))
    return bool(np.ptp(heat) > 0 and marked.flat[level.argmax()])


def iou(heat: Floats, marked: Flags) -> float:
    """Of the mask that reviewers and subscribers get."""
    size = Size(*marked.shape[::-1])
    found = cv2.resize(mask_of(heat, size), size, interpolation=cv2.INTER_NEAREST) > 0
    return float((found & marked).sum() / max(1, (found | marked).sum()))


def most_relevant(heat: Floats, size: Size, share: float) -> Floats:
    """1 on that share of the frame where the map is highest, in small cells. Ties are broken at random."""
    level = stretch(heat, size)
    cells = cv2.resize(level, (size.width // _CELL, size.height // _CELL), interpolation=cv2.INTER_AREA)
    order = np.lexsort((np.random.default_rng(0).random(cells.size), -cells.ravel()))
    chosen = np.zeros(cells.size, np.float32)
    chosen[order[: round(share * cells.size)]] = 1
    return chosen.reshape(cells.shape)


def deletion(subject: Subject, heat: Floats) -> float:
    """How far the score falls when the most relevant pixels are covered, on average over SHARES."""
    covered = (subject.showing(1 - most_relevant(heat, Size.of(subject.pixels), share)) for share in SHARES)
    scores = [subject.score(subject.evidence(pixels)) for pixels in covered]
    return subject.score(subject.scored.evidence) - float(np.mean(scores))


@dataclass(frozen=True)
class Revealed:
    """The model's answer with none of the frame shown, with each of SHARES, and with all of it."""

    entropy: tuple[float, ...]
    same_answer: tuple[bool, ...]

    @property
    def share_needed(self) -> float:
        """From this share on, the answer is that of the whole frame."""
        last_other = max((step for step, same in enumerate(self.same_answer) if not same), default=-1)
        return (0.0, *SHARES, 1.0)[last_other + 1]


def reveal(subject: Subject, heat: Floats) -> Revealed | None:
    """The pixel-share test. None where it can show nothing, because the answer comes with no defect shown."""

    def is_same(evidence: Evidence) -> bool:
        label = subject.scored.evidence.label
        return (evidence.label == GOOD) == (label == GOOD) if subject.model.card.knows_good else evidence.label == label

    controls = subject.controls(subject.neutral)
    if any(map(is_same, controls)):
        return None
    shown = (subject.showing(most_relevant(heat, Size.of(subject.pixels), share)) for share in SHARES)
    answers = [controls[0], *map(subject.evidence, shown), subject.scored.evidence]
    return Revealed(tuple(answer.entropy for answer in answers), tuple(map(is_same, answers)))
