"""Made-up streams for the monitors: heavy-tailed scores, and features with two modes."""

import math
import time

import numpy as np

from sightgate.events.convert import signature_to_wire, timestamp
from sightgate.monitor_settings import MonitorSettings
from sightgate.rules.domain import Range
from sightgate.rules.monitors.block import BLOCK, Block, Signals
from sightgate.rules.monitors.watch import Terms, Watch
from sightgate.v1 import events_pb2 as pb
from sightgate_decision.ledger import Ledger

SIGNALS = Signals(("brightness", "sharpness"), ("defect_score", "novelty"), features=4)
BRIGHTNESS, SHARPNESS, SCORE, NOVELTY, FEATURE = range(5)
RANGES = {"brightness": Range(80, 120), "sharpness": Range(1.5, math.inf)}


class Stream:
    """A steady line, whose arrays a test then changes."""

    def __init__(self, frames, seed=0, reject_rate=0.02, review_rate=0.03):
        self.rng = rng = np.random.default_rng(seed)
        self.chance = rng.random(frames)
        self.reject_rate, self.review_rate = np.full(frames, reject_rate), np.full(frames, review_rate)
        self.values = np.c_[
            rng.normal(100, 2, frames),
            rng.normal(2, 0.02, frames),
            rng.standard_cauchy((frames, 2)),
            rng.normal(0, 1, (frames, 4)) + 4 * (rng.random((frames, 1)) < 0.3),
        ].astype(np.float32)

    @property
    def outcomes(self):
        held = np.where(self.chance > 1 - self.review_rate, pb.OUTCOME_REVIEW, pb.OUTCOME_PASS)
        return np.where(self.chance < self.reject_rate, pb.OUTCOME_REJECT, held)

    def blocks(self):
        for outcomes, values in zip(self.outcomes.reshape(-1, BLOCK), self.values.reshape(-1, BLOCK, 8), strict=True):
            rejected, held = (int((outcomes == outcome).sum()) for outcome in (pb.OUTCOME_REJECT, pb.OUTCOME_REVIEW))
            yield Block(seconds_per_frame=1, judged=BLOCK, rejected=rejected, held=held, signals=SIGNALS, values=values)

    def findings(self, **settings):
        """(frames so far, finding)."""
        watch, terms = Watch(), Terms(view="main", settings=MonitorSettings(**settings), ranges=RANGES)
        return [(n * BLOCK, found) for n, block in enumerate(self.blocks(), 1) for found in watch.step(block, terms)]

    def decisions(self, release, times, view="main"):
        line, product = release.recipe.line, release.recipe.product
        for number, (at, outcome, row) in enumerate(zip(times, self.outcomes.tolist(), self.values, strict=True)):
            name, stamp = f"{release.recipe.scope}-{view}-{number}", timestamp(at)
            result = pb.FrameResult(
                frame=pb.Frame(
                    id=name, line=line, product=product, view=view, recipe=release.version, captured_at=stamp
                ),
                outcome=outcome,
                stats=pb.FrameStats(brightness=row[BRIGHTNESS], sharpness=row[SHARPNESS]),
                evidence=pb.Evidence(defect_score=row[SCORE], novelty=row[NOVELTY]),
                signature=signature_to_wire(np.stack([row[FEATURE:]] * 2)),
            )
            stamps = {"line": line, "recipe": release.version, "model": release.recipe.model, "decided_at": stamp}
            yield pb.Decision(inspection=name, revision=1, outcome=outcome, frames=[result], product=product, **stamps)


def record(database, events):
    with database.transaction() as connection:
        Ledger(connection).append(list(events))


def two_days():
    """Six shifts of 1,000 frames from 06:00 UTC, each with a break and its own light. The fifth goes wrong."""
    stream, shift = Stream(6000), np.arange(6000) // 1000
    stream.values[:, BRIGHTNESS] = stream.rng.normal(100, 4, 6000) + np.array([0, 5, 0, 5, 0, 0])[shift]
    stream.reject_rate[shift == 4] = 0.2
    within = np.arange(6000) % 1000
    start = (time.time() // 86_400 - 3) * 86_400 + 6 * 3600
    return stream, start + 8 * 3600 * shift + 27 * within + 1800 * (within >= 500)
