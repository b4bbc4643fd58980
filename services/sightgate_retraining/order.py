"""What a job's own process is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sightgate.progress import Progress
from sightgate.recipe import Recipe
from sightgate.rules.gates import Showing
from sightgate.runtime.package import Package
from sightgate.training.member import Member
from sightgate.training.sources import Strategy
from sightgate_retraining.datasets.files import Item
from sightgate_retraining.datasets.version import Version


@dataclass(frozen=True, kw_only=True)
class Order:
    recipe: Recipe
    strategy: Strategy
    # The model in use, or the networks of a first one.
    start: Package | Sequence[Member]
    version: Version
    # By example.
    items: Mapping[str, Sequence[Item]]
    folder: Path

    @property
    def current(self) -> Package | None:
        return self.start if isinstance(self.start, Package) else None


@dataclass(frozen=True, kw_only=True)
class Trained:
    package: Package
    showing: Showing
    # (part, label) pairs that heads which never saw the part contradict.
    doubted: set[tuple[str, str]]
    # HTML. None if the gate set is empty.
    report: bytes | None = None


def report_key(job: str) -> str:
    return f"reports/{job}.html"


def carry_out(order: Order, progress: Progress) -> Trained:
    from sightgate_retraining.trying import train_and_report  # only the job's own process imports torch

    return train_and_report(order, progress)
