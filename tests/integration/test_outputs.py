import contextlib
import functools
import socket
import subprocess
import time
from types import SimpleNamespace

import pytest
from asyncua import Client, ua

from deploy.local.process import free_port
from deploy.local.servers import mosquitto, started
from sightgate import SightgateError
from sightgate.adapters import queries
from sightgate.adapters.tables.ledger import outbox
from sightgate.events.convert import OUTCOME_TO_WIRE, timestamp
from sightgate.recipe import make_recipe, read_recipe
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_bridge import delivery, handshake
from sightgate_bridge.service import Bridge
from sightgate_decision.ledger import Ledger
from sightgate_ingest.intake import Arrival
from tests.helpers import eventually, write
from tests.receivers import SECRET, Mes, plc, subscriber
from tests.stations import backend_for, entered, running

one_ledger = pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
PASSWORD = "only for tests"
LOGIN = {"username": "sightgate", "password": {"env": "TEST_PASSWORD"}}


@pytest.fixture(autouse=True)
def _secrets(monkeypatch):
    monkeypatch.setenv("TEST_SECRET", SECRET)
    monkeypatch.setenv("TEST_PASSWORD", PASSWORD)
    monkeypatch.setattr("sightgate_bridge.service.DRAIN_SECONDS", 0.1)
    monkeypatch.setattr("sightgate_bridge.service.POLL_SECONDS", 0.05)


@contextlib.contextmanager
def bridge(plant, is_ready=lambda _: True, **outputs):
    recipe = make_recipe({"line": "a", "outputs": outputs}, "test")
    with entered(Bridge([recipe], plant.database, plant.outbox, is_ready).running()):
        yield


def decide(plant, part, outcome, revision=1, seconds_left=600, **fields):
    fields = {"line": "a", "drives_gate": revision == 1, "deadline": timestamp(time.time() + seconds_left)} | fields
    wire = OUTCOME_TO_WIRE[Outcome(outcome)]
    with plant.database.transaction() as connection:
        decision = pb.Decision(inspection=f"of-{part}", part=part, revision=revision, outcome=wire, **fields)
        Ledger(connection).append([decision])


def alerts(plant):
    with plant.database.reading() as connection:
        return [pb.AlertRaised.FromString(row.event) for row in connection.execute(outbox.select())]


def hook(mes):
    return {"mes": {"url": mes.url, "secret": {"env": "TEST_SECRET"}, "authorization": {"env": "TEST_PASSWORD"}}}


def test_a_webhook_gets_every_revision_in_order_through_refusals_and_a_restart(plant, monkeypatch):
    monkeypatch.setattr(delivery, "ALERT_SECONDS", 0)
    decide(plant, "before the output was added", "pass")
    with Mes() as mes:
        with bridge(plant, webhooks=hook(mes)):
            decide(plant, "1", "review")
            eventually(lambda: mes.taken)
            mes.status = 500
            decide(plant, "2", "pass")
            eventually(lambda: len(mes.tried) >= 4)
        decide(plant, "elsewhere", "pass", line="b")
        decide(plant, "uploaded", "review", frames=[{"frame": {"is_case": True}}])
        decide(plant, "1", "pass", revision=2)
        decide(plant, "2", "reject", revision=2)
        mes.status = 204
        with bridge(plant, webhooks=hook(mes)):
            eventually(lambda: len(mes.taken) >= 4)
    told = [(message["part"], message["outcome"], message["instruction"]) for message in mes.taken]
    assert told == [("1", "review", None), ("2", "pass", None), ("1", "pass", "release"), ("2", "reject", "fetch_back")]
    assert {(sent["webhook-id"], sent["authorization"]) for sent in mes.tried[1:4]} == {("of-2-1", PASSWORD)}
    assert [(alert.kind, "500" in alert.text) for alert in alerts(plant)] == [("output_down", True)]


