import os
import signal
import subprocess
import sys

import pytest
import yaml

from deploy.local.process import free_port
from deploy.local.servers import service, started
from sightgate.v1 import events_pb2 as pb
from tests.faults.plant import Load, check, has_caught_up, lines_and_parts, read_topic, repeat_and_spoil, running_plant
from tests.helpers import ROOT, client_for, eventually, json_lines, run, signed_in, write

ONE_EACH = dict.fromkeys(("ingest", "odd", "inference", "decision", "explanation"), 1)


@pytest.fixture
def lines(two_views, tmp_path):
    return lines_and_parts(tmp_path, [(two_views[1], two_views[0] / "test")], 3)


def test_no_part_is_lost_or_changed_when_any_service_or_server_dies(servers, plant_environment, lines, tmp_path):
    recipes, parts = lines
    replicas = ONE_EACH | {"ingest": 2, "inference": 2, "decision": 2, "review": 1, "monitor": 1, "triton": 1}
    with running_plant(plant_environment, tmp_path, replicas, recipes) as (services, ports):

        def problems():
            return check(dict(load.acknowledged), read_topic(plant_environment, "decisions"))

        def more_parts(count=5):
            enough = len(load.acknowledged) + count
            eventually(lambda: len(load.acknowledged) >= enough)

        def recovery():
            more_parts()
            latest = list(load.acknowledged)[-1]
            eventually(lambda: latest not in problems().get("undecided", ()))

        with Load(plant_environment, ports, parts, pause=0.25) as load:
            for victim in [*(own[0] for own in services.values()), *servers.processes.values()]:
                recovery()
                victim.kill()
                victim.start()
            recovery()
            services["decision"][0].send(signal.SIGSTOP)
            more_parts(20)
            recovery()
            services["decision"][0].send(signal.SIGCONT)

            repeat_and_spoil(plant_environment)
            recovery()
            assert services["inference"][1].stop() == 0
            recovery()
        eventually(lambda: "undecided" not in problems())
        assert problems() == {}
        assert {"pass", "reject"} <= set(load.acknowledged.values())

        # The garbage, once for each of the topic's two readers. Outages made none.
        def letters():
            return json_lines(run("dead-letters", env=os.environ | plant_environment).stdout)

        eventually(lambda: len(letters()) >= 6)
        assert {letter["inspection"] for letter in letters()} == {"x"}


def test_ingest_pushes_back_while_the_services_are_behind(plant_environment, model_folder, examples, tmp_path):
    environment = plant_environment | {"SIGHTGATE_KAFKA_MAX_LAG": "10"}
    with (
        running_plant(environment, tmp_path, ONE_EACH, ["--model", model_folder]) as (services, (port,)),
        client_for(port, signed_in(plant_environment, "engineer")) as client,
    ):

        def status():
            return client.post("/lines/main/frames", content=examples["pass"].read_bytes()).status_code

        services["inference"][0].stop()
        assert status() == 202
        eventually(lambda: status() == 429)
        services["inference"][0].start()
        eventually(lambda: status() == 202)


COMMIT_BEFORE_HANDLING = """
import os
from sightgate.adapters.kafka.bus import KafkaBus
from sightgate_station.cli import main

async def commit_and_die(bus, name, _, batch):
    bus._note_handled(name, batch)
    await bus._commit()
    os._exit(0)

KafkaBus._handle = commit_and_die
main()
"""


def test_the_checker_fails_when_offsets_are_committed_before_handling(plant_environment, lines, tmp_path):
    recipes, parts = lines
    with running_plant(plant_environment, tmp_path, ONE_EACH, recipes) as (services, ports):
        services["inference"][0].stop()
        with Load(plant_environment, ports, [part for part in parts if part[2] == "pass"], pause=0.05) as load:
            eventually(lambda: len(load.acknowledged) >= 10)
            broken = [sys.executable, "-c", COMMIT_BEFORE_HANDLING]
            run("serve", "inference", "--port", 0, command=broken, env=os.environ | plant_environment)
            services["inference"][0].start()
        frames = 2 * len(load.acknowledged)
        eventually(lambda: len(read_topic(plant_environment, "frames.verified")) >= frames)
        eventually(lambda: has_caught_up(plant_environment, "inference", "frames.verified"))
        eventually(lambda: has_caught_up(plant_environment, "decision", "frames.scored"))
        assert services["decision"][0].stop() == 0
        assert set(check(load.acknowledged, read_topic(plant_environment, "decisions"))) == {"undecided"}


class Record:
    def __init__(self, **fields):
        self.value = pb.Decision(inspection="a", revision=1, **fields).SerializeToString()


def test_the_checker_excuses_a_late_hold_only_within_a_fault():
    records = [
        Record(
            outcome=pb.OUTCOME_REVIEW, reasons=[{"code": "late"}], captured_at={"seconds": 35}, deadline={"seconds": 50}
        )
    ]
    assert check({"a": "pass"}, records, [(40, 60)]) == {}
    assert check({"a": "pass"}, records, [(10, 30), (55, 70)]) == {"changed": ["a"]}


