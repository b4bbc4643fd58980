import contextlib
import queue
import time

import numpy as np
import pytest
from asyncua import ua
from fastapi.testclient import TestClient

from deploy.local.process import free_port
from deploy.local.servers import mediamtx, started
from sightgate import SightgateError, telemetry
from sightgate.adapters import queries
from sightgate.events.convert import timestamp
from sightgate.events.topics import Subscription
from sightgate.imaging.decode import decode_image
from sightgate.recipe import make_recipe
from sightgate.v1 import events_pb2 as pb
from sightgate_ingest.alarms import Alarms
from sightgate_ingest.cameras.camera import Shot, open_camera
from sightgate_ingest.cameras.rig import Rig
from sightgate_station.api import create_app
from sightgate_station.backends import station_backend
from sightgate_station.lineup import check_fit
from tests.cameras import filming, simulated
from tests.helpers import eventually, signed_in
from tests.receivers import plc
from tests.stations import backend_for, running

RED, BLUE = (200, 30, 30), (30, 30, 200)
PATIENT = {"within_seconds": 30, "transfer_seconds": 30}


def recipe_of(cameras, **more):
    return make_recipe({"line": "a", "views": list(cameras), "cameras": cameras} | more, "test")


@pytest.fixture
def dropped(monkeypatch):
    views = []
    monkeypatch.setattr(telemetry.frames_dropped, "add", lambda _, by: views.append(by["view"]))
    return views


def pictures(backend, inspection):
    """By view, with the reason in place of a frame that was dropped."""
    decision = eventually(lambda: queries.revisions(backend.database, inspection))[0]
    assert decision.outcome == pb.OUTCOME_REVIEW
    return {
        result.frame.view: decode_image(backend.store.get(key)) if (key := result.frame.key) else result.reasons[0].text
        for result in decision.frames
    }


def test_the_plc_fires_a_video_and_a_genicam_camera_which_reconnect(tmp_path, monkeypatch, dropped, capfd):
    password, port, url = "t0p&secret!", free_port(), f"opc.tcp://127.0.0.1:{free_port()}"
    monkeypatch.setenv("TEST_PASSWORD", password)
    video = {"rtsp": f"rtsp://127.0.0.1:{port}/side", "username": "sightgate", "password": {"env": "TEST_PASSWORD"}}
    cameras = {"top": simulated(), "side": video | {"delay_seconds": 0.1}}
    recipe = recipe_of(cameras, trigger=PATIENT, outputs={"opcua": {"url": url}})
    server, scene, alerts = mediamtx(tmp_path, port, password), [RED], []
    listener = Subscription(name="test", events=(pb.AlertRaised,), handle=lambda batch: alerts.extend(batch) or ())

    def trigger(part):
        gate.node("TriggerPartId").write_value(part, ua.VariantType.String)
        # A PLC writes on every cycle.
        for _ in range(2):
            gate.node("Trigger").write_value(True)
        eventually(lambda: gate["TriggerAck"])
        gate.node("Trigger").write_value(False)
        result = gate.take()
        assert (result["PartId"], result["Ok"], gate["TriggerAck"]) == (part.strip(), False, False)
        return pictures(backend, result["JobId"])

    with (
        started([server]),
        filming(video["rtsp"], scene),
        station_backend(tmp_path / "state") as backend,
        running(backend, recipe, "bridge", listeners=[listener]) as station,
        plc(url, "a") as gate,
    ):
        eventually(lambda: gate["Ready"])
        first = trigger("SN1  ")
        assert first["top"].shape[:2] == (48, 64)
        assert first["side"][24, 32] == pytest.approx(RED, abs=10)

        server.kill()
        eventually(lambda: not station.is_ready("a"))
        assert "the camera dropped the frame" in trigger("SN2")["side"]
        assert eventually(lambda: alerts)[0].kind == "camera_down"

        scene[0] = BLUE
        server.start()
        eventually(lambda: station.is_ready("a"))
        client = TestClient(create_app(station), headers=signed_in(tmp_path / "state", "camera"))
        receipt = client.post("/lines/a/triggers", params={"part": "SN3"}).json()
        assert pictures(backend, receipt["inspection"])["side"][24, 32] == pytest.approx(BLUE, abs=10)
        assert gate.take()["PartId"] == "SN3"
        assert queries.last_positions(backend.database, ["a"]) == {"a": 3}
    assert dropped == ["side"]
    assert "secret" not in "".join(capfd.readouterr())


