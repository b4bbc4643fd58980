"""Follows the Dockerfile with no container engine: each target's install steps, in a folder with an empty Python."""

import os
import re
import shutil
import sys
from pathlib import Path

from deploy.local.install import TRITON_ENVIRONMENT
from tests.helpers import ROOT, run

UV = Path(shutil.which("uv") or ROOT / ".tools/bin/uv")
_IMAGE_PATHS = re.compile(r"(?<![\w/])(?=/(?:opt|context)\b)")


def instructions(target):
    """With those of the stages that it starts from."""
    stages = {}
    for line in (ROOT / "deploy/Dockerfile").read_text().replace("\\\n", " ").splitlines():
        word, _, rest = line.partition(" ")
        if word == "FROM":
            parent, _, name = rest.split()
            stage = stages[name] = list(stages.get(parent, []))
        elif word.isupper() and stages:
            stage.append((word, rest))
    return stages[target]


def build(target, root):
    """`root` becomes the image, with its Python in `root`/usr. Steps that need the system's packages are left out."""
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source, copy = ROOT / line[1:], root / "context" / line[1:]
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, copy)
    python = TRITON_ENVIRONMENT / "bin/python3" if "triton" in target else sys.executable
    run("venv", "--python", python, root / "usr", command=[UV])
    (root / "opt").mkdir()
    (root / "src").mkdir()
    environment = os.environ | {"PATH": f"{root}/usr/bin:{UV.parent}:{os.defpath}", "PYTHONPATH": ""}
    for word, rest in instructions(target):
        if word == "COPY" and not rest.startswith("--from"):
            for name in rest.split()[:-1]:
                shutil.copy(root / "context" / name, root / "src")
        elif word == "RUN" and ("uv pip" in rest or "/context" in rest):
            script = _IMAGE_PATHS.sub(str(root), re.sub(r"--mount=\S+", "", rest))
            run("-ec", script, command=["sh"], cwd=root / "src", env=environment)
    shutil.rmtree(root / "context")
    return root
