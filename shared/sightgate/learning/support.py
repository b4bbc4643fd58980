"""The support model: logistic regression on a frame's texture and its most suspect patches. It only proposes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from sightgate.arrays import Flags, Floats, Integers
from sightgate.learning.space import Space, squared_lengths
from sightgate.rules.verdict import GOOD

# How far weights may stray from 0 at the same cost.
_PATCH_SCALE, _TEXTURE_SCALE, _BIAS_SCALE = 0.6, 30.0, 3.0
# Each round fits on the patches that the round before found most suspect.
_ROUNDS, _STEPS, _SUSPECTS = 3, 10, 4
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
        return _Frames.of(described, self.space, self.classes).chances(self.weights)

    def votes(self, described: Floats, rng: np.random.Generator) -> Floats:
        """(members, frames, classes): the chances by a committee, each fitted on a random half of every class."""
        known, asked = (_Frames.of(rows, self.space, self.classes) for rows in (self.described, described))
        by_class = [np.flatnonzero(self.labels == number) for number in range(len(self.classes))]
        halves = (np.concatenate([rng.permutation(rows)[::2] for rows in by_class]) for _ in range(_MEMBERS))
        return np.stack([asked.chances(_fit(known.only(half), self.labels[half])) for half in halves])


def fit_support(described: Floats, labels: Sequence[str]) -> Support:
    """One frame is enough. The same frames and labels give the same model."""
    classes = sorted(set(labels))
    numbers = np.array([classes.index(label) for label in labels])
    space = Space.of(described, numbers, np.array([label == GOOD for label in labels]))
    weights = _fit(_Frames.of(described, space, classes), numbers)
    return Support(classes=classes, space=space, weights=weights, described=described, labels=numbers)


@dataclass(frozen=True)
class _Frames:
    textures: Floats  # (frames, 1 + dimensions)
    patches: Floats  # (frames, patches, features)
    # The classes that one patch is enough to show: the defects, where there is a good class to tell them from.
    is_local: Flags

    @classmethod
    def of(cls, described: Floats, space: Space, classes: Sequence[str]) -> "_Frames":
        is_local = np.array([GOOD in classes and name != GOOD for name in classes])
        # Beside a good class, texture may tell only parts and light apart. It counts as far as it tells classes apart.
        trust = space.told_by_texture if is_local.any() else 1.0
        scale = 1 + _TEXTURE_SCALE * trust**2
        textures = np.hstack([np.full((len(described), 1), _BIAS_SCALE, np.float32), scale * space.textures(described)])
        patches = space.patches(described) if is_local.any() else np.zeros((len(described), 1, 1), np.float32)
        patches *= _PATCH_SCALE * (1 - trust) ** 2
        return cls(textures, patches, is_local)

    def only(self, rows: Integers) -> "_Frames":
        return _Frames(self.textures[rows], self.patches[rows], self.is_local)

    def narrowed(self, suspicion: Floats) -> "_Frames":
        most = np.argsort(-suspicion, axis=1)[:, :_SUSPECTS]
        return _Frames(self.textures, self.patches[np.arange(len(most))[:, None], most], self.is_local)

    def evidence(self, weights: Floats) -> Floats:
        """(frames, patches, classes)."""
        return np.tensordot(self.patches, weights[self.textures.shape[1] :], axes=1)

    def forward(self, weights: Floats) -> tuple[Floats, Floats]:
        """Log chances as (frames, classes), and each patch's share in them as (frames, patches, classes)."""
        evidence = self.evidence(weights).astype(float)
        peak = evidence.max(axis=1, keepdims=True)
        pooled = peak + np.log(np.exp(evidence - peak).sum(axis=1, keepdims=True))
        logits = self.textures @ weights[: self.textures.shape[1]] + self.is_local * pooled[:, 0]
        return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True), self.is_local * np.exp(evidence - pooled)

    def chances(self, weights: Floats) -> Floats:
        return np.asarray(np.exp(self.forward(weights)[0]))


def _fit(frames: _Frames, labels: Integers) -> Floats:
    targets = np.eye(len(frames.is_local), dtype=np.float32)[labels]
    weights = np.zeros((frames.textures.shape[1] + frames.patches.shape[2], targets.shape[1]), np.float32)

    def loss(flat: Floats, seen: _Frames) -> tuple[float, Floats]:
        log_chances, shares = seen.forward(flat.reshape(weights.shape).astype(np.float32))
        errors = (np.exp(log_chances) - targets).astype(np.float32)
        by_patch = (shares * errors[:, None]).astype(np.float32).reshape(-1, errors.shape[1])
        slope = np.vstack([seen.textures.T @ errors, seen.patches.reshape(len(by_patch), -1).T @ by_patch])
        return float(flat @ flat / 2 - (log_chances * targets).sum()), flat + slope.ravel()

    suspicion = squared_lengths(frames.patches)
    # In a defective frame, what looks most like its class is suspect. In a good one, what looks like any defect.
    sought = np.where(frames.is_local[labels, None], targets, frames.is_local)[:, None] > 0
    for _ in range(_ROUNDS):
        suspects = (frames.narrowed(suspicion),)
        fitted = minimize(loss, weights.ravel().astype(float), suspects, "L-BFGS-B", True, options={"maxiter": _STEPS})
        weights = fitted.x.reshape(weights.shape).astype(np.float32)
        suspicion = frames.evidence(weights).max(axis=2, where=sought, initial=-np.inf)
    return weights