def test_a_trigger_crosses_kafka_and_a_stale_or_repeated_one_takes_no_picture(request, tmp_path):
    def arrived(number, age):
        return pb.PartArrived(inspection=f"{number:032}", line="a", part="SN", arrived_at=timestamp(time.time() - age))

    with (
        backend_for("plant", request, None) as backend,
        running(backend, recipe_of({"top": simulated()}, trigger=PATIENT), "bridge", cache=tmp_path) as station,
    ):
        eventually(lambda: station.is_ready("a"))
        for event in (arrived(1, 0), arrived(1, 0), arrived(2, 31)):
            station._outboxes["bridge"].send(event)
        assert pictures(backend, f"{1:032}")["top"].shape[:2] == (48, 64)
        assert "dropped" in pictures(backend, f"{2:032}")["top"]
        assert queries.last_positions(backend.database, ["a"]) == {"a": 2}


@pytest.mark.parametrize(("pixel_format", "channels"), [("Mono8", 1), ("Mono16", 1), ("RGB8", 3), ("BayerRG8", 3)])
def test_genicam_pixel_formats(pixel_format, channels):
    recipe = recipe_of({"top": simulated(PixelFormat=pixel_format)}, trigger=PATIENT)
    with contextlib.closing(open_camera(recipe.cameras["top"], recipe.trigger)) as camera:
        assert camera.shoot(time.time() - 31) is None
        pixels = camera.shoot(time.time())
    assert (pixels.shape, pixels.itemsize) == ((48, 64, channels), 2 if pixel_format == "Mono16" else 1)
    assert pixels.std() > 0


@pytest.mark.parametrize("trigger", [{"input": "Line0"}, {"every_seconds": 0.05}])
def test_a_wire_or_a_timer_makes_parts_with_ids_of_their_own(trigger):
    kept = []
    with Rig(recipe_of({"top": simulated()}, trigger=trigger | PATIENT), kept.append, Alarms(None)).running():
        eventually(lambda: sum(bool(arrival.content) for arrival in kept) >= 3)
    assert len({arrival.part for arrival in kept}) == len({arrival.inspection for arrival in kept}) == len(kept)


class Scripted:
    patience = 0

    def __init__(self):
        self.shots = queue.SimpleQueue()

    def tend(self):
        with contextlib.suppress(queue.Empty):
            return self.shots.get(timeout=0.01)

    def close(self):
        pass


def test_wired_views_join_by_time_and_a_lost_frame_holds_only_its_own_part(dropped):
    cameras, kept, start = {"top": Scripted(), "side": Scripted()}, [], time.time()
    recipe = recipe_of({view: {"genicam": view} for view in cameras}, trigger={"input": "Line1"} | PATIENT)
    # Both lose part 4. Of part 3, the top's frame arrives incomplete.
    for view, offset, parts in (("top", 0, (1, 2, 3, 5)), ("side", 0.02, (1, 3, 5))):
        for before, part in zip((0, *parts), parts, strict=False):
            pixels = None if (view, part) == ("top", 3) else np.full((4, 4, 1), part, np.uint8)
            cameras[view].shots.put(Shot(at=start + 0.12 * part + offset, pixels=pixels, missed=part - before - 1))
    with Rig(recipe, kept.append, Alarms(None), lambda settings, _: cameras[settings.genicam]).running():
        eventually(lambda: all(camera.shots.empty() for camera in cameras.values()))
    shown = {}
    for arrival in kept:
        shown.setdefault(arrival.inspection, []).append(0 if arrival.fault else decode_image(arrival.content).max())
    assert sorted(shown.values()) == [[0, 0], [0, 3], [1, 1], [2, 0], [5, 5]]
    assert sorted(dropped) == ["side", "side", "top", "top"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"cameras": {"a": {"rtsp": "rtsp://me:word@127.0.0.1"}}}, "a recipe is logged"),
        ({"cameras": {"a": {"rtsp": "rtsp://127.0.0.1", "usb": "/dev/video0"}}}, "give one of"),
        ({"cameras": {"a": {"genicam": "x", "size": [2, 2]}}}, "size is not a setting"),
        ({"cameras": {"a": {"usb": "x"}}, "trigger": {"input": "Line1"}}, "GenICam cameras only"),
        ({"trigger": {"every_seconds": 1}}, "with cameras"),
        ({"cameras": {"a": {"usb": "x"}}, "views": ["a", "b"]}, "one camera after each view"),
    ],
)
def test_cameras_that_cannot_work_together_are_refused(settings, cause):
    with pytest.raises(SightgateError, match=cause):
        check_fit(make_recipe({"line": "a"} | settings, "test"), None)
