import json
import os

import yaml

from deploy.local.tools import TOOLS
from tests.helpers import ROOT, run

CHART, EXAMPLES = ROOT / "charts/sightgate", ROOT / "deploy/kubernetes"
PRODUCTION = [f"--values={EXAMPLES}/{name}.values.yaml" for name in ("strimzi", "cloudnativepg", "minio")]
MONITORING = {"serviceMonitor": True, "rules": True, "dashboards": True}


def template(values, examples=PRODUCTION, check=True):
    command, options = [TOOLS / "helm", "template", "sightgate", CHART], {"env": {"PATH": os.defpath}, "check": check}
    return run("-n", "sightgate", *examples, "-f", "-", command=command, input=json.dumps(values), **options)


def render(values, examples=PRODUCTION):
    """By kind and name, without the release's part of it."""
    documents = filter(None, yaml.load_all(template(values, examples).stdout, yaml.CSafeLoader))
    return {(found["kind"], found["metadata"]["name"].removeprefix("sightgate-")): found for found in documents}


def pod_templates(objects):
    kinds = ("Deployment", "StatefulSet", "Job", "Pod")
    return {name: found["spec"].get("template", found) for (kind, name), found in objects.items() if kind in kinds}