def test_the_checker_finds_conflicts_and_wrong_passes():
    records = [Record(outcome=pb.OUTCOME_PASS), Record(outcome=pb.OUTCOME_PASS, part="other")]
    assert set(check({"a": "reject"}, records)) == {"conflicting", "wrongly passed", "changed"}


def test_a_subscriber_needs_only_the_proto_file_and_a_kafka_library(
    plant_environment, model_folder, examples, tmp_path
):
    protoc = [sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT / 'proto/sightgate/v1'}", f"--python_out={tmp_path}"]
    run("events.proto", command=protoc)
    script = write(tmp_path / "subscriber.py", (ROOT / "examples/subscriber.py").read_bytes())
    write(tmp_path / "sightgate.py", b"raise ImportError('a subscriber has nothing of ours')")
    topic = plant_environment["SIGHTGATE_KAFKA_PREFIX"] + "decisions"
    with (
        running_plant(plant_environment, tmp_path, ONE_EACH, ["--model", model_folder]) as (_, (port,)),
        client_for(port, signed_in(plant_environment, "engineer")) as client,
    ):
        for outcome, path in examples.items():
            accepted = client.post("/lines/main/frames", content=path.read_bytes(), params={"part": f"{outcome}-part"})
            decision = client.get(accepted.headers["location"], params={"wait": 100}).json()
            assert decision["outcome"] == outcome
        assert eventually(lambda: client.get(decision["frames"][0]["overlay"]).status_code == 200)
        command = [sys.executable, script, plant_environment["SIGHTGATE_KAFKA_SERVERS"], topic]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as subscriber:
            printed = {subscriber.stdout.readline() for _ in examples}
            subscriber.kill()
    assert printed == {"main pass-part pass gate:open\n", "main reject-part reject gate:shut\n"}

    promised = yaml.safe_load((ROOT / "proto/asyncapi.yaml").read_text())["channels"]["decisions"]["messages"][
        "decision"
    ]
    record = read_topic(plant_environment, "decisions")[0]
    headers = {name: value.decode() for name, value in record.headers}
    assert headers["ce_subject"] == record.key.decode() == pb.Decision.FromString(record.value).inspection
    for name, rule in promised["headers"]["properties"].items():
        assert headers[name] == rule.get("const", headers[name])


def test_a_person_gets_the_explanation_that_they_ask_for_and_their_answer_becomes_the_next_revision(
    plant_environment, model_folder, examples, tmp_path
):
    port = free_port()
    review = service("review", tmp_path / "review.log", plant_environment, [], port)
    with (
        running_plant(plant_environment, tmp_path, ONE_EACH, ["--model", model_folder]),
        started([review]),
        client_for(port, signed_in(plant_environment, "reviewer", "reviewer-1")) as client,
    ):
        assert client.get("/review").status_code == 200
        assert client.post("/api/lines/main/cases", content=examples["pass"].read_bytes()).status_code == 202
        task = eventually(lambda: client.post("/api/claims", json={"pile": "hold", "skip": []}).json())
        assert client.get(f"/api/frames/{task['ref']}/0/tiles/0/0/0").content.startswith(b"\x89PNG")
        explanation = f"/api/frames/{task['ref']}/0/explanations/saliency"
        assert client.post(explanation).status_code == 202
        client.post(f"/api/items/{task['item']}/answer", json={"revision": 1, "outcome": "reject", "label": "dent"})
        eventually(lambda: client.get(f"/api/parts/{task['ref']}").json()["label"])
        assert "heat" in eventually(lambda: client.get(explanation).json())

        def explained():
            return [pb.FrameExplained.FromString(r.value) for r in read_topic(plant_environment, "frames.explained")]

        eventually(lambda: any(event.method == "saliency" and event.mask_key for event in explained()))
    told = {
        pb.Decision.FromString(record.value).revision: record for record in read_topic(plant_environment, "decisions")
    }
    answered = pb.Decision.FromString(told[2].value)
    assert (answered.outcome, answered.label, answered.decided_by) == (pb.OUTCOME_REJECT, "dent", "reviewer-1")
    environment = os.environ | plant_environment
    assert "is whole" in run("audit", "verify", env=environment).stdout
    assert "reproduced" in run("replay", task["ref"], env=environment).stdout


def test_a_plant_that_was_not_set_up_says_so_and_shows_no_secret(plant_environment):
    environment = os.environ | plant_environment
    for name in ("odd", "decision"):
        printed = run("serve", name, "--port", 0, env=environment, check=False).stderr
        assert "sightgate setup" in printed
        assert plant_environment["SIGHTGATE_S3_SECRET_KEY"] not in printed
    assert "SIGHTGATE_S3_ENDPOINT" in run("setup", env=environment | {"SIGHTGATE_S3_ENDPOINT": ""}, check=False).stderr
