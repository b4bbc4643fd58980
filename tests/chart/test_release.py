"""One release on a real control plane, with its pods as processes from the Dockerfile's targets."""

import asyncio
import contextlib
import json
import re
import shutil
import socket
import uuid
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx2
import psycopg
import pytest
import yaml
from aiokafka import AIOKafkaProducer
from typer.testing import CliRunner

from deploy.local.install import BIN
from deploy.local.process import Process, free_port
from deploy.local.servers import service, started
from deploy.local.tools import TOOLS
from sightgate.adapters.kafka import admin
from sightgate_station.cli import app
from sightgate_station.lineup import SERVICES
from tests.chart import images
from tests.chart.cluster import CORE, Cluster, Node, answers, running_cluster
from tests.chart.rendering import CHART, EXAMPLES, MONITORING, pod_templates, render
from tests.helpers import client_for, eventually, json_lines, run, settings_of, signed_in, write

CONSUMERS = ("odd", "inference", "decision", "explanation", "review", "monitor")
TARGETS = ("runtime", "training", "triton", "triton-cpu")
COMPONENTS = {"triton", "ingest-press", "bridge-press", *SERVICES} - {"ingest", "bridge"}


@dataclass(frozen=True)
class Release:
    cluster: Cluster
    node: Node
    values: dict
    # The SIGHTGATE_* variables that lead to its servers.
    settings: dict

    def upgrade(self, *options, check=True):
        values = {"input": json.dumps(self.values), "check": check}
        wait = ["--wait", "--timeout=4m"]
        return self.cluster.helm("upgrade", "--install", "sightgate", CHART, "-f", "-", *wait, *options, **values)

    def client(self, component, role):
        url, login = f"http://{self.node.pod(component).host('http')}", signed_in(self.settings, role)
        return httpx2.Client(base_url=url, headers=login, timeout=120, trust_env=False)

    def decide(self, file):
        with self.client("ingest-press", "camera") as camera:
            return decide(camera, file)

    def change_over(self, line, product):
        with self.client("ingest-press", "camera") as camera:
            assert camera.put(f"/lines/{line}/product", json={"product": product}).status_code == 200

    def uids(self):
        self.node.check()
        return {pod.component: uid for uid, pod in list(self.node.running.items())}


def decide(camera, file):
    accepted = camera.post("/lines/main/frames", content=file.read_bytes()).raise_for_status()
    return camera.get(accepted.headers["location"], params={"wait": 100}).json()


def sightgate(settings, *arguments, check=True):
    """A command's output. It runs in this process, which has imported everything already."""
    done = CliRunner().invoke(app, list(map(str, arguments)), env=settings)
    assert (done.exit_code == 0) == check, done.exception
    return done.stdout if check else f"{done.stdout}{done.exception}"


def fresh_settings(servers):
    """A database, a bucket and topics of their own."""
    name, url = f"test{uuid.uuid4().hex[:12]}", servers.settings["SIGHTGATE_DATABASE_URL"]
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    own = {"DATABASE_URL": f"{url.rpartition('/')[0]}/{name}", "S3_BUCKET": name, "KAFKA_PREFIX": f"{name}."}
    return servers.settings | {f"SIGHTGATE_{key}": value for key, value in own.items()}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    roots = {f"sightgate-{target}": images.build(target, folder / target) for target in TARGETS}
    # Or each of its pods would compile the same modules at once.
    warm_up = "import sightgate_station.serve, sightgate_station.plant_commands"
    run("-I", "-c", warm_up, command=[folder / "runtime/usr/bin/python3"])
    yield roots
    # Links to uv's cache take no room, but copies take gigabytes.
    if next(folder.glob("training/usr/lib/*/site-packages/torch/__init__.py")).stat().st_nlink == 1:
        shutil.rmtree(folder)


