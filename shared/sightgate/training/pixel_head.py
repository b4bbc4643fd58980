"""Fitting each view's pixel head on masks, and keeping it only where it draws better ones."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch.nn import functional

from sightgate.arrays import Flags, Floats, Pixels
from sightgate.events.convert import heat_from_wire, heat_to_wire
from sightgate.imaging.regions import focus, mask_of, mask_size
from sightgate.inspection import inspect_pixels
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.runtime.model import Model
from sightgate.runtime.package import pack_arrays
from sightgate.runtime.pixel_head import PixelHead, describe_pixels, pixel_head_file
from sightgate.runtime.preprocess import Size, prepare
from sightgate.training.shown import read_frame
from sightgate.training.survey import Frame

FEWEST_PARTS, MOST_FRAMES = 6, 32
FOLDS, UNITS, STEPS, BATCH = 3, 24, 300, 512
# Of a frame's marked pixels, and of its others.
_SAMPLED = 1000
# Overlap is best where a pixel is marked from a chance of about a third, and a mask begins at a half.
_MARKED_WEIGHT = 2


@dataclass(frozen=True, kw_only=True)
class _Lesson:
    frame: Frame
    heat: Floats
    features: Floats  # (pixels, features)
    marked: Flags
    # How much of the frame's overlap each pixel stands for.
    weights: Floats


def fit_pixel_heads(
    model: Model, frames: Sequence[Frame], rng: np.random.Generator, progress: Progress
) -> dict[str, bytes]:
    """More files for the model's package: one for each view whose masks teach a better map than `focus` draws."""
    masked = [frame for frame in frames if frame.marked_pixels and frame.annotation and frame.annotation.mask]
    files = {}
    for view in model.card.views:
        chosen = _choose([frame for frame in masked if frame.sample.view == view], rng)
        if len({frame.sample.part for frame in chosen}) >= FEWEST_PARTS and (
            head := _fit_view(model, view, chosen, rng, progress)
        ):
            files[pixel_head_file(model.package, view)] = pack_arrays(vars(head))
    return files


def _choose(frames: Sequence[Frame], rng: np.random.Generator) -> list[Frame]:
    """Spread over the parts first, and then over the classes."""
    shots, of_class, turns = defaultdict[str, int](int), defaultdict[tuple[int, str], int](int), []
    for number in rng.permutation(len(frames)).tolist():
        sample = frames[number].sample
        shots[sample.part] += 1
        of_class[shots[sample.part], sample.label] += 1
        turns.append((shots[sample.part], of_class[shots[sample.part], sample.label], number))
    return [frames[number] for *_, number in sorted(turns)[:MOST_FRAMES]]


def _fit_view(
    model: Model, view: str, frames: Sequence[Frame], rng: np.random.Generator, progress: Progress
) -> PixelHead | None:
    parts = list(dict.fromkeys(frame.sample.part for frame in sorted(frames, key=lambda frame: frame.sample.label)))
    folds = [parts.index(frame.sample.part) % FOLDS for frame in frames]
    studied = stream_map(lambda pair: _study(model, *pair), zip(frames, rng.spawn(len(frames)), strict=True))
    lessons = list(progress.track(studied, "Masks", len(frames)))
    if not any(lesson.marked.any() for lesson in lessons):
        return None
    *blind, head = _fit(lessons, folds, rng)
    compared = stream_map(lambda n: _overlaps(model, lessons[n], blind[folds[n]]), range(len(frames)))
    without, with_head = np.mean(list(progress.track(compared, "Pixel head", len(frames))), axis=0)
    progress.note(
        f"On {len(parts)} parts that it was not fitted on, the pixel head of view {view!r} draws masks with an IoU of "
        f"{with_head:.2f}, against {without:.2f} without it. It is {'kept' if with_head > without else 'left out'}."
    )
    return head if with_head > without else None


