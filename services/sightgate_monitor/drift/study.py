"""A line's history, the settings that it suggests, and what those would have changed."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import yaml

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.monitor_queries import first_revisions, latest_recipes
from sightgate.errors import SightgateError
from sightgate.events.products import scope
from sightgate.monitor_settings import MonitorSettings
from sightgate.progress import SILENT, Progress
from sightgate.recipe import Recipe
from sightgate.rules.products import line_of
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor.drift.history import CameraHistory, summarise
from sightgate_monitor.drift.proposal import Proposal, propose
from sightgate_monitor.drift.replay import replay
from sightgate_monitor.observations import observe

_DAY = 86_400


@dataclass(frozen=True, kw_only=True)
class Study:
    # The one that the line ran last.
    recipe: Recipe
    cameras: list[CameraHistory]
    proposals: list[Proposal]
    proposed: MonitorSettings
    alerts: list[pb.AlertRaised]
    alerts_if_proposed: list[pb.AlertRaised]

    @property
    def frames(self) -> int:
        return sum(day.frames for camera in self.cameras for day in camera.days)

    @property
    def proposed_yaml(self) -> str:
        """To replace the recipe's `monitor` section."""
        return yaml.safe_dump({"monitor": self.proposed.model_dump(exclude_defaults=True)}, sort_keys=False)


def study_lines(
    database: Database, catalogue: Catalogue, lines: Sequence[str], days: float, progress: Progress = SILENT
) -> list[Study]:
    """With no `lines`, every line that has decided a part in the last `days`. Each product is studied apart."""
    until = time.time()
    since = until - days * _DAY
    recipes = latest_recipes(database, since)
    if not recipes:
        raise SightgateError(f"No part was decided in the last {days:g} days. Give more --days.")
    if unknown := [line for line in lines if line not in (*recipes, *map(line_of, recipes))]:
        known = f"The lines that have are {', '.join(recipes)}."
        raise SightgateError(f"The line {unknown[0]!r} has decided no part in the last {days:g} days. {known}")
    chosen = [name for name in recipes if {name, line_of(name)} & set(lines) or not lines]
    return [
        _study(database, catalogue, catalogue.release(recipes[line]).recipe, since, until)
        for line in progress.track(chosen, "Reading lines", len(chosen))
    ]


def _study(database: Database, catalogue: Catalogue, recipe: Recipe, since: float, until: float) -> Study:
    def events() -> Iterator[pb.FrameObserved]:
        """Of all the line's products."""
        return (e for decision in first_revisions(database, recipe.line, since, until) for e in observe(decision))

    current = recipe.monitor
    own = (event for event in events() if scope(event.result.frame) == recipe.scope)
    cameras = summarise(own, recipe.shifts, current.learning_frames)
    proposals = propose([camera for camera in cameras if camera.model == (recipe.model or "")], current)
    proposed = MonitorSettings.model_validate(current.model_dump() | {p.setting: p.value for p in proposals})
    alerts = replay(events(), recipe.scope, catalogue, [current, proposed] if proposals else [current])
    return Study(
        recipe=recipe,
        cameras=cameras,
        proposals=proposals,
        proposed=proposed,
        alerts=alerts[0],
        alerts_if_proposed=alerts[-1],
    )
