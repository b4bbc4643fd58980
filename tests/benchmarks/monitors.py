"""The service's monitors, on streams drawn from a model's outputs for frames that it has not seen."""

import contextlib
import time
from collections import Counter
from dataclasses import asdict, dataclass

import numpy as np
from scipy import signal, stats

import sightgate
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import FolderStore
from sightgate.events.convert import evidence_to_wire, signature_to_wire, timestamp, verdict_to_wire
from sightgate.imaging.decode import read_image
from sightgate.inspection import inspect_pixels
from sightgate.monitor_settings import MonitorSettings
from sightgate.parallel import one_thread_per_frame, stream_map
from sightgate.recipe import Recipe
from sightgate.rules.monitors.block import BLOCK, Block, Signals
from sightgate.rules.monitors.finding import Kind
from sightgate.rules.monitors.pulse import Pulse
from sightgate.rules.monitors.watch import Terms, Watch
from sightgate.runtime.preprocess import Size, measure, prepare
from sightgate.simulator.line import write_dataset
from sightgate.simulator.parts import Defect
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor import service
from sightgate_monitor.memory import HELD_BACK
from sightgate_monitor.observations import block_of
from tests.benchmarks.common import report
from tests.benchmarks.domain import trained

SETS = ("bottle", "washers", "kolektor", "magnetic-tile", "neu")
# The monitors' constants were chosen with seeds below 100.
SEED = 1000
LINES, LINE_FRAMES, TRIALS = 21, 100_000, 60
REJECT_RATES = (0.002, 0.02, 0.1)
GAINS = np.linspace(1, 0.1, 10)
FADE_FRAMES, STEADY_FRAMES = 2000, 5000


@dataclass(frozen=True, eq=False)
class Pool:
    """One set's frames, as the service sees them."""

    name: str
    results: list
    signals: Signals
    ranges: dict
    # (frames,) and (frames, signals), in full light and in a tenth less.
    outcomes: np.ndarray
    values: np.ndarray
    dimmer: tuple
    # (gains, frames, image statistics), measured on dimmed pixels.
    faded: np.ndarray

    def weights(self, reject_rate):
        """A model with no good class rejects nearly everything, and its rate is left as it is."""
        rejected = self.outcomes == pb.OUTCOME_REJECT
        if not (self.outcomes == pb.OUTCOME_PASS).any():
            return np.full(len(rejected), 1 / len(rejected))
        return np.where(rejected, reject_rate / rejected.sum(), (1 - reject_rate) / (~rejected).sum())

    def draw(self, rng, frames, reject_rate=0.02):
        return rng.choice(len(self.outcomes), frames, p=self.weights(reject_rate))

    def lit(self, rows, gains):
        """The frames' values, with the image statistics that they have at these gains."""
        position = np.interp(-gains, -GAINS, np.arange(len(GAINS)))
        step = np.minimum(position.astype(int), len(GAINS) - 2)
        share, values = (position - step)[:, None], self.values[rows]
        values[:, : self.faded.shape[2]] = (1 - share) * self.faded[step, rows] + share * self.faded[step + 1, rows]
        return values

    def nudged(self, rows, gains):
        """For gains near 1: every value, on the line through those in full light and in a tenth less."""
        share = ((1 - gains) / (1 - GAINS[1])).astype(np.float32)[:, None]
        return self.values[rows] + share * (self.dimmer[1] - self.values)[rows]

    def findings(self, outcomes, values, **settings):
        """Each with the frames that the service has received when it raises it."""
        watch, terms = Watch(), Terms(view="main", settings=MonitorSettings(**settings), ranges=self.ranges)
        for end in range(BLOCK, len(outcomes) + 1, BLOCK):
            counts = np.bincount(outcomes[end - BLOCK : end], minlength=4).tolist()
            block = Block(
                seconds_per_frame=1.0,
                judged=BLOCK,
                rejected=counts[pb.OUTCOME_REJECT],
                held=counts[pb.OUTCOME_REVIEW],
                signals=self.signals,
                values=values[end - BLOCK : end],
            )
            yield from ((end + HELD_BACK, finding) for finding in watch.step(block, terms))


def make_pool(name, model, paths):
    card = model.card.views["main"]

    def look(path):
        pixels = read_image(path, model.card.bit_depth)
        lit = [(pixels * np.float32(gain)).round().astype(np.uint8) for gain in GAINS]
        measured = [asdict(measure(prepare(frame, card.size), Size.of(frame))) for frame in lit]
        results = [
            pb.FrameResult(
                **verdict_to_wire(verdict),
                stats=pb.FrameStats(**found),
                evidence=evidence_to_wire(scored.evidence),
                signature=signature_to_wire(scored.signature),
            )
            for found, (verdict, scored) in zip(measured, (inspect_pixels(model, f, "main") for f in lit[:2]))  # noqa: B905
        ]
        return *results, measured

    bright, dim, measured = zip(*stream_map(look, sorted(paths)), strict=True)
    block = block_of(bright, model.id)
    faded = np.array([[[found[name] for name in block.signals.inputs] for found in frame] for frame in measured])
    outcomes = [np.array([result.outcome for result in results]) for results in (bright, dim)]
    dimmer = outcomes[1], block_of(dim, model.id).values
    ranges = card.domain.ranges()
    return Pool(name, list(bright), block.signals, ranges, outcomes[0], block.values, dimmer, faded.swapaxes(0, 1))