@pytest.fixture(scope="module")
def release(cluster, built, servers, model_folder, tmp_path_factory):
    """On Kafka's listener with TLS and a login. The products of `wired` share a camera that refuses to connect."""
    settings, kafka = fresh_settings(servers), servers.secure_kafka
    sightgate(settings, "setup", "--partitions", 1)
    model = sightgate(settings, "model", "put", model_folder).strip()
    secret = {
        "uri": settings["SIGHTGATE_DATABASE_URL"],
        "accessKey": settings["SIGHTGATE_S3_ACCESS_KEY"],
        "secretKey": settings["SIGHTGATE_S3_SECRET_KEY"],
        "password": kafka["SIGHTGATE_KAFKA_PASSWORD"],
        "ca.crt": Path(kafka["SIGHTGATE_KAFKA_CA_FILE"]).read_text(),
    }
    cluster.api.post(f"{CORE}/secrets", json={"metadata": {"name": "it"}, "stringData": secret}).raise_for_status()
    it, node = {"name": "it"}, Node(cluster, built, tmp_path_factory.mktemp("node"))
    with socket.socket() as camera, node.working():
        camera.bind(("127.0.0.1", 0))
        recipes = {
            "main": f"\ufeffline: main\r\nproduct: flange\r\nmodel: {model}\r\ndeadline_seconds: 3600\r\n"
            "monitor: {actions: {frozen: ignore}}\r\noutputs: {opcua: {url: 'opc.tcp://0.0.0.0:4841', insecure: true}}",
        }
        wired = f"line: wired\ncameras: {{top: {{rtsp: 'rtsp://127.0.0.1:{camera.getsockname()[1]}/top'}}}}"
        recipes |= {product: f"{wired}\nproduct: {product}" for product in ("bolt", "screw")}
        recipes |= {product: f"line: unset\nproduct: {product}" for product in ("pin", "peg")}
        values = {
            "kafka": {"servers": [kafka["SIGHTGATE_KAFKA_SERVERS"]], "prefix": settings["SIGHTGATE_KAFKA_PREFIX"]}
            | {"username": kafka["SIGHTGATE_KAFKA_USERNAME"], "password": it, "ca": it, "partitions": 2},
            "s3": {"endpoint": settings["SIGHTGATE_S3_ENDPOINT"], "bucket": settings["SIGHTGATE_S3_BUCKET"]}
            | {"accessKey": it, "secretKey": it},
            "database": {"url": it},
            "cells": {"press": {"recipes": recipes}},
            "services": {name: {"replicas": 1, "maxReplicas": 2} for name in CONSUMERS},
            "triton": {"gpu": False, "replicas": 1, "warmSeconds": 0},
            "setup": {"retries": 0},
        }
        release = Release(cluster, node, values, settings)
        release.upgrade()
        yield release


def test_the_api_server_takes_the_examples_and_admits_their_pods_as_restricted(cluster):
    everything = {"cells": {"a": {"recipes": {"a": "{line: a, outputs: {mqtt: {url: 'mqtt://localhost'}}}"}}}}
    everything |= {"autoscaling": {"mode": "hpa"}, "ingress": {"host": "review.example"}}
    everything |= {"monitoring": {"dashboards": True}, "networkPolicy": {"servers": [{"podSelector": {}}]}}
    evaluation = render({}, [f"--values={EXAMPLES}/evaluation.values.yaml"])
    own = yaml.safe_load_all((EXAMPLES / "evaluation.yaml").read_text())
    evaluation |= {(found["kind"], f"own-{found['metadata']['name']}"): found for found in own}
    for objects in (render(everything), evaluation):
        cluster.kubectl("create", "--dry-run=server", "-f", "-", input=yaml.safe_dump_all(objects.values()))
        for name, template in pod_templates(objects).items():
            claims = objects.get(("StatefulSet", name), {"spec": {}})["spec"].get("volumeClaimTemplates", [])
            volumes = template["spec"].get("volumes", []) + [claim["metadata"] | {"emptyDir": {}} for claim in claims]
            spec = template["spec"] | {"volumes": volumes, "serviceAccountName": "default"}
            answers = [
                cluster.api.post(f"{CORE}/pods?dryRun=All", json={"metadata": {"name": name}, "spec": spec | change})
                for change in ({}, {"securityContext": {}})
            ]
            assert [answer.status_code for answer in answers] == [201, 403], answers[0].text


