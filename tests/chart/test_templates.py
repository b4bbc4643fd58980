import json
import os
import re

import pytest
import typer
import yaml

from deploy.local.tools import TOOLS
from sightgate.recipe import read_recipes
from sightgate.rules.monitors.finding import Kind
from sightgate_station.cli import app
from sightgate_station.lineup import SERVICES
from tests.chart.images import instructions
from tests.chart.rendering import CHART, MONITORING, PRODUCTION, pod_templates, render, template
from tests.helpers import ROOT, run

CAMERA = "cameras: {top: {genicam: Basler-1}}"
PLC = "outputs: {opcua: {url: 'opc.tcp://0.0.0.0:4841', insecure: true}}"
CELLS = {"wired": {"recipes": {"a": f"line: a\n{CAMERA}\n{PLC}"}}, "web": {"recipes": {"b": "line: b"}}}


def cell(recipe, **more):
    return {"recipes": {"only": recipe}, **more}


def container(pod):
    return pod["spec"]["containers"][0]


def test_the_chart_lints_and_has_the_version_of_the_code():
    run("lint", "--strict", CHART, *PRODUCTION, command=[TOOLS / "helm"])
    version = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
    assert f'\nversion = "{version}"' in (ROOT / "pyproject.toml").read_text()


def test_every_pod_is_locked_down_and_bounded_and_every_workload_is_protected():
    objects = render({"cells": CELLS})
    pods = pod_templates(objects)
    assert {container(pod)["name"] for pod in pods.values()} == {*SERVICES, "triton", "setup", "test"}
    assert not [name for kind, name in objects if kind == "Secret"]
    for name, pod in pods.items():
        own = container(pod)
        assert own["securityContext"]["readOnlyRootFilesystem"]
        assert ({"cpu", "memory"}, True) == (set(own["resources"]["requests"]), "memory" in own["resources"]["limits"])
        secret = [variable for variable in own["env"] if re.search("KEY|PASSWORD|DATABASE_URL", variable["name"])]
        assert len(secret) == (2 if name == "triton" else 4)
        assert all("secretKeyRef" in variable["valueFrom"] for variable in secret)
        if name not in ("setup", "test"):
            assert objects["PodDisruptionBudget", name]["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
            assert len(pod["spec"]["topologySpreadConstraints"]) == 2


def test_triton_has_a_gpu_unless_one_value_says_otherwise():
    for values, image, form, gpus in (({}, "triton", "gpu", 1), ({"gpu": False}, "triton-cpu", "cpu", None)):
        triton = container(pod_templates(render({"triton": values}))["triton"])
        assert triton["image"].startswith(f"sightgate-{image}:")
        assert f"--model-repository=s3://https://minio.minio.svc:9000/sightgate/triton/{form}" in triton["args"]
        assert triton["resources"]["limits"].get("nvidia.com/gpu") == gpus
    assert any(word == "ENV" and "NVIDIA_TF32_OVERRIDE=0" in rest.split() for word, rest in instructions("triton"))
    assert "triton" not in json.dumps(list(render({"triton": {"enabled": False}}).values())).lower()


def test_every_image_can_be_moved_and_pinned():
    digest = "sha256:" + "ab" * 32
    images = {name: {"digest": digest, "tag": "7"} for name in ("runtime", "training", "triton")}
    pods = pod_templates(render({"cells": CELLS, "images": images | {"registry": "plant.example/qa"}}))
    expected = {f"plant.example/qa/sightgate-{name}:7@{digest}" for name in images}
    assert {container(pod)["image"] for pod in pods.values()} == expected


def test_a_cells_values_add_to_the_services_and_to_those_of_all_pods():
    def variable(name):
        return {"env": [{"name": name, "value": "1"}]}

    own = variable("HOME") | {"replicas": 3, "resources": {"limits": {"memory": "3Gi"}}, "spool": {"gigabytes": 50}}
    values = {"pods": variable("ALL"), "services": {"ingest": variable("INGEST")}}
    objects = render(values | {"cells": CELLS | {"web": cell("line: b", ingest=own)}})
    web, wired = (container(pod_templates(objects)[f"ingest-{name}"]) for name in ("web", "wired"))
    assert [found["name"] for found in web["env"] if found.get("value") == "1"][-3:] == ["ALL", "HOME", "INGEST"]
    assert web["resources"] == wired["resources"] | own["resources"] != wired["resources"]
    assert (web["args"][-1], wired["args"][-1]) == ("--spool-mb=45000", "--spool-mb=4500")
    assert [objects["StatefulSet", f"ingest-{name}"]["spec"]["replicas"] for name in ("web", "wired")] == [3, 1]
    assert [name for kind, name in objects if kind == "StatefulSet" and "bridge" in name] == ["bridge-wired"]


def test_the_products_of_a_line_share_one_owner_of_its_camera_and_its_plc():
    recipes = {product: f"line: a\nproduct: {product}\n{CAMERA}\n{PLC}" for product in ("flange", "nut")}
    objects = render({"cells": {"press": {"recipes": recipes}}})
    owners = {name: own["spec"] for (kind, name), own in objects.items() if kind == "StatefulSet" and name != "triton"}
    assert {name: own["replicas"] for name, own in owners.items()} == {"ingest-press": 1, "bridge-press": 1}
    for own in owners.values():
        assert re.findall(r"--recipe=\S+/(\w+)", " ".join(container(own["template"])["args"])) == list(recipes)
    assert [port["port"] for port in objects["Service", "bridge-press"]["spec"]["ports"]] == [8420, 4841]


@pytest.mark.parametrize(("mode", "kind"), [("keda", "ScaledObject"), ("hpa", "HorizontalPodAutoscaler")])
def test_an_autoscaler_alone_sets_the_replicas_and_never_an_owners(mode, kind):
    objects = render({"cells": CELLS, "autoscaling": {"mode": mode}})
    scaled = {own["spec"]["scaleTargetRef"]["name"] for (found, _), own in objects.items() if found == kind}
    workloads = [own for (found, _), own in objects.items() if found in ("Deployment", "StatefulSet")]
    assert scaled == {own["metadata"]["name"] for own in workloads if "replicas" not in own["spec"]}
    assert scaled == {f"sightgate-{name}" for name in ("odd", "inference", "decision", "explanation", "monitor")}


def test_the_network_policies_let_through_what_is_needed_and_no_more():
    objects = render({"cells": CELLS, "networkPolicy": {"clients": [], "scrapers": []}})
    pods = pod_templates(objects)

    def allows(name, direction, side, other, port):
        return any(
            port in [own["port"] for own in rule["ports"]]
            and (
                not rule.get(side)
                or any(peer["podSelector"]["matchLabels"].items() <= other.items() for peer in rule[side])
            )
            for rule in objects["NetworkPolicy", name]["spec"].get(direction, [])
        )

    labels = {name: pod["metadata"]["labels"] for name, pod in pods.items()}
    assert all(objects["NetworkPolicy", n]["spec"]["podSelector"]["matchLabels"] == own for n, own in labels.items())
    open_ways = {
        (caller, called, port["containerPort"])
        for caller in pods
        for called in pods
        for port in container(pods[called]).get("ports", [])
        if allows(caller, "egress", "to", labels[called], port["containerPort"])
        and allows(called, "ingress", "from", labels[caller], port["containerPort"])
    }
    scoring = {(caller, "triton", 8001) for caller in ("ingest-web", "ingest-wired", "inference", "test")}
    assert open_ways == scoring | {("test", called, 8420) for called in set(pods) - {"triton", "setup", "test"}}
    for name in pods:
        reached = {port for port in (53, 443, 5432, 9000, 9093) if allows(name, "egress", "to", {}, port)}
        assert reached == ({53, 9000} if name == "triton" else {53, 5432, 9000, 9093})
        assert not any(allows(name, "ingress", "from", {}, port) for port in (4841, 8001, 8002, 8420, 9464))


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"cells": {"a": cell(f"line: a\n{CAMERA}", ingest={"replicas": 2})}}, "only one replica"),
        ({"cells": {"a": cell("line: a\nwatch: /in")}, "pods": {"replicas": 2}}, "only one replica"),
        ({"cells": {"a": cell(f"line: a\n{PLC}", bridge={"replicas": 2})}}, "send everything twice"),
        ({"cells": {n: cell(f"line: a\nproduct: {n}") for n in "ab"}}, "The line a is in the cells a and b"),
        ({"cells": {n: cell(f"line: {n}\n{CAMERA}") for n in "ab"}}, "The camera Basler-1 is in the cells a and b"),
        ({"cells": {"a": cell("line: a\noutputs: {opcua: {}}")}}, "no PLC can reach the pod"),
        ({"cells": {"a": cell("line: [")}}, "cells.a.recipes.only is not a recipe"),
        ({"autoscaling": {"mode": "hpa"}, "kafka": {"partitions": 4}}, "maxReplicas <= kafka.partitions"),
        ({"services": {"ingest": {"maxReplicas": 2}}}, "maxReplicas"),
        ({"services": {"odd": {"replica": 2}}}, "'replica'"),
        ({"services": {"odd": {"replicas": -1}}}, "/services/odd/replicas"),
        ({"kafka": {"password": "hunter2"}}, "/kafka/password"),
        ({"kafka": {"password": {"name": ""}}}, "/kafka/password/name"),
        ({"pods": {"env": [{"name": "CAMERA_PASSWORD", "value": "hunter2"}]}}, "valueFrom"),
        ({"cells": {"a": cell("line: a\ncameras: {top: {rtsp: 'rtsp://me:hunter2@camera'}}")}}, "holds a secret"),
        ({"cells": {"a": cell("line: a\noutputs: {mqtt: {password: 1234}}")}}, "holds a secret"),
        ({"cells": {"a": cell("line: a", files={"plc.key": "-----BEGIN PRIVATE KEY-----"})}}, "holds a private key"),
        ({"cells": {"a": cell("line: a", files={"only.yaml": "main: {}"})}}, "the name of a recipe"),
        ({"s3": {"endpoint": "https://user:hunter2@minio"}}, "/s3/endpoint"),
        ({"images": {"runtime": {"digest": "latest"}}}, "/images/runtime/digest"),
    ],
)
def test_values_that_cannot_work_are_refused(values, complaint):
    assert complaint in template(values, check=False).stderr


