import os
import shutil
import sys

import pytest

from sightgate.simulator.line import write_dataset
from tests.helpers import ROOT, SIDE, json_lines, run

UV = [shutil.which("uv") or ROOT / ".tools/bin/uv"]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The working tree as a git repository elsewhere, and a wheel built from it."""
    root = tmp_path_factory.mktemp("sources")
    for name in run("ls-files", "--cached", "--others", "--exclude-standard", command=["git"], cwd=ROOT).stdout.split():
        if (ROOT / name).exists():
            (root / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, root / "repo" / name)
    git = ["git", "-C", root / "repo", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        run(*step, command=git)
    run("build", "--wheel", "--out-dir", root, root / "repo", command=UV)
    run("backbones", root / "backbones")
    return {"wheel": next(root.glob("*.whl")).as_uri(), "git": f"git+{(root / 'repo').as_uri()}"}, root / "backbones"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_inspects_with_no_hub(sources, source, model_folder, examples, tmp_path):
    urls, backbones = sources
    run("venv", "--python", sys.executable, tmp_path / "env", command=UV)
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": ""}
    installed = {"command": [tmp_path / "env/bin/sightgate"], "cwd": tmp_path, "env": offline}

    def install(extra):
        pins = ROOT / "requirements/dev.txt"
        run(
            "pip", "install", "--python", tmp_path / "env", "-c", pins, f"sightgate{extra} @ {urls[source]}", command=UV
        )

    install("")
    assert (
        json_lines(run("inspect", model_folder, examples["pass"], "--jsonl", **installed).stdout)[0]["outcome"]
        == "pass"
    )
    assert "'train' extra" in run("train", "data", "--out", "model", check=False, **installed).stderr

    if source == "wheel":  # the same files train from either
        install("[train]")
        write_dataset(tmp_path / "data", {"train": {"good": 8, "rust": 5}, "test": {"good": 2, "rust": 3}}, side=SIDE)
        trained = run("train", "data", "--out", "model", "--backbone", backbones, **installed)
        assert "It needs 59 defective parts, and there are 5" in trained.stdout
        rows = json_lines(run("inspect", "model", "data/test/rust", "--jsonl", **installed).stdout)
        assert [row["label"] for row in rows] == ["rust"] * 3
        assert "AUROC" in run("evaluate", "model", "data", **installed).stdout
    shutil.rmtree(tmp_path / "env")
