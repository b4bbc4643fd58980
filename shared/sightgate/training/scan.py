"""Tiled frames have far more patches than a head can learn from, so it gets bags of those that teach most."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sightgate.arrays import Floats, Integers
from sightgate.parallel import stream_map
from sightgate.progress import Progress
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.heads import NoveltyHead
from sightgate.runtime.tiles import WINDOW, window_about
from sightgate.training.feature_file import FeatureFile
from sightgate.training.novelty import POOL, fit_novelty, sample_patches
from sightgate.training.presets import Capacity
from sightgate.training.shown import Shown, Sight
from sightgate.training.survey import Frame


@dataclass(frozen=True, kw_only=True)
class Scan:
    # By member: every frame's features, and a rough head that finds its unusual patches.
    wholes: Sequence[FeatureFile]
    scouts: Sequence[NoveltyHead]
    bags_a_frame: int

    def bags(self, features: Sequence[Floats], marks: Floats, defective: bool, rng: np.random.Generator) -> Integers:
        """(bags, patch numbers), as many as a window has: marked ones, a quarter for novelty, and the rest at random.

        An unmarked defect is most likely among the most novel, so each of its bags has those. A good frame's bags
        go on down the ranks: its rare patches are the ones that would raise false alarms.
        """
        size = math.prod(min(WINDOW, side) for side in marks.shape)
        novelty = np.sum([scout(own)[1] for scout, own in zip(self.scouts, features, strict=True)], axis=0)
        ranked, marked, bags = np.argsort(-novelty), np.flatnonzero(marks > 0), []
        for number in range(self.bags_a_frame):
            novel = ranked[0 if defective else number * size // 4 :][: size // 4]
            picks = np.r_[rng.permutation(marked)[: size // 4], novel, rng.choice(marks.size, size, replace=False)]
            bags.append(list(dict.fromkeys(picks.tolist()))[:size])
        return np.array(bags)


def scan(
    frames: Sequence[Frame],
    sight: Sight,
    backbones: Sequence[Backbone],
    files: Sequence[FeatureFile],
    rng: np.random.Generator,
    progress: Progress,
) -> Scan:
    def look(frame: Frame) -> list[Floats]:
        pixels = sight.framed(frame).pixels
        return [run(pixels).astype(np.float16) for run in backbones]

    for per_member in progress.track(stream_map(look, frames), "Tiles", len(frames)):
        for file, features in zip(files, per_member, strict=True):
            file.append(features)
    good = [number for number, frame in enumerate(frames) if not frame.sample.defective]
    scouts = [fit_novelty(sample_patches(file, good, np.array(good), rng)[0], Capacity()) for file in files]
    bags = min(POOL / len(good), files[0].shape[0]) / WINDOW**2
    return Scan(wholes=files, scouts=scouts, bags_a_frame=math.ceil(bags))


def pick_window(shown: Shown, centres: Integers, rng: np.random.Generator) -> Shown:
    """Somewhere about one of these patches."""
    grid = shown.shares.shape
    centre = np.unravel_index(rng.choice(centres), grid) + rng.integers(-WINDOW // 3, WINDOW // 3, 2, endpoint=True)
    return shown.window(window_about(centre, grid))