def test_each_alert_passes_its_promtool_tests_and_has_a_runbook_entry(tmp_path):
    rules = render({"monitoring": MONITORING})["PrometheusRule", "sightgate"]["spec"]
    (tmp_path / "rules.yaml").write_text(json.dumps(rules))
    alerts = {rule["alert"]: rule for rule in rules["groups"][0]["rules"]}
    cases = yaml.safe_load((ROOT / "tests/chart/alerts.yaml").read_text())
    tests = [_promtool_test(case, alerts[case["alert"]]) for case in cases]
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))
    run("test", "rules", tmp_path / "tests.yaml", command=[TOOLS / "promtool"])
    entries = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert set(alerts) == {case["alert"] for case in cases} == set(entries)


def test_every_kind_of_the_monitors_alerts_is_in_one_rule():
    patterns = re.findall(r'kind=~"(.*?)"', (CHART / "files/alerts.yaml").read_text())
    assert {sum(bool(re.fullmatch(pattern, kind)) for pattern in patterns) for kind in Kind} == {1}


def _promtool_test(case, rule):
    scope = 'namespace="sightgate", job="sightgate-pods", '
    series = [{"series": name.replace("{", "{" + scope), "values": own} for name, own in case["series"].items()]
    # Another release's figures must neither raise an alert nor hide one.
    series += [{"series": name.replace("{", '{job="other", '), "values": "1000+1000x60"} for name in case["series"]]
    link = {"runbook_url": f"docs/runbook.md#{case['alert'].lower()}"}
    checks = [
        {
            "eval_time": time,
            "alertname": case["alert"],
            "exp_alerts": [
                {"exp_labels": rule["labels"] | labels, "exp_annotations": link | {"summary": summary}}
                for summary, labels in firing.items()
            ],
        }
        for time, firing in case["firing"].items()
    ]
    return {"name": case["alert"], "interval": "1m", "input_series": series, "alert_rule_test": checks}


def test_the_compose_file_runs_every_service_from_the_dockerfile_and_listens_on_loopback():
    def read(variables, check=True):
        arguments = ["--env-file", os.devnull, "-f", ROOT / "deploy/compose/compose.yaml", "config", "--format=json"]
        return run(*arguments, command=[TOOLS / "docker-compose"], env=variables, check=check)

    assert "put SIGHTGATE_PASSWORD in .env" in read({}, check=False).stderr
    services = json.loads(read({"SIGHTGATE_PASSWORD": "secret"}).stdout)["services"]
    built = {own["image"]: own["build"]["target"] for own in services.values() if "build" in own}
    assert all(image == f"sightgate-{target}" and instructions(target) for image, target in built.items())
    assert {port["host_ip"] for own in services.values() for port in own.get("ports", [])} == {"127.0.0.1"}
    serve = typer.main.get_command(app).commands["serve"]
    for name in SERVICES:
        assert services[name]["image"] in built
        given = serve.make_context("serve", services[name]["command"][1:]).params
        assert list(given["services"]) == [name]
        recipes = read_recipes([ROOT / f"deploy/compose{path}" for path in given["recipes"] or ()])
        assert bool(recipes) == (name in ("ingest", "bridge"))