def simulator_pool(scratch, seed):
    root = scratch / "monitored-line"
    splits = {"train": {"good": 150} | dict.fromkeys(Defect, 15), "test": {"good": 500} | dict.fromkeys(Defect, 20)}
    write_dataset(root, splits, seed=seed)
    return make_pool("simulator", trained(root, scratch / "monitored-model"), root.glob("test/*/*"))


def real_pool(data, scratch, name):
    return make_pool(name, trained(data / name, scratch / name), (data / name).glob("test/*/*"))


def _pulse_alerts(rng, frames):
    """Parts arrive at random, one in ten seconds, and no two have the same picture."""
    pulse, settings, at, silent = Pulse(), MonitorSettings(), 0.0, 0
    for number, gap in enumerate(rng.exponential(10, frames).tolist()):
        silent += gap > (pulse.patience(settings) or np.inf)
        at += gap
        pulse.beat(str(number), at, settings, passed=True, now=at)
    return Counter({Kind.SILENT.value: silent})


def _false_alerts(pools, seed, lines, stream):
    """Every line starts with nothing learned."""
    alerts, frames = Counter(), lines * LINE_FRAMES
    for number, pool in enumerate(pools):
        own = Counter()
        for line in range(lines):
            rng = np.random.default_rng([seed, number, line])
            rows, values = stream(pool, rng, pool.draw(rng, LINE_FRAMES, REJECT_RATES[line % len(REJECT_RATES)]))
            own += Counter(found.kind.value for _, found in pool.findings(pool.outcomes[rows], values))
            own += _pulse_alerts(rng, LINE_FRAMES)
        report(f"  {pool.name}", f"{own.total()} in {frames:,} frames {dict(own) or ''}")
        alerts += own
    millions = frames * len(pools) / 1e6
    upper = stats.chi2.ppf(0.95, 2 * alerts.total() + 2) / 2 / millions
    rate = alerts.total() / millions
    return rate, f"{alerts.total()} in {millions:g} million frames: {rate:.2f} a million (95% upper bound {upper:.2f})"


def steady(pools, seed, lines=LINES):
    rate, text = _false_alerts(pools, seed, lines, lambda pool, _, rows: (rows, pool.values[rows]))
    report("steady line, false alerts", text, "1 or fewer in 1,000,000", rate <= 1)


def restless(pools, seed, lines=3):
    """Lines that are sound, but whose frames are not independent."""

    def in_runs(pool, rng, rows):
        rows = rows.repeat(rng.integers(1, 7, len(rows)))[: len(rows)]
        return rows, pool.values[rows]

    def wandering(pool, rng, rows):
        memory = 1 - 1 / 1000
        wander = signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.standard_normal(len(rows)))
        return rows, pool.nudged(rows, 1 + 0.01 * wander)

    report("like parts in runs of 1 to 6, alerts", _false_alerts(pools, seed, lines, in_runs)[1])
    report("light that wanders by 1% over 1,000 frames, alerts", _false_alerts(pools, seed, lines, wandering)[1])


def _first(findings, start, kind=None):
    """Frames from `start` to the first alert after it."""
    return next((at - start for at, found in findings if at > start + HELD_BACK and kind in (None, found.kind)), np.inf)


def _spread(frames):
    low, median, high = np.quantile(frames, [0.1, 0.5, 0.9], method="nearest")
    return median, f"median {median:.0f} (10% to 90%: {low:.0f} to {high:.0f}; {len(frames)} trials)"


def more_rejects(pools, seed):
    def delays(pool, history, **settings):
        found = []
        for trial in range(TRIALS):
            rng = np.random.default_rng([seed, pools.index(pool), history, trial])
            start = history + int(rng.integers(BLOCK))
            rows = np.r_[pool.draw(rng, start, 0.02), pool.draw(rng, 5000, 0.06)]
            findings = pool.findings(pool.outcomes[rows], pool.values[rows], **settings)
            found.append(_first(findings, start, Kind.REJECT_RATE))
        return found

    every = []
    for pool in (pool for pool in pools if (pool.outcomes == pb.OUTCOME_PASS).any()):
        every += (own := delays(pool, STEADY_FRAMES))
        report(f"  {pool.name}", _spread(own)[1])
    median, text = _spread(every)
    report(f"rejects from 2% to 6% after {STEADY_FRAMES:,} parts, parts to the alert", text, "600", median <= 600)
    for history in (500, 1000, 2000, 20_000):
        report(f"  after {history:,} parts", _spread(delays(pools[0], history))[1])
    report(
        "  after 500, with the usual rate stated", _spread(delays(pools[0], 500, usual_reject_rate={"main": 0.02}))[1]
    )


