"""A void that only an X-ray shows: models with and without that modality, on the same simulated parts."""

from collections import Counter

import sightgate
from sightgate.simulator.line import write_modalities
from sightgate.simulator.xray import PHOTO, VOID, XRAY
from tests.benchmarks.common import link, report

SURFACE = ("scratch", "pit", "rust")
SPLITS = {
    "train": {"good": 100, VOID: 30} | dict.fromkeys(SURFACE, 12),
    "test": {"good": 200, VOID: 60} | dict.fromkeys(SURFACE, 20),
}
KINDS = {VOID: "voids", **dict.fromkeys(SURFACE, "surface defects"), "good": "good parts"}
# Its views, the classes that it learns from, and whether masks say which view shows a defect.
MODELS = {
    "photo, voids unknown": ([PHOTO], ["good", *SURFACE], False),
    "photo, voids labelled": ([PHOTO], KINDS, False),
    "photo and X-ray": ([PHOTO, XRAY], KINDS, False),
    "photo and X-ray, with masks": ([PHOTO, XRAY], KINDS, True),
}


def voids(_data, scratch):
    parts = scratch / "modalities"
    write_modalities(parts, SPLITS, side=160)
    for name, (views, classes, has_masks) in MODELS.items():
        own = scratch / f"modalities, {name}"
        for label in classes:
            link(frames(parts / "train" / label, views), own / "data" / label)
        if has_masks:
            (own / "data/ground_truth").symlink_to(parts / "ground_truth")
        model = sightgate.train(own / "data", own / "model", pattern="{part}_{view}")
        report(name, f"escapes {model.card.bound}")
        outcomes, named = {kind: Counter() for kind in KINDS.values()}, Counter()
        for label, kind in KINDS.items():
            # Each of a part's frames carries the whole part's outcome.
            for result in sightgate.inspect(model, frames(parts / "test" / label, views)):
                if result.path.stem.endswith(PHOTO):
                    outcomes[kind][result.outcome] += 1
                    named[kind] += result.outcome == "reject" and result.label == label
        for kind, counts in outcomes.items():
            found = f"{counts['pass']} passed, {counts['review']} held, {counts['reject']} rejected"
            report(f"  {counts.total()} unseen {kind}", found + (f" ({named[kind]} rightly named)" * bool(named[kind])))


def frames(folder, views):
    return sorted(path for view in views for path in folder.glob(f"*_{view}.png"))