def test_only_the_training_image_has_torch_and_tritons_have_numpy_1(built):
    code = "import importlib.util as u, numpy, sightgate.runtime.model; print(u.find_spec('torch'), numpy.__version__)"
    for name, root in built.items():
        found = run("-I", "-c", code, command=[root / "usr/bin/python3"]).stdout.split()
        assert (found[0] != "None", found[-1].startswith("1.")) == ("training" in name, "triton" in name)


def test_every_pod_passes_its_probes_and_helm_test_and_parts_are_decided(release, examples):
    assert set(release.uids()) == COMPONENTS
    for component in COMPONENTS:
        assert all(map(release.node.pod(component).passes, ("startupProbe", "readinessProbe", "livenessProbe")))
    socket.create_connection(release.node.pod("bridge-press").host("opcua-4841").split(":")).close()
    assert "Succeeded" in release.cluster.helm("test", "sightgate").stdout
    assert {outcome: release.decide(file)["outcome"] for outcome, file in examples.items()} == {o: o for o in examples}


def test_ping_names_a_service_that_does_not_answer(release):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert url in sightgate(release.settings, "ping", url, check=False)


def test_keda_would_watch_groups_that_exist(release):
    objects = render(release.values | {"autoscaling": {"mode": "keda"}}, [])
    triggers = [t for (kind, _), own in objects.items() if kind == "ScaledObject" for t in own["spec"]["triggers"]]
    handlers, _ = asyncio.run(admin.backlog(settings_of(release.settings)))
    groups = {f"{release.settings['SIGHTGATE_KAFKA_PREFIX']}sightgate-{name}" for name in handlers}
    assert len(triggers) == 7
    assert {trigger["metadata"]["consumerGroup"] for trigger in triggers} <= groups


@contextlib.contextmanager
def scraping(release, objects, folder):
    """A real Prometheus with the chart's rules, and the targets that its operator would make. Yields its queries."""
    (endpoint,) = objects["ServiceMonitor", "sightgate"]["spec"]["endpoints"]
    (relabelling,), pods = endpoint["relabelings"], objects["Service", "pods"]
    wanted = objects["ServiceMonitor", "sightgate"]["spec"]["selector"]["matchLabels"]
    assert wanted.items() <= pods["metadata"]["labels"].items()
    (port,) = [port["targetPort"] for port in pods["spec"]["ports"] if port["name"] == endpoint["port"]]
    targets = [
        {
            "targets": [pod.host(port)],
            "labels": {"namespace": "sightgate"}
            | {re.sub(r"\W", "_", f"__meta_kubernetes_pod_label_{key}"): own for key, own in pod.labels.items()},
        }
        for pod in release.node.running.values()
        if pods["spec"]["selector"].items() <= pod.labels.items()
    ]
    relabel = {"source_labels": relabelling["sourceLabels"], "target_label": relabelling["targetLabel"]}
    rules = write(folder / "rules.yaml", json.dumps(objects["PrometheusRule", "sightgate"]["spec"]).encode())
    config = {
        "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
        "rule_files": [str(rules)],
        "scrape_configs": [
            {"job_name": pods["metadata"]["name"], "static_configs": targets, "relabel_configs": [relabel]}
        ],
    }
    command = [TOOLS / "prometheus", "--config.file", write(folder / "config.yaml", json.dumps(config).encode())]
    command += [f"--web.listen-address=127.0.0.1:{(web := free_port())}", f"--storage.tsdb.path={folder}/data"]
    with client_for(web) as client, started([Process(command, folder / "log", lambda: answers(client, "/-/ready"))]):

        def query(text):
            answer = client.get("/api/v1/query", params={"query": text}).json()
            return [found for found in answer["data"]["result"] if found["value"][1] != "NaN"]

        yield query