def _gain_that_holds(pool, share):
    """The highest at which this share of the line's frames has left the domain, besides those outside in full light."""
    spans = [(pool.signals.inputs.index(name), span) for name, span in pool.ranges.items()]

    def outside(gain):
        values = pool.lit(np.arange(len(pool.values)), np.full(len(pool.values), gain))
        return np.any([(values[:, n] < span.low) | (values[:, n] > span.high) for n, span in spans], axis=0)

    weights = pool.weights(0.02) * ~outside(1)
    return next((gain for gain in np.arange(1, GAINS[-1], -0.005) if weights @ outside(gain) >= share), GAINS[-1])


def fading(pools, seed):
    for share in (0.5, 0.05):
        least = np.inf
        for number, pool in enumerate(pools):
            end, ahead = _gain_that_holds(pool, share), []
            for trial in range(TRIALS):
                rng = np.random.default_rng([seed, number, trial])
                start = FADE_FRAMES + int(rng.integers(FADE_FRAMES))
                gains = np.r_[np.ones(start), np.linspace(1, end, FADE_FRAMES)]
                rows = pool.draw(rng, len(gains))
                findings = pool.findings(pool.outcomes[rows], pool.lit(rows, gains))
                ahead.append(max(0, FADE_FRAMES - _first(findings, start, Kind.FORECAST)))
            median, text = _spread(ahead)
            report(f"  {pool.name}, to {end:.0%} of the light", f"{text}; {sum(a >= 300 for a in ahead)} in time")
            least = min(least, median)
        measure = f"light fades until {share:.0%} of frames are outside, frames of warning on the worst set"
        report(measure, f"median {least:.0f}", "300 or more", least >= 300)


def sudden_changes(pools, seed):
    for number, pool in enumerate(pools):
        steps, flickers, kinds = [], [], Counter()
        for trial in range(TRIALS // 3):
            rng = np.random.default_rng([seed, number, trial])
            start = 2000 + int(rng.integers(250))
            rows = pool.draw(rng, start + 2000)
            before, after = rows[:start], rows[start:]
            outcomes = np.r_[pool.outcomes[before], pool.dimmer[0][after]]
            found = list(pool.findings(outcomes, np.r_[pool.values[before], pool.dimmer[1][after]]))
            steps.append(_first(found, start))
            kinds.update(finding.kind.value for _, finding in found)
            gains = np.r_[np.ones(start), 1 + 0.05 * np.sin(2 * np.pi * np.arange(2000) / 20)]
            flickers.append(
                _first(pool.findings(pool.outcomes[rows], pool.nudged(rows, gains)), start, Kind.OSCILLATION)
            )
        report(f"{pool.name}, a tenth less light, frames to an alert", f"{_spread(steps)[1]} {dict(kinds)}")
        report("  a swing of 5% every 20 frames", _spread(flickers)[1])


def cost(pool, package, scratch, frames=3000):
    """Both handlers on SQLite. The service's rest makes a line of 50 frames a second come in batches of about 13."""
    catalogue = Catalogue(FolderStore(scratch / "monitor-store"))
    release, rng = catalogue.publish(Recipe(line="a", model=""), package), np.random.default_rng(0)
    with contextlib.closing(Database.sqlite(scratch / "monitor.sqlite")) as database:
        database.migrate()
        observer, monitor = service.subscriptions(database, Outbox(database, "monitor"), catalogue)
        for batch in (1, 13, 64):
            decisions = []
            for number, row in enumerate(pool.draw(rng, frames)):
                decisions.append(pb.Decision(revision=1, model=package.id, frames=[pool.results[row]]))
                frame = pb.Frame(id=rng.bytes(16).hex(), line=f"line{batch}", view="main", recipe=release.version)
                decisions[-1].frames[0].frame.MergeFrom(frame)
                decisions[-1].frames[0].frame.captured_at.CopyFrom(timestamp(number))
            started = time.process_time()
            for first in range(0, frames, batch):
                monitor.handle(observer.handle(decisions[first : first + batch]))
            report(
                f"CPU time a frame, in batches of {batch}", f"{1000 * (time.process_time() - started) / frames:.2f} ms"
            )


def monitors(data, scratch):
    pools = [simulator_pool(scratch, SEED), *(real_pool(data, scratch, name) for name in (SETS if data else ()))]
    with one_thread_per_frame():
        for measure_of in (steady, restless, more_rejects, fading, sudden_changes):
            measure_of(pools, SEED)
        cost(pools[0], sightgate.load(scratch / "monitored-model").package, scratch)


SECTIONS = {"monitors": monitors}
