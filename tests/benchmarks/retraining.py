"""A first training, and the retraining after 50 more labels. Each runs in a fresh process, as a job does."""

import os
from functools import partial

import numpy as np

from sightgate.data.exchange.read import read_labelled
from sightgate.progress import SILENT
from sightgate.recipe import Recipe
from sightgate.training.sources import Strategy
from sightgate_retraining.apart import Watch
from sightgate_retraining.backbones import first_members
from sightgate_retraining.datasets.building import build_version
from sightgate_retraining.datasets.exchange import import_items
from sightgate_retraining.datasets.files import fetch
from sightgate_retraining.order import Order, carry_out
from sightgate_station.backends import station_backend
from sightgate_station.station import Station
from tests.benchmarks.common import report

NEW_LABELS = 50


def _cpu_seconds():
    return sum(os.times()[:4])


def retraining(data, scratch):
    items = read_labelled(data / "magnetic-tile", None, scratch, progress=SILENT)
    learnt = [number for number, (sample, _) in enumerate(items) if sample.split != "test"]
    later = set(np.random.default_rng(0).permutation(learnt)[:NEW_LABELS].tolist())
    with station_backend(scratch / "retraining") as backend:
        workshop = Station(backend, [Recipe(line="a")]).workshop

        def timed(strategy, start=None):
            started, watch, folder = _cpu_seconds(), Watch(), scratch / "retraining-cache"
            version = build_version(workshop, "a", watch)
            order = Order(
                recipe=Recipe(line="a"),
                strategy=strategy,
                start=start or first_members(backend.store, (), watch),
                version=version,
                items=fetch(backend.store, version.examples, folder / "frames", watch),
                folder=folder,
            )
            trained = watch.run_apart(partial(carry_out, order))
            return _cpu_seconds() - started, trained.package

        import_items(workshop, "a", [item for number, item in enumerate(items) if number not in later], "", SILENT)
        first, package = timed(Strategy.HEADS)
        report(
            "first training, with gates and report",
            f"{first:.0f} CPU s, AUROC {package.card.training.held_out_auroc:.3f}",
        )
        import_items(workshop, "a", [items[number] for number in later], "", SILENT)
        cache = scratch / "retraining-cache" / "features"
        before = set(cache.iterdir())
        for strategy in (Strategy.HEADS, Strategy.CONTINUED):
            for path in set(cache.iterdir()) - before:
                path.unlink()
            seconds, own = timed(strategy, package)
            found = f"{seconds:.0f} CPU s = {seconds / first:.2f} of that, AUROC {own.card.training.held_out_auroc:.3f}"
            report(f"after {NEW_LABELS} more labels, {strategy}", found, "0.2 or less", seconds <= first / 5)


SECTIONS = {"retraining": retraining}
