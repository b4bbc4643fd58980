"""The full fine-tune: a member's own weights learn from the labels and marks, through a head that is thrown away."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor
from torch.nn import functional

from sightgate.arrays import Flags, Pixels
from sightgate.device.choice import find_gpu
from sightgate.errors import DataError, SightgateError
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import TOP_PATCHES
from sightgate.runtime.preprocess import PATCH, Size
from sightgate.runtime.tiles import is_tiled
from sightgate.training.augment import draw_defect, mirror
from sightgate.training.graph import Graph
from sightgate.training.patch_head import UNITS
from sightgate.training.scan import pick_window
from sightgate.training.shown import Sight, shares_on_grid
from sightgate.training.survey import Frame

BATCH = 8
FEWEST_STEPS, MOST_STEPS = 100, 400
_RATE, _HEAD_RATE = 1e-3, 2e-3
# The cost of moving the features from where they started. The novelty head needs what the labels have no use for.
_PULL = 0.2
_WARM_UP_EXAMPLES = 128
# In patches: the side of the window that is back-propagated, and the context that is kept around a checked area.
_WINDOW, _CONTEXT = 20, 2
# Their constant inputs are weights. The input's normalisation is a Sub and a Mul.
_LEARNING = {"Conv", "MatMul", "Add", "LayerNormalization"}


@dataclass(frozen=True, kw_only=True)
class _Example:
    pixels: Pixels
    # Class 0 is good.
    label: int
    # By patch: some of the first show the label, and all of the second are good.
    shows: Flags
    clean: Flags

    def cut(self, top: int, left: int, rows: int, columns: int) -> _Example:
        patches = np.s_[top : top + rows, left : left + columns]
        pixels = self.pixels[top * PATCH : (top + rows) * PATCH, left * PATCH : (left + columns) * PATCH]
        return replace(self, pixels=pixels, shows=self.shows[patches], clean=self.clean[patches])


def fine_tune(
    graph: bytes,
    frames: Sequence[Frame],
    sights: Mapping[str, Sight],
    rng: np.random.Generator,
    progress: Progress,
    *,
    steps: int | None = None,
) -> bytes:
    """The same fp32 graph with new weights. `sights` are by view. A step takes BATCH frames."""
    model = onnx.load_from_string(graph)
    if any(node.op_type == "DequantizeLinear" for node in model.graph.node):
        raise SightgateError("An int8 member cannot be fine-tuned. Start from a model trained with --precision fp32.")
    # With no marks, nothing says which window of a tiled frame shows its defect.
    frames = [f for f in frames if f.marked_pixels or not (f.sample.defective and is_tiled(sights[f.sample.view].size))]
    classes = [GOOD, *sorted({frame.sample.label for frame in frames} - {GOOD})]
    knows_good = any(not frame.sample.defective for frame in frames)
    if not knows_good and len(classes) < 3:
        raise DataError("Fine-tuning needs images of good parts, or of two classes or more.")
    steps = steps or int(np.clip(len(frames) / 4, FEWEST_STEPS, MOST_STEPS))
    device = find_gpu() or "cpu"
    network = Graph(graph, "to fine-tune", device)
    names = {name for node in model.graph.node if node.op_type in _LEARNING for name in node.input}
    weights = {name: w for name, w in network.constants.items() if name in names and w.is_floating_point() and w.ndim}

    def run(example: _Example) -> Tensor:
        """(patches, features)."""
        features: Tensor = network(torch.tensor(example.pixels, device=device).float()[None])
        return features[0].flatten(1).T

    def examples(count: int) -> Iterator[_Example]:
        lessons = zip(_deal(frames, count, rng), rng.spawn(count), strict=True)
        return stream_map(lambda lesson: _make(*lesson[0], classes, knows_good, sights, lesson[1]), lessons)

    # The head learns first, on the unchanged features: the gradients of a random one would only spoil them.
    count = min(_WARM_UP_EXAMPLES, steps * BATCH)
    first = (_window(example, None, rng) for example in progress.track(examples(count), "Warming up", count))
    studied = [(example, run(example)) for example in first]
    head = _Head([features for _, features in studied], len(classes) + 1, knows_good, rng)
    warming = torch.optim.AdamW(head.parameters(), _HEAD_RATE)
    for picks in rng.integers(count, size=(min(steps, FEWEST_STEPS), BATCH)):
        warming.zero_grad()
        torch.stack([head.loss(*studied[pick]) for pick in picks]).sum().backward()
        warming.step()
    del studied

    original, batches = Backbone(graph), itertools.batched(examples(steps * BATCH), BATCH, strict=False)
    for batch in _descend(weights.values(), head, progress.track(batches, "Fine-tuning", steps), steps):
        for example in batch:
            seen = _window(example, lambda whole: head(run(whole))[:, 1:].amax(dim=1), rng)
            features, start = run(seen), torch.from_numpy(original(seen.pixels)).to(device)
            moved = ((features - start) / head.deviation).square().mean()
            (head.loss(seen, features) + _PULL * moved).backward()

    if not all(weight.isfinite().all() for weight in weights.values()):
        raise SightgateError("Fine-tuning diverged. Retrain the heads only.")
    for stored in model.graph.initializer:
        if stored.name in weights:
            stored.CopyFrom(numpy_helper.from_array(weights[stored.name].detach().cpu().numpy(), stored.name))
    return bytes(model.SerializeToString())


def _descend(
    weights: Iterable[Tensor], head: _Head, batches: Iterable[Sequence[_Example]], steps: int
) -> Iterator[Sequence[_Example]]:
    """Takes a step after each batch, along the gradients that the caller has left."""
    starts = {weight.requires_grad_(): weight.detach().clone() for weight in weights}
    scales = {weight: _scale(start) for weight, start in starts.items()}
    changes = {weight: torch.zeros_like(weight) for weight in starts}
    optimiser = torch.optim.Adam([{"params": own} for own in (changes.values(), head.parameters())], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [_RATE, _HEAD_RATE], total_steps=steps + 1)
    for batch in batches:
        head.zero_grad()
        yield batch
        for weight, change in changes.items():
            change.grad, weight.grad = None if weight.grad is None else weight.grad.contiguous(), None
        optimiser.step()
        schedule.step()
        with torch.no_grad():
            for weight, change in changes.items():
                torch.addcmul(starts[weight], scales[weight], change, out=weight)


def _scale(weight: Tensor) -> Tensor:
    """Batch norm is folded into the graph, so filters differ widely in size, and nothing damps a change in them.

    Each moves in proportion to its own size, and less the more inputs it sums.
    """
    if weight.ndim == 4:
        return weight.square().sum((1, 2, 3), keepdim=True).sqrt() / weight[0].numel()
    return (weight.square().mean() / (len(weight) if weight.ndim == 2 else 1)).sqrt()


class _Head(torch.nn.Module):
    """Like the served heads: the top patches decide where there is a good class, and otherwise all of them."""

    def __init__(self, studied: Sequence[Tensor], outputs: int, knows_good: bool, rng: np.random.Generator) -> None:
        super().__init__()
        self.knows_good = knows_good
        self.deviation, self.origin = torch.std_mean(torch.cat([self._centre(each) for each in studied]), dim=0)
        self.deviation += 1e-2 * self.deviation.mean() + 1e-6
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            layers = torch.nn.Linear(len(self.origin), UNITS), torch.nn.ReLU(), torch.nn.Linear(UNITS, outputs - 1)
        self.layers = torch.nn.Sequential(*layers).to(self.origin.device)

    def _centre(self, features: Tensor) -> Tensor:
        return features - features.mean(dim=0) / 2 if self.knows_good else features

    def forward(self, features: Tensor) -> Tensor:
        """(patches, classes). Good has the logit 0."""
        return functional.pad(self.layers((self._centre(features) - self.origin) / self.deviation), (1, 0))

    def loss(self, example: _Example, features: Tensor) -> Tensor:
        logits = self(features)
        loss: Tensor = 0 * logits.sum()
        for patches, label in ((example.shows, example.label), (example.clean & self.knows_good, 0)):
            if len(own := logits[np.flatnonzero(patches)]):
                top = own.topk(min(TOP_PATCHES, len(own)), dim=0).values if self.knows_good else own
                loss = loss - top.mean(dim=0).log_softmax(dim=0)[label]
        return loss


def _deal(frames: Sequence[Frame], count: int, rng: np.random.Generator) -> Iterator[tuple[Frame, bool]]:
    """Frames, and whether to draw a defect on each. Good, drawn and real defects take turns, and so do the classes."""
    # A part need not show its defect in every view. Where it has marks, they say in which.
    showing = defaultdict(set)
    for frame in frames:
        if frame.marked_pixels:
            showing[frame.sample.part].add(frame.sample.view)
    by_label = defaultdict(list)
    for frame in frames:
        if frame.sample.view in showing.get(frame.sample.part, [frame.sample.view]):
            by_label[frame.sample.label].append(frame)
    decks = {label: itertools.cycle([own[n] for n in rng.permutation(len(own))]) for label, own in by_label.items()}
    good = decks.pop(GOOD, None)
    real = (next(deck) for deck in itertools.cycle(decks.values()))
    turns = [(good, False), (good, True)] * bool(good) + [(real, False)] * bool(decks)
    return ((next(deck), drawn) for deck, drawn in itertools.islice(itertools.cycle(turns), count) if deck)


def _make(
    frame: Frame,
    drawn: bool,
    classes: Sequence[str],
    knows_good: bool,
    sights: Mapping[str, Sight],
    rng: np.random.Generator,
) -> _Example:
    shown = sights[frame.sample.view].show(frame)
    if is_tiled(Size.of(shown.pixels)):
        shown = pick_window(shown, np.flatnonzero(shown.shares if shown.shares.any() else shown.known), rng)
    known, marks = shown.known, shown.shares
    left, top, columns, rows = cv2.boundingRect(_widen(known > 0, _CONTEXT).astype(np.uint8))
    example = _Example(
        pixels=shown.pixels,
        label=classes.index(frame.sample.label),
        shows=(known > 0) & frame.sample.defective,
        clean=known > 0.99,
    ).cut(top, left, rows, columns)
    marks = marks[top : top + rows, left : left + columns]
    if drawn:
        flawed, changed = draw_defect(example.pixels, rng)
        example, marks = replace(example, pixels=flawed, label=len(classes)), shares_on_grid(changed, marks.shape)
    if marks.any():
        example = replace(example, shows=marks >= marks.max() / 4, clean=example.clean & ~_widen(marks > 0, 1))
    elif example.label:
        example = replace(example, clean=np.zeros_like(example.clean))
    if knows_good and rng.random() < 0.75:
        pixels, flags = mirror(example.pixels, np.dstack([example.shows, example.clean]).astype(float), rng)
        example = replace(example, pixels=pixels, shows=flags[..., 0] > 0, clean=flags[..., 1] > 0)
    return example


def _widen(patches: Flags, by: int) -> Flags:
    return np.asarray(cv2.dilate(patches.astype(np.uint8), np.ones((2 * by + 1,) * 2, np.uint8)) > 0)


def _window(example: _Example, suspicion: Callable[[_Example], Tensor] | None, rng: np.random.Generator) -> _Example:
    """At most _WINDOW patches a side, around the most suspect patch that counts, or with no `suspicion` around any."""
    grid = example.shows.shape
    if example.shows.size <= _WINDOW**2:
        return example
    candidates = np.flatnonzero(example.shows if example.shows.any() else example.clean | ~example.clean.any())
    centre = rng.choice(candidates)
    if suspicion and len(candidates) > _WINDOW**2:
        with torch.no_grad():
            centre = candidates[int(suspicion(example)[candidates.tolist()].argmax())]
    top, left = (
        int(np.clip(at - rng.integers(_CONTEXT, _WINDOW - _CONTEXT), 0, max(0, side - _WINDOW)))
        for at, side in zip(np.unravel_index(centre, grid), grid, strict=True)
    )
    return example.cut(top, left, _WINDOW, _WINDOW)
