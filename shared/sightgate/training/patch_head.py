"""Fitting the patch head: every fold's network at once, on shared batches, each blind to its own fold."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from sightgate.arrays import Flags, Floats, Integers
from sightgate.progress import Progress
from sightgate.runtime.heads import TOP_PATCHES, PatchHead
from sightgate.training import dropout
from sightgate.training.feature_file import FeatureFile

UNITS = 64
BATCH = 40
_NEW_WEIGHT = 3.0
# Only these patches of a frame are back-propagated: the most suspect, the most marked, and some at random.
_SUSPECT, _MARKED, _RANDOM = 8, 8, 16


@dataclass(frozen=True, kw_only=True)
class Lessons:
    """What the head learns from, by example. Class 0 is good, and -1 leaves an example out."""

    classes: Integers
    folds: Integers
    marks: Floats
    exact: Flags
    outputs: int
    # Where a head is continued: the examples that it has not learnt yet.
    is_new: Flags


@dataclass(frozen=True)
class Start:
    """A head to continue from, and for each new output the head's own, or -1."""

    head: PatchHead
    outputs: Integers


def fit_patch_head(
    file: FeatureFile,
    means: Floats,
    lessons: Lessons,
    folds: int,
    steps: int,
    rng: np.random.Generator,
    progress: Progress,
    start: Start | None = None,
) -> PatchHead:
    chances = _balanced_chances(lessons.classes, lessons.is_new)
    # Taking away the frame's mean keeps the head from recognising parts and exposures. Real defects may cover
    # the frame, so with those only half of it goes.
    centring = 0.5 if ((lessons.classes > 0) & (lessons.classes < lessons.outputs)).any() else 1.0

    def centred(rows: Integers) -> torch.Tensor:
        features = torch.from_numpy(file.read(rows)).float()
        return features.sub_(torch.from_numpy(means[rows])[:, None], alpha=centring)

    deviation, origin = torch.std_mean(centred(rng.choice(len(chances), 64, p=chances)), dim=(0, 1))
    deviation += 1e-3 * deviation.mean() + 1e-6
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))

    def uniform(inputs: int, outputs: int) -> torch.Tensor:
        return torch.empty(folds, inputs, outputs).uniform_(-(inputs**-0.5), inputs**-0.5, generator=generator)

    hidden_weights, hidden_bias = uniform(len(origin), UNITS), torch.zeros(folds, 1, UNITS)
    weights, bias = uniform(UNITS, lessons.outputs), torch.full((folds, 1, lessons.outputs), -2.0)
    if start:
        before, known = (
            {name: torch.tensor(array[:folds]) for name, array in vars(start.head).items()},
            torch.from_numpy(start.outputs >= 0),
        )
        hidden_weights = before["hidden_weights"] * deviation[:, None]
        hidden_bias = before["hidden_bias"] + origin[None] @ before["hidden_weights"]
        weights[..., known], bias[..., known] = (
            before[name][..., start.outputs[start.outputs >= 0].tolist()] for name in ("weights", "bias")
        )
    parameters = [tensor.requires_grad_() for tensor in (hidden_weights, hidden_bias, weights, bias)]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps, pct_start=0.15)

    def first_layer() -> tuple[torch.Tensor, torch.Tensor]:
        """With the standardisation folded in."""
        scaled = hidden_weights / deviation[:, None]
        return scaled, hidden_bias - origin[None] @ scaled

    for _ in progress.track(range(steps), "Class head", steps):
        rows = rng.choice(len(chances), BATCH, p=chances)
        features, marks = centred(rows), torch.from_numpy(lessons.marks[rows])
        scaled, shift = first_layer()
        with torch.no_grad():
            hidden = torch.baddbmm(shift, features.flatten(0, 1).expand(folds, -1, -1), scaled).relu_()
            suspicion = torch.baddbmm(bias.mT, weights.mT, hidden.mT).amax(dim=1).unflatten(1, (BATCH, -1))
        picks = _pick_patches(suspicion, marks, generator)
        frame = torch.arange(BATCH)[:, None]
        hidden = torch.baddbmm(shift, features[frame, picks].flatten(1, 2), scaled).relu()
        kept = torch.rand(hidden.shape, generator=generator) >= dropout.RATE
        logits = torch.baddbmm(bias, hidden * kept / (1 - dropout.RATE), weights).unflatten(1, (BATCH, -1))
        sees = torch.from_numpy(lessons.folds[rows]) != torch.arange(folds)[:, None]
        classes, exact = torch.from_numpy(lessons.classes[rows]), torch.from_numpy(lessons.exact[rows])
        optimiser.zero_grad()
        _loss(logits, classes, marks[frame, picks], exact, sees).backward()
        optimiser.step()
        schedule.step()

    scaled, shift = first_layer()
    return PatchHead(
        centring=np.full((folds, 1, 1), centring, np.float32),
        hidden_weights=scaled.detach().numpy(),
        hidden_bias=shift.detach().numpy(),
        weights=weights.detach().numpy(),
        bias=bias.detach().numpy(),
        masks=np.stack([dropout.dropout_masks(UNITS, rng) for _ in range(folds)]),
    )


def _balanced_chances(classes: Integers, is_new: Flags) -> Floats:
    """Half of a batch is good, and the defect classes share the rest equally. Old examples are replayed among new."""
    shares = np.where(is_new, _NEW_WEIGHT, 1.0) * (classes >= 0)
    counts = np.bincount(classes.clip(0), shares)
    chances = shares / counts[classes].clip(1)
    chances[classes == 0] *= np.count_nonzero(counts[1:])
    return np.asarray(chances / chances.sum())


def _pick_patches(suspicion: torch.Tensor, marks: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """(folds, frames, picks) patch numbers, the most suspect first."""
    folds, frames, patches = suspicion.shape
    marked = (marks + 1e-3 * torch.rand(marks.shape, generator=generator)).topk(_MARKED).indices
    random = torch.randint(patches, (folds, frames, _RANDOM), generator=generator)
    return torch.cat([suspicion.topk(_SUSPECT).indices, marked.expand(folds, -1, -1), random], dim=2)


def _loss(
    logits: torch.Tensor, classes: torch.Tensor, marks: torch.Tensor, exact: torch.Tensor, sees: torch.Tensor
) -> torch.Tensor:
    """`logits` is (folds, frames, picks, classes). The frame's label counts as much as its patches' labels."""

    def mean_by_fold(losses: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
        return ((losses * counted).flatten(1).sum(dim=1) / counted.flatten(1).sum(dim=1).clamp(min=1)).sum()

    pooled = functional.pad(logits[:, :, :_SUSPECT].topk(TOP_PATCHES, dim=2).values.mean(dim=2), (1, 0))
    frame_loss = functional.cross_entropy(pooled.mT, classes.expand(len(logits), -1), reduction="none")
    odds, most = logits.logsumexp(dim=-1), marks.amax(dim=-1, keepdim=True)
    # A box only says that the defect is somewhere inside it.
    likeliest = odds.detach().masked_fill(marks <= 0, -torch.inf).amax(dim=-1, keepdim=True)
    positive = (marks > 0) & torch.where(exact[:, None], marks >= 0.25 * most, odds == likeliest)
    negative = (marks == 0) & ((most > 0) | (classes == 0)[:, None])
    return (
        mean_by_fold(frame_loss, sees)
        + mean_by_fold(functional.softplus(-odds), positive & sees[..., None]) / 2
        + mean_by_fold(functional.softplus(odds), negative & sees[..., None]) / 2
    )