def _read_marked(frame: Frame, bit_depth: int) -> tuple[Pixels, Flags, Flags]:
    """The frame, and at the size of its mask the pixels that are marked and those that were checked."""
    assert frame.annotation is not None
    size = mask_size(Size(frame.width, frame.height))
    marked, known = (
        cv2.resize(255 * flags.astype(np.uint8), size, interpolation=cv2.INTER_AREA) > 127
        for flags in (
            frame.annotation.draw(frame.sample.path, frame.height, frame.width),
            frame.annotation.known(frame.height, frame.width),
        )
    )
    return read_frame(frame, bit_depth), marked, known


def _study(model: Model, frame: Frame, rng: np.random.Generator) -> _Lesson:
    pixels, marked, known = _read_marked(frame, model.card.bit_depth)
    # Rounded as it is on its way to the services.
    heat = heat_from_wire(heat_to_wire(inspect_pixels(model, pixels, frame.sample.view)[1].heat))
    looked_at, features = describe_pixels(heat, prepare(pixels, mask_size(Size.of(pixels))))
    picks, weights = [], []
    for flags, weight in ((marked, _MARKED_WEIGHT), (known & ~marked, 1)):
        among = np.flatnonzero(flags[looked_at])
        picks.append(picked := rng.choice(among, min(len(among), _SAMPLED), replace=False))
        weights.append(np.full(len(picked), weight * len(among) / max(1, len(picked)) / max(1, int(marked.sum()))))
    picked = np.concatenate(picks)
    return _Lesson(
        frame=frame,
        heat=heat,
        features=features[:, picked].T,
        marked=marked[looked_at][picked],
        weights=np.concatenate(weights),
    )


def _fit(lessons: Sequence[_Lesson], folds: Sequence[int], rng: np.random.Generator) -> list[PixelHead]:
    """On shared batches: a head that is blind to each fold, and last one that sees them all."""
    features, marked, weights = (
        torch.from_numpy(np.concatenate([getattr(lesson, name) for lesson in lessons])).float()
        for name in ("features", "marked", "weights")
    )
    deviation, origin = torch.std_mean(features, dim=0, correction=0)
    deviation += 0.05
    features = (features - origin) / deviation
    fold_of = torch.from_numpy(np.repeat(folds, [len(lesson.marked) for lesson in lessons]))
    counts = weights / weights.mean() * (fold_of != torch.arange(FOLDS + 1)[:, None])

    def uniform(inputs: int, outputs: int) -> torch.Tensor:
        return torch.from_numpy(rng.uniform(-1, 1, (FOLDS + 1, inputs, outputs)) / inputs**0.5).float()

    first, first_bias = uniform(len(origin), UNITS), torch.zeros(FOLDS + 1, 1, UNITS)
    second, second_bias = uniform(UNITS, 1), torch.full((FOLDS + 1, 1, 1), -2.0)
    parameters = [tensor.requires_grad_() for tensor in (first, first_bias, second, second_bias)]
    optimiser = torch.optim.AdamW(parameters, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-2, total_steps=STEPS, pct_start=0.15)
    for rows in torch.from_numpy(rng.integers(len(features), size=(STEPS, BATCH))):
        logits = (torch.relu(features[rows] @ first + first_bias) @ second + second_bias)[..., 0]
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, marked[rows].expand_as(logits), counts[:, rows]).backward()
        optimiser.step()
        schedule.step()

    scaled = first.detach() / deviation[:, None]
    layers = (scaled, first_bias[:, 0] - origin @ scaled, second[..., 0], second_bias[:, 0, 0])
    return [
        PixelHead(hidden_weights=a, hidden_bias=b, weights=c, bias=d)
        for a, b, c, d in zip(*(layer.detach().numpy() for layer in layers), strict=True)
    ]


def _overlaps(model: Model, lesson: _Lesson, head: PixelHead) -> list[float]:
    """The IoU of the mask that is drawn without the head, and with it, within the checked area."""
    pixels, marked, known = _read_marked(lesson.frame, model.card.bit_depth)
    masks = (known & (mask_of(focus(lesson.heat, pixels, each), Size.of(pixels)) > 0) for each in (None, head))
    return [int((mask & marked).sum()) / max(1, int((mask | marked).sum())) for mask in masks]