@pytest.fixture
def broker(tmp_path):
    port = free_port()
    process = mosquitto(tmp_path, port, PASSWORD)
    settings = {"url": f"mqtts://127.0.0.1:{port}", "ca_file": tmp_path / "ca.pem", **LOGIN}
    with started([process]), subscriber(port, tmp_path / "ca.pem", PASSWORD) as heard:
        yield process, settings, heard


@one_ledger
def test_mqtt_signals_only_timely_first_revisions_and_loses_no_decision(plant, broker):
    process, settings, heard = broker

    def hear(count):
        eventually(lambda: len({message["position"] for message in heard["decisions"]}) >= count)

    with bridge(plant, mqtt=settings):
        for part, outcome in enumerate(("pass", "reject", "review")):
            decide(plant, str(part), outcome)
        decide(plant, "2", "pass", revision=2)
        decide(plant, "stale", "pass", seconds_left=-1)
        decide(plant, "late", "review", drives_gate=False)
        hear(6)
        process.stop()
        decide(plant, "while the broker was down", "pass", seconds_left=0)
        process.start()
        hear(7)
    decide(plant, "while the bridge was down", "pass")
    with bridge(plant, mqtt=settings):
        hear(8)
    assert [(signal["part"], signal["ok"]) for signal in heard["gate"]] == [("0", True), ("1", False), ("2", False)]
    assert heard["decisions"][3]["instruction"] == "release"


@one_ledger
@pytest.mark.parametrize(
    ("wrong", "cause"),
    [({"username": "other"}, "Not authorized"), ({"topic": "other"}, "Not authorized"), ({"ca_file": None}, "verify")],
)
def test_what_a_broker_refuses_is_kept(plant, broker, monkeypatch, wrong, cause):
    _, settings, heard = broker
    monkeypatch.setattr(delivery, "ALERT_SECONDS", 0)
    with bridge(plant, mqtt=settings | wrong):
        decide(plant, "1", "reject")
        assert cause in eventually(lambda: alerts(plant))[0].text
    with bridge(plant, mqtt=settings):
        assert eventually(lambda: heard["decisions"])[0]["part"] == "1"


