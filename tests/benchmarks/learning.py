import functools
import time

import numpy as np

from sightgate.learning.active import Choice
from sightgate.learning.curves import CLOSE, describe_rows, read_rows, replay
from sightgate.progress import SILENT
from sightgate.rules.refresh import is_due
from sightgate.runtime.backbone import Backbone
from sightgate.training.sources import DEFAULT_BACKBONES
from sightgate_review.collect import SHEET
from tests.benchmarks.common import report

SEEDS = range(5)
PUBLISHED_SECONDS = 900


@functools.cache
def backbones():
    from sightgate.training.export import export_backbone

    return [Backbone(export_backbone(name).graph) for name in DEFAULT_BACKBONES]


def rows_of(root):
    return read_rows(root, good=None, pattern=None, manifest=None, progress=SILENT)


def collect(frames, seed, each, schedule, sheet=1):
    """Manual labels and fits, as frames arrive at random after a start with `each` of every class."""
    order = np.random.default_rng(seed).permutation(len(frames.labels))
    start = np.concatenate([order[frames.labels[order] == name][:each] for name in np.unique(frames.labels)])
    frames = frames.only(np.concatenate([start, order[~np.isin(order, start)]]))
    # The majority label, as the default, is right for one class of the start.
    manual, fits, done = len(start) - each, 0, len(start)
    while done < len(order):
        at_fit, corrections, fits = done, 0, fits + 1
        support = frames.only(np.arange(done)).fit()
        while done < len(order):
            shown = slice(done, done := min(len(order), done + sheet))
            corrections += int(np.sum(frames.labels[shown] != support.propose(frames.described[shown])))
            if schedule(labels_at_fit=at_fit, labels_since=done - at_fit, corrections_since=corrections):
                break
        manual += corrections
    return manual, fits


def neu(data, _scratch):
    started = time.perf_counter()
    networks = backbones()
    exported = time.perf_counter()
    rows = [row for row in rows_of(data / "neu")[0] if row[0].split == "train"]
    frames = describe_rows(rows, networks, 16, SILENT)
    described = time.perf_counter()
    report("exporting the backbones", f"{exported - started:.0f} s")
    report(f"features of {len(rows)} images", f"{described - exported:.0f} s")
    protocols = {
        "start with 30, a fit every 36": (40, (5, lambda **_: True, 36)),
        "one image a class, adaptive": (20, (1, is_due)),
        f"the same, asked after each sheet of {SHEET}": (None, (1, is_due, SHEET)),
    }
    for name, (most, protocol) in protocols.items():
        began = time.perf_counter()
        manual, fits = np.transpose([collect(frames, seed, *protocol) for seed in SEEDS])
        seconds = described - started + (time.perf_counter() - began) / len(SEEDS)
        target = (f"{most} or fewer", manual.mean() <= most) if most else ()
        report(name, f"{manual.mean():.1f} manual labels {manual.tolist()}, {fits.mean():.0f} fits", *target)
        report("  the whole run", f"{seconds:.0f} s", f"{PUBLISHED_SECONDS // 10} s", seconds <= PUBLISHED_SECONDS / 10)


def magnetic_tile(data, _scratch):
    pool, test = (describe_rows(rows, backbones(), 16, SILENT) for rows in rows_of(data / "magnetic-tile"))
    curves = replay(pool, test, list(Choice), SEEDS, SILENT)
    report(f"AUROC with all {len(pool.labels)} labels", f"{curves.with_all:.3f}")
    for choice in Choice:
        needed = curves.needed(choice)
        share = needed.mean() / curves.needed(Choice.RANDOM).mean()
        target = ("half of random's", share <= 0.5) if choice == Choice.MIX else ()
        report(f"{choice}, to within {CLOSE}", f"{needed.mean():.0f} labels {needed.tolist()}, {share:.0%}", *target)


SECTIONS = {"collect": neu, "active": magnetic_tile}
