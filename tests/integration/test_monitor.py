"""The monitor's handlers on a real ledger."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sqlalchemy as sql

from sightgate.adapters.monitor_queries import last_heartbeat
from sightgate.adapters.tables.ledger import outbox
from sightgate.adapters.tables.monitor import observed
from sightgate.recipe import Recipe
from sightgate.runtime.package import Package
from sightgate.v1 import events_pb2 as pb
from sightgate_monitor import service
from sightgate_monitor.memory import CameraMemory
from tests.helpers import eventually, served
from tests.monitor_streams import BRIGHTNESS, Stream


class Monitor:
    """Every call gets new handlers, as after a restart."""

    def __init__(self, plant, package):
        self.plant, self.package = plant, package
        self._ledger = plant.database, plant.outbox, plant.catalogue

    def decisions(self, stream, line="a", view="main", **settings):
        release = self.plant.catalogue.publish(Recipe(line=line, model="", monitor=settings), self.package)
        return list(stream.decisions(release, range(len(stream.values)), view))

    def send(self, decisions, batch=200):
        for start in range(0, len(decisions), batch):
            observer, monitor = service.subscriptions(*self._ledger)
            monitor.handle(observer.handle(decisions[start : start + batch]))
        return self.alerts()

    def tick(self, *times):
        for self.plant.now in times:
            service.tick(*self._ledger)
        return self.alerts()

    def alerts(self):
        with self.plant.database.reading() as connection:
            events = connection.scalars(sql.select(outbox.c.event).order_by(outbox.c.sequence))
            return [pb.AlertRaised.FromString(event) for event in events]


@pytest.fixture
def monitor(plant, model_folder):
    return Monitor(plant, Package.read_folder(model_folder))


def going_wrong():
    stream = Stream(1500)
    stream.reject_rate[1100:] = 0.3
    stream.values[1100:, BRIGHTNESS] += 8
    return stream


def test_repeats_small_reorderings_and_batch_sizes_change_no_alert(monitor):
    plain = monitor.send(monitor.decisions(going_wrong(), "plain"))
    assert {(alert.kind, alert.action) for alert in plain} == {
        (kind, pb.ACTION_RAISE_AUDIT_RATE) for kind in ("reject_rate", "input_shift")
    }
    decisions, rng = monitor.decisions(going_wrong(), "muddled"), np.random.default_rng(0)
    shuffled = [decisions[n] for n in np.argsort(np.arange(1500) + rng.uniform(0, 15, 1500))]
    repeated = [again for n, one in enumerate(shuffled) for again in (one, one, shuffled[rng.integers(n + 1)])]
    muddled = monitor.send(repeated + decisions, batch=77)[len(plain) :]
    assert [(alert.text, alert.chart) for alert in muddled] == [(alert.text, alert.chart) for alert in plain]
    assert len({alert.id for alert in plain + muddled}) == 4


def test_two_replicas_with_the_same_frames_raise_each_alert_once(monitor):
    decisions = monitor.decisions(going_wrong())
    with ThreadPoolExecutor(2) as replicas:
        list(replicas.map(monitor.send, [decisions] * 2, [70, 90]))
    assert sorted(alert.kind for alert in monitor.alerts()) == ["input_shift", "reject_rate"]


def test_a_batch_that_fails_leaves_nothing_and_is_counted_when_it_comes_again(monitor, monkeypatch):
    decisions = monitor.decisions(going_wrong())
    with monkeypatch.context() as patch:
        patch.setattr(CameraMemory, "save_watch", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            monitor.send(decisions, batch=1500)
    assert monitor.alerts() == []
    assert len(monitor.send(decisions)) == 2


def test_a_stop_later_revisions_and_cases_raise_nothing_but_late_frames_do(monitor):
    decisions = monitor.decisions(Stream(1300))
    for decision in decisions[400:600]:
        decision.outcome = pb.OUTCOME_REVIEW
        decision.reasons.add(code="stopped")
    for decision in decisions[600:800]:
        decision.revision, decision.frames[0].outcome = 2, pb.OUTCOME_REJECT
    for decision in decisions[800:1000]:
        decision.frames[0].frame.is_case, decision.frames[0].outcome = True, pb.OUTCOME_REJECT
    for decision in decisions[1100:]:
        decision.reasons.add(code="late")
        decision.frames[0].CopyFrom(pb.FrameResult(frame=decision.frames[0].frame))
    assert monitor.send(decisions[:1100]) == []
    assert [alert.kind for alert in monitor.send(decisions[1100:])] == ["review_rate"]


def test_spoiled_measurements_and_a_lost_recipe_do_not_blind_it(monitor):
    decisions = monitor.decisions(going_wrong())
    for number, decision in enumerate(decisions):
        result = decision.frames[0]
        result.frame.recipe = "lost"
        match number % 40:
            case 0:
                result.stats.brightness = math.nan
            case 1:
                result.evidence.novelty = 1e300
            case 2:
                result.signature = b"odd"
            case 3:
                result.ClearField("evidence")
            case 4:
                result.signature *= 2
    assert {alert.kind for alert in monitor.send(decisions)} == {"reject_rate", "input_shift"}


def test_each_model_keeps_its_own_idea_of_what_is_usual(monitor):
    stream = Stream(1500)
    stream.reject_rate[600:] = 0.3
    decisions = monitor.decisions(stream)
    for decision in decisions[600:1200]:
        decision.model = "another product"
    assert monitor.send(decisions[:1200]) == []
    assert [alert.kind for alert in monitor.send(decisions[1200:])] == ["reject_rate"]


def test_a_frozen_camera_holds_its_line_unless_the_recipe_says_otherwise(monitor):
    frozen = Stream(30)
    frozen.values[10:] = frozen.values[10]
    sound = monitor.decisions(Stream(30), view="side")
    (alert,) = monitor.send(sound + monitor.decisions(frozen), batch=1)
    assert (alert.kind, alert.line, alert.view, alert.action) == ("frozen", "a", "main", pb.ACTION_HOLD)
    monitor.send(monitor.decisions(frozen, "b", actions={"frozen": "ignore"}))
    alerts = monitor.send(monitor.decisions(frozen, "c", actions={"frozen": "alert"}))
    assert [(alert.line, alert.action) for alert in alerts[1:]] == [("c", pb.ACTION_UNSPECIFIED)]


def test_a_fade_is_forecast_against_the_models_domain(monitor, model):
    limits, stream = model.card.views["main"].domain.brightness, Stream(1500)
    stream.values[:, BRIGHTNESS] += np.linspace(limits.high, limits.low, 1500) - 100
    (alert,) = [alert for alert in monitor.send(monitor.decisions(stream)) if alert.kind == "forecast"]
    assert alert.chart.limits["limit"] == pytest.approx(limits.low)
    assert " minutes " in alert.text


def test_each_silence_is_reported_once(monitor):
    decisions = monitor.decisions(Stream(4), silent_seconds=10)
    monitor.send(decisions[:2])
    assert monitor.tick(1000, 1009) == []
    assert [alert.kind for alert in monitor.tick(1011, 1012, 1030)] == ["silent"]
    monitor.send(decisions[:2])
    assert len(monitor.tick(1045)) == 1
    monitor.send(decisions[2:])
    assert len({alert.id for alert in monitor.tick(1050, 1056)}) == 2


def test_the_monitors_own_absence_shows_in_its_heartbeat_and_is_not_blamed_on_a_camera(monitor, plant):
    assert last_heartbeat(plant.database) is None
    monitor.send(monitor.decisions(Stream(2), silent_seconds=10))
    monitor.tick(1000, 1001)
    assert last_heartbeat(plant.database) == 1000
    assert monitor.tick(5000, 5009) == []
    assert last_heartbeat(plant.database) == 5009
    assert len(monitor.tick(5011)) == 1


def test_only_the_latest_frames_are_remembered_and_still_count_once(monitor, plant, monkeypatch):
    monkeypatch.setattr("sightgate_monitor.memory.REMEMBERED_FRAMES", 10)
    decisions = monitor.decisions(Stream(30))
    monitor.send(decisions)
    monitor.tick(1000)
    monitor.send(decisions[20:])
    with plant.database.reading() as connection:
        assert set(connection.scalars(sql.select(observed.c.frame))) == {d.frames[0].frame.id for d in decisions[20:]}
        assert CameraMemory(plant.database, connection, "a", "main").pulse.frames == 30


def test_a_station_stops_passing_parts_when_its_camera_freezes(model_folder, examples, tmp_path):
    with served(tmp_path, "--model", model_folder) as (_, client):

        def decide():
            accepted = client.post("/lines/main/frames", content=examples["pass"].read_bytes())
            return client.get(accepted.headers["location"], params={"wait": 100}).json()

        assert [decide()["outcome"] for _ in range(6)] == ["pass"] * 6
        eventually(lambda: any(reason.startswith("stopped") for reason in decide()["reasons"]))
        eventually(lambda: "The camera is frozen" in (tmp_path / "stderr.log").read_text())
