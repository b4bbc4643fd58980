"""Small heads on one backbone's (patches, features) array.

A class head ends in a linear layer over hidden units, so its Monte Carlo dropout samples are one product of
stored masks with the units' contributions, and its heat map is that layer applied to each patch.
"""

from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Floats

TOP_PATCHES = 4
SIGNATURE_DIMENSIONS = 24
_PATCHES_AT_ONCE = 1024


def _in_runs(features: Floats) -> list[Floats]:
    """So that a head's working memory does not grow with the frame."""
    return [features[start : start + _PATCHES_AT_ONCE] for start in range(0, len(features), _PATCHES_AT_ONCE)]


@dataclass(frozen=True, kw_only=True)
class PatchHead:
    """Finds local defects: two layers on each patch, pooled over the top patches. Good has the logit 0.

    It holds one small network for each cross-fitting fold and averages their pooled logits.
    """

    # The share of the frame's mean that is taken from each patch.
    centring: Floats  # (folds, 1, 1)
    hidden_weights: Floats  # (folds, features, units)
    hidden_bias: Floats  # (folds, 1, units)
    weights: Floats  # (folds, units, classes)
    bias: Floats  # (folds, 1, classes)
    masks: Floats  # (folds, samples, units)

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """Logits as (samples, classes) and as (patches, classes)."""
        shift = self.hidden_bias - self.centring * (features.mean(axis=0)[None] @ self.hidden_weights)

        def hidden(patches: Floats) -> Floats:
            units: Floats = patches @ self.hidden_weights
            units += shift
            np.maximum(units, 0, out=units)
            return units

        patch_logits = np.concatenate([hidden(some) @ self.weights for some in _in_runs(features)], axis=1) + self.bias
        top = np.argpartition(patch_logits, -TOP_PATCHES, axis=1)[:, -TOP_PATCHES:]
        pooled = hidden(features[top.reshape(len(top), -1)]).reshape(*top.shape, -1).mean(axis=1)
        samples = self.masks @ (pooled.transpose(0, 2, 1) * self.weights) + self.bias
        return samples.mean(axis=0), patch_logits.mean(axis=0)


def describe_texture(features: Floats) -> Floats:
    return np.concatenate([features.mean(axis=0), features.std(axis=0)])


@dataclass(frozen=True, kw_only=True)
class TextureHead:
    """Tells classes apart by the mean and spread of a frame's features, for data with no good class."""

    origin: Floats  # (2 * features,)
    whitening: Floats  # (2 * features, units)
    weights: Floats  # (units, classes)
    bias: Floats  # (classes,)
    masks: Floats  # (samples, units)
    # Tells marked patches from the rest of their frame. It changes no logit, and is zero for a class with no marks.
    locator: Floats  # (features, classes)

    def __call__(self, features: Floats) -> tuple[Floats, Floats]:
        """Logits as (samples, classes), and as (patches, classes) how much each patch shows each class."""
        texture = describe_texture(features)
        samples = self.masks * ((texture - self.origin) @ self.whitening) @ self.weights + self.bias
        mean, spread = np.split(texture, 2)
        # Each patch's share of the texture: these rows average to it.
        shares = np.hstack([features, (features - mean) ** 2 / (spread + 1e-6)])
        logits = (shares - self.origin) @ (self.whitening @ self.weights) + self.bias
        lead = logits - logits.mean(axis=1, keepdims=True)
        return samples, np.where(self.locator.any(axis=0), (features - mean) @ self.locator, lead)


@dataclass(frozen=True, kw_only=True)
class NoveltyHead:
    """Distance, in whitened features, to the nearest of a bounded set of known patches."""

    origin: Floats  # (features,)
    whitening: Floats  # (features, dimensions)
    coreset: Floats  # (dimensions, known patches)
    half_norms: Floats  # (known patches,)

    def __call__(self, features: Floats) -> tuple[float, Floats]:
        """Log distance of the frame, and of each patch."""
        squared = np.concatenate([self._squared_distances(some) for some in _in_runs(features)])
        # The offset keeps the logarithm steady where a patch all but equals a known one.
        distances = 0.5 * np.log(np.maximum(squared, 0) + 1)
        return float(np.partition(distances, -TOP_PATCHES)[-TOP_PATCHES:].mean()), distances

    def _squared_distances(self, features: Floats) -> Floats:
        points = (features - self.origin) @ self.whitening
        closeness = points @ self.coreset
        closeness -= self.half_norms
        return np.asarray(np.einsum("ij,ij->i", points, points) - 2 * closeness.max(axis=1))

    def signature(self, features: Floats, suspicion: Floats) -> Floats:
        """(2, dimensions): the whole frame and its most suspect patches, along the main whitened directions."""
        suspect = features[np.argpartition(suspicion, -TOP_PATCHES)[-TOP_PATCHES:]]
        return self.place(np.stack([features.mean(axis=0), suspect.mean(axis=0)]))

    def place(self, pooled: Floats) -> Floats:
        return np.asarray((pooled - self.origin) @ self.whitening[:, -SIGNATURE_DIMENSIONS:])


@dataclass(frozen=True, kw_only=True)
class LayoutHead:
    """Sees a missing or extra feature, where every patch looks sound.

    The mean of a frame's features counts its kinds of patch, wherever they lie. Good frames agree on some counts.
    """

    origin: Floats  # (features,)
    axes: Floats  # (features, directions)

    def __call__(self, features: Floats) -> float:
        """How far those counts are off: their root mean square, in standard deviations."""
        return float(np.sqrt(np.square((features.mean(axis=0) - self.origin) @ self.axes).mean()))


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One member's uncalibrated output for one frame."""

    logits: Floats  # (samples, classes)
    novelty: float
    layout: float

    def as_rows(self) -> Floats:
        """(samples, the logits and then the novelty and the layout)."""
        return np.asarray(np.c_[self.logits, np.tile([self.novelty, self.layout], (len(self.logits), 1))])

    @classmethod
    def of_rows(cls, rows: Floats) -> "Reading":
        return cls(logits=rows[:, :-2], novelty=float(rows[0, -2]), layout=float(rows[0, -1]))


@dataclass(frozen=True, kw_only=True)
class Maps:
    logits: Floats  # (patches, classes)
    novelty: Floats  # (patches,)
    signature: Floats  # (2, dimensions)


@dataclass(frozen=True)
class Heads:
    classes: PatchHead | TextureHead
    novelty: NoveltyHead
    # None with no good class, where nothing passes.
    layout: LayoutHead | None

    def __call__(self, features: Floats) -> tuple[Reading, Maps]:
        logits, patch_logits = self.classes(features)
        novelty, patch_novelty = self.novelty(features)
        signature = self.novelty.signature(features, patch_logits.max(axis=1))
        maps = Maps(logits=patch_logits, novelty=patch_novelty, signature=signature)
        return Reading(logits=logits, novelty=novelty, layout=self.layout(features) if self.layout else 0.0), maps
