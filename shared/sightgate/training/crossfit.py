"""One view's heads, fitted so that every frame can be scored by heads that never saw its part."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Flags, Floats, Integers
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate.runtime.heads import Heads, LayoutHead, NoveltyHead, PatchHead, Reading, TextureHead, describe_texture
from sightgate.training.dropout import dropout_masks
from sightgate.training.feature_file import FeatureFile
from sightgate.training.features import Origin, ViewData
from sightgate.training.layout import fit_layout_heads
from sightgate.training.novelty import fit_novelty, sample_patches
from sightgate.training.patch_head import Lessons, Start, fit_patch_head
from sightgate.training.plan import HELD_OUT
from sightgate.training.presets import Capacity
from sightgate.training.texture_head import fit_locator, fit_texture_head

_CONTINUED_SHARE = 0.25


@dataclass(frozen=True)
class Predecessor:
    # By member.
    heads: Sequence[PatchHead | TextureHead]
    classes: Sequence[str]
    parts: Collection[str]

    def start(self, member: int, classes: Sequence[str], folds: int) -> Start | None:
        """A texture head has a closed form, so there is nothing to continue."""
        head, own = self.heads[member], [*self.classes]
        if not isinstance(head, PatchHead) or len(head.bias) < folds:
            return None
        return Start(head, np.array([*(own.index(name) if name in own else -1 for name in classes), len(own)]))


@dataclass(frozen=True, kw_only=True)
class ViewFit:
    data: ViewData
    folds: Integers
    # By frame: the backbones have not learnt from its part.
    is_fresh: Flags
    # By fold, then by member. The heads of HELD_OUT are the ones that are served.
    heads: dict[int, list[Heads]]

    def read_held_out(self, progress: Progress) -> list[list[Reading]]:
        """By frame, then by member."""

        def read(frame: int) -> list[Reading]:
            members = zip(self.heads[self.folds[frame]], self.data.features(frame), strict=True)
            return [heads(features)[0] for heads, features in members]

        return list(progress.track(stream_map(read, range(len(self.folds))), "Held-out scores", len(self.folds)))


def fit_novelty_heads(
    data: ViewData, folds: Integers, capacity: Capacity, rng: np.random.Generator, progress: Progress
) -> list[dict[int, NoveltyHead]]:
    """By member, then by fold: on good frames, or with no good class on all, and on their degraded copies."""
    good = np.array([frame.sample.label == GOOD for frame in data.frames])
    known = (good | ~good.any()) & (folds != HELD_OUT)
    frames = np.array([example.frame for example in data.examples])
    rows = np.flatnonzero(
        known[frames] & [example.origin in (Origin.REAL, Origin.BAG, Origin.DEGRADED) for example in data.examples]
    )
    fitted = []
    for file in data.members:
        pool, pool_folds = sample_patches(file, rows.tolist(), folds[frames[rows]], rng)
        wanted = progress.track(_all_folds(folds), "Novelty", len(_all_folds(folds)))
        fitted.append({k: fit_novelty(pool[pool_folds != k], capacity) for k in wanted})
    return fitted


def find_frames_that_show_defects(
    views: Mapping[str, ViewData], folds: Mapping[str, Integers], novelty: Mapping[str, list[dict[int, NoveltyHead]]]
) -> dict[str, Flags]:
    """A defective part need not show its defect in every view.

    Marks say which of its frames do. With none, the view that is most novel for it and for its class does, and any
    other that stands out.
    """
    shows = {view: np.array([frame.sample.defective for frame in data.frames]) for view, data in views.items()}
    if len(views) == 1 or any(defective.all() for defective in shows.values()):
        return shows
    by_part = defaultdict(list)
    for view, data in views.items():
        scores = np.array(
            [
                sum(by_fold[fold](own)[0] for by_fold, own in zip(novelty[view], data.features(frame), strict=True))
                for frame, fold in enumerate(folds[view])
            ]
        )
        good = scores[~shows[view]]
        deviations = (scores - good.mean()) / (good.std() + 1e-9)
        labels = np.array([frame.sample.label for frame in data.frames])
        of_class = {label: deviations[labels == label].mean() for label in set(labels)}
        for number in np.flatnonzero(shows[view]).tolist():
            frame, own = data.frames[number], deviations[number]
            by_part[frame.sample.part].append(
                (frame.marked_pixels > 0, own + of_class[labels[number]], view, own, number)
            )
    for frames in by_part.values():
        any_marked, _, best_view, *_ = max(frames)
        for marked, _, view, own, number in frames:
            shows[view][number] = marked if any_marked else view == best_view or own > 3
    return shows


def fit_view(
    data: ViewData,
    *,
    folds: Integers,
    shows_defect: Flags,
    classes: Sequence[str],
    novelty: list[dict[int, NoveltyHead]],
    tuned: Collection[str],
    predecessor: Predecessor | None,
    rng: np.random.Generator,
    progress: Progress,
) -> ViewFit:
    labels = np.array([classes.index(f.sample.label) + 1 if f.sample.defective else 0 for f in data.frames])
    class_heads: list[Mapping[int, PatchHead | TextureHead]]
    layout: list[dict[int, LayoutHead]] = [{} for _ in data.members]
    if (labels == 0).any():
        usable = (folds != HELD_OUT) & ((labels == 0) | shows_defect)
        lessons = _lessons(data, np.where(usable, labels, -1), folds, len(classes) + 1, predecessor)
        steps, count, heads = np.clip(usable.sum() / 2, 200, 800), int(folds.max()) + 1, []
        for member, file in enumerate(data.members):
            start = predecessor.start(member, classes, count) if predecessor else None
            own_steps = int(steps * _CONTINUED_SHARE if start else steps)
            heads.append(fit_patch_head(file, data.means[member], lessons, count, own_steps, rng, progress, start))
        class_heads = [{fold: _of_fold(head, fold) for fold in _all_folds(folds)} for head in heads]
        layout = [
            fit_layout_heads(data, file, means, folds, _all_folds(folds))
            for file, means in zip(data.members, data.means, strict=True)
        ]
    else:
        class_heads = [_fit_texture_heads(data, file, labels - 1, folds, rng) for file in data.members]
    members = list(zip(class_heads, novelty, layout, strict=True))
    by_fold = {
        k: [Heads(first[k], second[k], third.get(k)) for first, second, third in members] for k in _all_folds(folds)
    }
    is_fresh = np.array([frame.sample.part not in tuned for frame in data.frames])
    return ViewFit(data=data, folds=folds, is_fresh=is_fresh, heads=by_fold)


def _all_folds(folds: Integers) -> list[int]:
    return sorted({HELD_OUT, *folds.tolist()})


def _lessons(
    data: ViewData, labels: Integers, folds: Integers, outputs: int, predecessor: Predecessor | None
) -> Lessons:
    frames = [example.frame for example in data.examples]
    drawn = np.array([example.origin is Origin.DRAWN for example in data.examples])
    return Lessons(
        classes=np.where(drawn & (labels[frames] >= 0), outputs, labels[frames]),
        folds=folds[frames],
        marks=np.stack([example.marks for example in data.examples]),
        exact=np.array([example.exact for example in data.examples]),
        outputs=outputs,
        is_new=np.array([bool(predecessor and f.sample.part not in predecessor.parts) for f in data.frames])[frames],
    )


def _of_fold(head: PatchHead, fold: int) -> PatchHead:
    return head if fold == HELD_OUT else PatchHead(**{name: array[[fold]] for name, array in vars(head).items()})


def _fit_texture_heads(
    data: ViewData, file: FeatureFile, labels: Integers, folds: Integers, rng: np.random.Generator
) -> dict[int, TextureHead]:
    """A frame teaches its whole texture, and that of its marked region too."""
    textures, frames = [], []
    for row, example in enumerate(data.examples):
        features, marked = file[row], example.marks >= 0.5
        for region in [features, features[marked]] if 16 <= marked.sum() < len(marked) else [features]:
            textures.append(describe_texture(region))
            frames.append(example.frame)
    stacked, masks = np.stack(textures), dropout_masks(len(textures[0]), rng)
    learns = {fold: (folds[frames] != fold) & (folds[frames] != HELD_OUT) for fold in _all_folds(folds)}
    # It changes no score, so one serves every fold.
    locator = np.stack([_fit_locator(data, file, labels == label) for label in range(labels.max() + 1)], axis=1)
    return {k: fit_texture_head(stacked[rows], labels[frames][rows], masks, locator) for k, rows in learns.items()}


def _fit_locator(data: ViewData, file: FeatureFile, of_class: Flags) -> Floats:
    marked = ((file[row], e.marks) for row, e in enumerate(data.examples) if of_class[e.frame] and e.marks.any())
    return fit_locator(marked, file.shape[-1])
