"""What is explained: the served model's score for one frame, and how it changes as pixels are covered."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sightgate.arrays import Floats, Pixels
from sightgate.errors import SightgateError
from sightgate.imaging.regions import MASK_SIDE
from sightgate.rules.judge import Evidence
from sightgate.runtime.framing import Framed
from sightgate.runtime.model import Model, Scored
from sightgate.runtime.preprocess import PATCH, Size
from sightgate.runtime.tiles import in_pixels, is_tiled, window_about


@dataclass(frozen=True)
class Subject:
    model: Model
    view: str
    framed: Framed
    # What is explained of the prepared frame. Of a tiled one, that is a window around the heat map's peak.
    area: tuple[slice, slice] = (slice(None), slice(None))

    @classmethod
    def of(cls, model: Model, pixels: Pixels, view: str | None = None) -> Subject:
        """From a decoded frame. A model with one view need not be told it."""
        views = model.card.views
        if view is None and len(views) == 1:
            (view,) = views
        if view is None or view not in views:
            asked = "Give the image's with --view." if view is None else f"It has no view {view!r}."
            raise SightgateError(f"The model's views are {', '.join(views)}. {asked}")
        return cls.of_framed(model, view, views[view].prepare(pixels))

    @classmethod
    def of_framed(cls, model: Model, view: str, framed: Framed) -> Subject:
        if not is_tiled(size := Size.of(framed.pixels)):
            return cls(model, view, framed)
        peak = divmod(int(model.score(framed.pixels, view).heat.argmax()), size.grid[1])
        area = in_pixels(*window_about(peak, size.grid))
        return cls(model, view, framed.window(area), area)

    @property
    def pixels(self) -> Pixels:
        return self.framed.pixels

    def over_frame(self, heat: Floats) -> Floats:
        """A map of `pixels` as one of the whole frame."""
        return self.framed.over_frame(heat, MASK_SIDE**2)

    @cached_property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The view's heads and stored frames."""
        return self.model.package.arrays(f"view-{list(self.model.card.views).index(self.view)}.npz")

    @cached_property
    def scored(self) -> Scored:
        return self.model.score(self.pixels, self.view)

    def evidence(self, pixels: Pixels) -> Evidence:
        return self.model.score(pixels, self.view).evidence

    def score(self, evidence: Evidence) -> float:
        """The log-odds of a defect, or with no good class of the label that the whole frame got."""
        if self.model.card.knows_good:
            return evidence.defect_score
        others = dict(evidence.probabilities)
        own = others.pop(self.scored.evidence.label)
        return math.log(max(own, 1e-300)) - math.log(max(sum(others.values()), 1e-300))

    @cached_property
    def neutral(self) -> Pixels:
        """What stands in for covered pixels: the candidate that scores lowest, alone and with its seams.

        No fixed choice will do. Black or a blur is itself a defect to a model that knows what good parts look like.
        """
        smoothed = [cv2.medianBlur(self.pixels, side + 1) for side in (PATCH // 2, PATCH, 2 * PATCH)]
        smoothed.append(cv2.GaussianBlur(self.pixels, (0, 0), PATCH))
        candidates = [np.asarray(pixels, np.uint8) for pixels in smoothed]
        if self.model.card.knows_good:
            candidates += [np.ascontiguousarray(frame[self.area]) for frame in self.arrays["test_frames"]]
        return min(candidates, key=lambda candidate: sum(map(self.score, self.controls(candidate))))

    def controls(self, neutral: Pixels) -> list[Evidence]:
        """For `neutral` alone, and with a scatter of the frame's harmless patches set into it, if it has such."""
        frames, heat = [neutral], self.scored.heat
        if self.model.card.knows_good:
            scatter = np.zeros_like(heat)
            scatter[1::3, 1::3] = (heat <= np.quantile(heat, 0.75))[1::3, 1::3]
            frames.append(_blend(self.pixels, neutral, scatter))
        return [self.evidence(pixels) for pixels in frames]

    def showing(self, kept: Floats) -> Pixels:
        """The frame where `kept` (0 to 1, on any grid) is 1, and the neutral one elsewhere."""
        return _blend(self.pixels, self.neutral, kept)


def _blend(front: Pixels, back: Pixels, kept: Floats) -> Pixels:
    """With soft edges, which look less like a defect."""
    weights = cv2.resize(kept.astype(np.float32), front.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    weights = cv2.GaussianBlur(weights, (0, 0), PATCH / 8)
    return np.asarray(cv2.blendLinear(front, back, weights, 1 - weights), np.uint8)