def certificate(folder, name):
    """As docs/outputs.md makes it."""
    paths = folder / f"{name}.pem", folder / f"{name}-key.pem"
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "3650", "-subj", f"/CN={name}"]
    command += ["-addext", f"subjectAltName=URI:urn:{name},IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1]]
    command += ["-addext", "keyUsage=digitalSignature,nonRepudiation,keyEncipherment,dataEncipherment,keyCertSign"]
    subprocess.run([*command, "-addext", "extendedKeyUsage=serverAuth"], check=True, capture_output=True)
    return paths


@one_ledger
def test_the_plc_gets_each_timely_result_once_and_ok_only_for_a_pass(plant, tmp_path, monkeypatch):
    monkeypatch.setattr(handshake, "HEARTBEAT_SECONDS", 0.05)
    url, ready = f"opc.tcp://127.0.0.1:{free_port()}", {"a": True}
    with bridge(plant, ready.__getitem__, opcua={"url": url}), plc(url, "a") as gate:
        eventually(lambda: gate["Ready"] and gate["Heartbeat"] > 2)
        ready.clear()
        eventually(lambda: not gate["Ready"])
        with pytest.raises(ua.UaStatusCodeError):
            gate.node("Ok").write_value(True)

        decide(plant, "held", "review")
        decide(plant, "held", "pass", revision=2)
        decide(plant, "stale", "pass", seconds_left=-1)
        decide(plant, "bad", "reject")
        decide(plant, "good", "pass")
        taken = [gate.take() for _ in range(3)]
        told = [(result["PartId"], result["Ok"], result["ResultEvaluation"]) for result in taken]
        assert told == [("held", False, 3), ("bad", False, 2), ("good", True, 1)]

        decide(plant, "revoked", "pass")
        assert gate.result()["Ok"]
        gate.acknowledge(taken[-1]["ResultId"])
        decide(plant, "revoked", "reject", revision=2)
        eventually(lambda: not gate["Ok"])
        assert gate.take()["PartId"] == "revoked"

        decide(plant, "never taken", "pass", seconds_left=0.5)
        decide(plant, "waiting", "pass")
        waiting = eventually(lambda: (result := gate.result())["PartId"] == "waiting" and result)

    # After a restart, and now with protection.
    own, theirs = certificate(tmp_path, "sightgate"), certificate(tmp_path, "plc")

    def sign_in(client, password=PASSWORD, encrypts=True):
        client.aio_obj.application_uri = "urn:plc"
        if encrypts:
            client.set_security_string(f"Basic256Sha256,SignAndEncrypt,{theirs[0]},{theirs[1]},{own[0]}")
        else:
            # A client that goes on in the clear, although no open endpoint is offered.
            monkeypatch.setattr(Client, "find_endpoint", staticmethod(lambda endpoints, *_: endpoints[-1]))
            client.aio_obj._encrypt_password = lambda *_: (password.encode(), None)
        if password:
            client.set_user("sightgate")
            client.set_password(password)

    with bridge(plant, opcua={"url": url, "certificate": own[0], "private_key": own[1], **LOGIN}):
        with plc(url, "a", sign_in) as gate:
            assert gate.take() == waiting
            assert gate.read("ResultReady", "Ok") == {"ResultReady": False, "Ok": False}
        for wrong, status in (
            ({"password": "wrong"}, "BadUserAccessDenied"),
            ({"password": None}, "BadIdentityTokenRejected"),
            ({"encrypts": False}, "BadSecurityPolicyRejected"),
        ):
            refused = pytest.raises(ua.UaStatusCodeError, match=status)
            with refused, plc(url, "a", functools.partial(sign_in, **wrong)):
                pass


@one_ledger
def test_an_output_that_cannot_work_stops_the_start(plant, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"opc.tcp://127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(SightgateError, match="cannot listen"), bridge(plant, opcua={"url": url}):
            pass
        for secret, cause in (("", "TEST_SECRET is not set"), ("short", "24 bytes")):
            monkeypatch.setenv("TEST_SECRET", secret)
            mes = {"url": url.replace("opc.tcp", "http"), "secret": {"env": "TEST_SECRET"}}
            with pytest.raises(SightgateError, match=cause), bridge(plant, webhooks={"mes": mes}):
                pass


@pytest.mark.parametrize("way", ["station", "plant"])
def test_parts_are_decided_while_a_receiver_hangs_and_reach_it_after_a_restart(way, request, tmp_path):
    # More than a station's queues hold.
    parts = 70
    write(tmp_path / "secret", f"\ufeff{SECRET}\r\n".encode())
    with Mes() as mes, backend_for(way, request, tmp_path / "state") as backend:
        text = f"line: a\noutputs:\n  webhooks:\n    mes: {{url: '{mes.url}', secret: {{file: secret}}}}"
        recipe = read_recipe(write(tmp_path / "a.yaml", text.encode()))
        mes.awake.clear()
        mes.status = 500
        with running(backend, recipe, "bridge") as station:
            for part in map(str, range(parts)):
                station.intake.accept(
                    Arrival(line="a", part=part, view=None, content=b"frame", captured_at=time.time(), key=part)
                )
            eventually(lambda: mes.tried and queries.last_positions(backend.database, ["a"]) == {"a": parts})
        assert SECRET[6:] not in backend.store.get(f"recipes/{station.lines['a'].version}.json").decode()
        mes.status = 204
        mes.awake.set()
        with bridge(SimpleNamespace(database=backend.database, outbox=None), **dict(recipe.outputs)):
            eventually(lambda: len(mes.taken) >= parts)
    assert [message["position"] for message in mes.taken] == list(range(1, parts + 1))
