"""The support model: logistic regression on a frame's texture and its least usual patches. It only proposes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sightgate.arrays import Flags, Floats, Integers
from sightgate.learning.describe import PATCH_ROWS
from sightgate.learning.space import Space
from sightgate.rules.verdict import GOOD

# How far weights may stray from 0 at the same cost.
_PATCH_SCALE, _TEXTURE_SCALE, _BIAS_SCALE = 0.6, 30.0, 3.0
# So many of a frame's patches count: in a fit the least usual, and in a proposal those most like the class.
_SUSPECTS = 8
_STEPS = 20
_MEMBERS = 4


@dataclass(frozen=True, kw_only=True)
class Support:
    """Its methods take what `describe` gave, stacked: (frames, rows, features)."""

    classes: list[str]
    space: Space
    # A column for each class: the bias, the texture's weights, and those of a patch.
    weights: Floats
    # What it was fitted on, with the classes as numbers.
    described: Floats
    labels: Integers

    def propose(self, described: Floats) -> list[str]:
        return [self.classes[number] for number in self.chances(described).argmax(axis=1)]

    def chances(self, described: Floats) -> Floats:
        """(frames, classes). They rank frames, and are not calibrated."""
        return _Frames.of(described, self.space, self.classes, PATCH_ROWS).chances(self.weights)

    def votes(self, described: Floats, rng: np.random.Generator) -> Floats:
        """(members, frames, classes): the chances by a committee, each fitted on a random half of every class."""
        known = _Frames.of(self.described, self.space, self.classes, _SUSPECTS)
        asked = _Frames.of(described, self.space, self.classes, PATCH_ROWS)
        by_class = [np.flatnonzero(self.labels == number) for number in range(len(self.classes))]
        halves = (np.concatenate([rng.permutation(rows)[::2] for rows in by_class]) for _ in range(_MEMBERS))
        return np.stack([asked.chances(_fit(known.only(half), self.labels[half])) for half in halves])


def fit_support(described: Floats, labels: Sequence[str]) -> Support:
    """One frame is enough. The same frames and labels give the same model."""
    classes = sorted(set(labels))
    numbers = np.array([classes.index(label) for label in labels])
    space = Space.of(described, numbers, np.array([label == GOOD for label in labels]))
    weights = _fit(_Frames.of(described, space, classes, _SUSPECTS), numbers)
    return Support(classes=classes, space=space, weights=weights, described=described, labels=numbers)


@dataclass(frozen=True)
class _Frames:
    textures: Floats  # (frames, 1 + dimensions)
    patches: Floats  # (frames, patches, features)
    # The classes that one patch is enough to show: the defects, where there is a good class to tell them from.
    is_local: Flags

    @classmethod
    def of(cls, described: Floats, space: Space, classes: Sequence[str], most: int) -> _Frames:
        is_local = np.array([GOOD in classes and name != GOOD for name in classes])
        # Beside a good class, texture may tell only parts and light apart. It counts as far as it tells classes apart.
        trust = space.told_by_texture if is_local.any() else 1.0
        scale = 1 + _TEXTURE_SCALE * trust**2
        textures = np.hstack([np.full((len(described), 1), _BIAS_SCALE, np.float32), scale * space.textures(described)])
        patches = space.patches(described, most) if is_local.any() else np.zeros((len(described), 1, 1), np.float32)
        return cls(textures, _PATCH_SCALE * (1 - trust) ** 2 * patches, is_local)

    def only(self, rows: Integers) -> _Frames:
        return _Frames(self.textures[rows], self.patches[rows], self.is_local)

    def forward(self, weights: Floats) -> tuple[Floats, Floats]:
        """Log chances as (frames, classes), and each patch's share in them as (frames, patches, classes)."""
        of_texture, of_patch = np.split(weights, [self.textures.shape[1]])
        evidence = np.tensordot(self.patches, of_patch, axes=1).astype(float)
        strongest = np.sort(evidence, axis=1)[:, -_SUSPECTS:]
        pooled = strongest[:, -1:] + np.log(np.exp(strongest - strongest[:, -1:]).sum(axis=1, keepdims=True))
        logits = self.textures @ of_texture + self.is_local * (pooled[:, 0] - np.log(_SUSPECTS))
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), self.is_local * np.exp(evidence - pooled)

    def chances(self, weights: Floats) -> Floats:
        return np.asarray(np.exp(self.forward(weights)[0]))


def _fit(frames: _Frames, labels: Integers) -> Floats:
    targets = np.eye(len(frames.is_local), dtype=np.float32)[labels]
    patches = frames.patches.reshape(-1, frames.patches.shape[2])
    shape = (frames.textures.shape[1] + patches.shape[1], targets.shape[1])

    def loss(flat: Floats) -> tuple[float, Floats]:
        log_chances, shares = frames.forward(flat.reshape(shape).astype(np.float32))
        errors = (np.exp(log_chances) - targets).astype(np.float32)
        by_patch = (shares * errors[:, None]).astype(np.float32).reshape(len(patches), -1)
        slope = np.vstack([frames.textures.T @ errors, patches.T @ by_patch])
        return float(flat @ flat / 2 - (log_chances * targets).sum()), flat + slope.ravel()

    fitted = minimize(loss, np.zeros(shape).ravel(), method="L-BFGS-B", jac=True, options={"maxiter": _STEPS})
    return np.asarray(fitted.x, np.float32).reshape(shape)