def test_prometheus_gets_what_the_rules_and_dashboards_ask_for_and_alarms(release, examples, tmp_path):
    async def spoil():
        async with AIOKafkaProducer(bootstrap_servers=release.settings["SIGHTGATE_KAFKA_SERVERS"]) as producer:
            # Only the hook has made this partition.
            topic = release.settings["SIGHTGATE_KAFKA_PREFIX"] + "frames.verified"
            await producer.send_and_wait(topic, b"\xff", partition=1)

    objects = render(release.values | {"monitoring": MONITORING}, [])
    with scraping(release, objects, tmp_path) as query, release.client("review", "reviewer") as person:
        release.change_over("wired", "bolt")
        asyncio.run(spoil())
        with release.client("ingest-press", "camera") as camera:
            for _ in range(2):
                camera.post("/lines/wired/triggers").raise_for_status()
        escaped = release.decide(examples["pass"])["inspection"]
        item = person.post(f"/api/parts/{escaped}/claim").raise_for_status().json()
        answer = {"outcome": "reject", "label": "rust", "revision": 1, "note": "Found at the gate."}
        person.post(f"/api/items/{item['item']}/answer", json=answer).raise_for_status()
        expected = {f"Sightgate{name}" for name in ("DeadLetters", "EscapeFound", "EquipmentFault", "NoProduct")}
        eventually(lambda: {alert["metric"]["alertname"] for alert in query("ALERTS")} == expected)
        eventually(lambda: query('sightgate_review_waiting{line="wired", pile="collect"} == 2'))
        assert [found["metric"]["line"] for found in query("sightgate_line_changing > 0")] == ["unset"]
        for file in examples.values():
            release.decide(file)
        rules = json.dumps(objects["PrometheusRule", "sightgate"]["spec"])
        boards = [json.loads(text) for text in objects["ConfigMap", "dashboards"]["data"].values()]
        queries = [target["expr"] for board in boards for panel in board["panels"] for target in panel["targets"]]
        queries = [text.replace("$line", ".*").replace("$__rate_interval", "5m") for text in queries]
        assert len(queries) > 15
        for text in [*queries, *set(re.findall(r"sightgate_\w+", rules + json.dumps(boards)))]:
            eventually(partial(query, text))
    assert len(json_lines(sightgate(release.settings, "dead-letters", "--discard"))) == 1
    assert asyncio.run(admin.backlog(settings_of(release.settings)))[1] == 0


def test_an_upgrade_that_cannot_work_touches_no_pod(release):
    before = release.uids()
    release.upgrade("--set-string=cells.press.recipes.main=line: main\nmodel: id:0123456789abcdef", check=False)
    assert "has no model id:0123456789abcdef" in release.node.ended[-1].process.log.read_text()
    moved = [f"--set-string=cells.press.recipes.{name}=line: {name}" for name in ("bolt", "screw")]
    moved.append("--set-string=cells.weld.recipes.wired=line: wired")
    assert "The line wired still runs in the cell press" in release.upgrade(*moved, check=False).stderr
    assert release.uids() == before


def test_an_upgrade_rolls_what_changed_and_a_rollback_runs_on_the_later_ledger(release, examples):
    def changed_since(before):
        eventually(lambda: release.node.check() or len(release.node.running) == len(COMPONENTS))
        return {component for component, uid in release.uids().items() if uid != before[component]}

    before, recipe = release.uids(), release.decide(examples["pass"])["recipe"]
    stricter = release.values["cells"]["press"]["recipes"]["main"].replace("flange", "nut") + "\nrisk: assist"
    release.upgrade(
        f"--set-json=cells.press.recipes.nut={json.dumps(stricter)}", "--set=services.retraining.scratch=1Gi"
    )
    assert changed_since(before) == {"ingest-press", "bridge-press", "retraining"}
    with psycopg.connect(release.settings["SIGHTGATE_DATABASE_URL"], autocommit=True) as ledger:
        for table in ("journal", "inspections", "decisions", "outbox", "lines", "bookmarks", "heartbeat"):
            ledger.execute(f"ALTER TABLE {table} ADD later text NOT NULL DEFAULT ''")
        ledger.execute("UPDATE alembic_version SET version_num = '99'")
    assert release.decide(examples["pass"])["recipe"] == recipe, "the product in force stays so"
    release.change_over("main", "nut")
    decision = release.decide(examples["pass"])
    assert (decision["outcome"], decision["product"]) == ("review", "nut")

    before = release.uids()
    release.cluster.helm("rollback", "sightgate", 1, "--wait", "--timeout=4m")
    assert changed_since(before) == {"ingest-press", "bridge-press", "retraining"}
    decision = release.decide(examples["pass"])
    assert (decision["outcome"], "no recipe for 'nut'" in decision["reasons"][0]) == ("review", True)
    release.change_over("main", "flange")
    decision = release.decide(examples["pass"])
    assert (decision["outcome"], decision["recipe"]) == ("pass", recipe)
    assert release.node.doubled == {"retraining"}
    assert [pod.exit_status for pod in release.node.ended if pod.component in COMPONENTS] == [0] * 6
    claims = release.cluster.get(f"{CORE}/persistentvolumeclaims")["items"]
    assert [claim["metadata"]["name"] for claim in claims] == ["spool-sightgate-ingest-press-0"]


def test_a_backup_of_the_running_plant_restores_to_a_whole_record_that_goes_on(release, servers, examples, tmp_path):
    """The commands are those of docs/operations.md."""
    old, new = release.settings, fresh_settings(servers)
    remote = {"TYPE": "s3", "PROVIDER": "Minio", "ENDPOINT": old["SIGHTGATE_S3_ENDPOINT"], "REGION": "us-east-1"}
    remote |= {"ACCESS_KEY_ID": old["SIGHTGATE_S3_ACCESS_KEY"], "SECRET_ACCESS_KEY": old["SIGHTGATE_S3_SECRET_KEY"]}
    rclone = {f"RCLONE_CONFIG_S3_{key}": value for key, value in remote.items()}
    rclone |= {"HOME": str(tmp_path), "AWS_EC2_METADATA_DISABLED": "true"}
    kept = release.decide(examples["reject"])["inspection"]
    heads = write(tmp_path / "heads.json", sightgate(old, "audit", "head").encode())
    run("--format=custom", "--file", tmp_path / "dump", old["SIGHTGATE_DATABASE_URL"], command=[BIN / "pg_dump"])
    run("copy", f"s3:{old['SIGHTGATE_S3_BUCKET']}", tmp_path / "bucket", command=[TOOLS / "rclone"], env=rclone)
    release.decide(examples["pass"])
    later_heads = write(tmp_path / "later.json", sightgate(old, "audit", "head").encode())

    restore = ["--no-owner", "--single-transaction", "--dbname", new["SIGHTGATE_DATABASE_URL"], tmp_path / "dump"]
    run(*restore, command=[BIN / "pg_restore"])
    run("copy", tmp_path / "bucket", f"s3:{new['SIGHTGATE_S3_BUCKET']}", command=[TOOLS / "rclone"], env=rclone)
    sightgate(new, "setup", "--partitions", 1)
    assert "reproduced" in sightgate(new, "replay", kept)
    recipe = write(tmp_path / "main.yaml", release.values["cells"]["press"]["recipes"]["main"].encode())
    arguments = ["odd", "inference", "decision", "--recipe", recipe]
    plant = service("ingest", tmp_path / "plant.log", new, arguments, port := free_port())
    with started([plant]), client_for(port, signed_in(new, "camera")) as camera:
        assert decide(camera, examples["pass"])["outcome"] == "pass"
    assert "The record is whole" in sightgate(new, "audit", "verify", "--head", heads)
    assert "decisions/main: row" in sightgate(new, "audit", "verify", "--head", later_heads, check=False)
