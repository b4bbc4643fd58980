import dataclasses
import json
import os
import platform
import shutil
import sys

import numpy as np
import pytest

import sightgate
from sightgate.errors import ModelError
from sightgate.runtime.model import Model
from sightgate.runtime.package import Package, pack_arrays
from sightgate.simulator.line import write_dataset
from tests.helpers import ROOT, SIDE, json_lines, run


def with_arrays(model, change):
    arrays = model.package.arrays("view-0.npz")
    change(arrays)
    return Package({**model.package.files, "view-0.npz": pack_arrays(arrays)})


def test_a_model_has_two_members_with_twenty_different_dropout_samples(model, examples):
    (result,) = sightgate.inspect(model, examples["pass"])
    assert len({member.backbone for member in model.card.members}) == 2
    assert len(np.unique(model.package.arrays("view-0.npz")["0.classes.masks"][0], axis=0)) == 20
    assert all(member.spread > 0 for member in result.evidence.members)
    assert sum(result.evidence.probabilities.values()) == pytest.approx(1)


def test_a_model_holds_no_pickle_and_no_path_of_the_machine(model, flanges):
    for name, content in model.package.files.items():
        assert name.endswith((".json", ".onnx", ".npz"))
        assert not any(os.fsencode(path) in content for path in (ROOT, sys.prefix, flanges))
        if name.endswith(".npz"):
            assert all(array.dtype != object for array in model.package.arrays(name).values())


@pytest.mark.parametrize("name", ["model.json", "member-1.onnx", "view-0.npz"])
def test_a_changed_or_missing_file_is_refused(model_folder, tmp_path, name):
    copy = shutil.copytree(model_folder, tmp_path / "model")
    (copy / name).write_bytes((copy / name).read_bytes() + b" ")
    with pytest.raises(ModelError, match=f"{name} has changed"):
        sightgate.load(copy)
    (copy / name).unlink()
    with pytest.raises(ModelError, match=f"{name} is missing"):
        sightgate.load(copy)


def test_a_newer_format_is_refused(model):
    card = json.dumps(json.loads(model.package.files["model.json"]) | {"format": 2}).encode()
    with pytest.raises(ModelError, match="format 2"):
        Model(Package({**model.package.files, "model.json": card}))


def test_a_model_from_before_the_presets_loads(model):
    card = json.loads(model.package.files["model.json"])
    del card["training"]["preset"]
    older = Model(Package({**model.package.files, "model.json": json.dumps(card).encode()}))
    assert older.card.training.preset == "balanced"


def test_a_host_that_computes_differently_fails_the_self_test(model):
    with pytest.raises(ModelError, match="fails its self-test on this machine"):
        Model(with_arrays(model, lambda arrays: arrays["1.novelty.whitening"].__imul__(1.02)))


def test_dropout_that_gives_identical_samples_fails_the_self_test(model):
    def without_dropout(arrays):
        arrays["0.classes.masks"][:] = 1
        arrays["test_readings"][:, 0] = arrays["test_readings"][:, 0].mean(axis=1, keepdims=True)

    with pytest.raises(ModelError, match="samples are all the same"):
        Model(with_arrays(model, without_dropout))


def test_high_risk_passes_nothing_until_its_bound_is_met(model, examples):
    card = dataclasses.replace(model.card, aim=sightgate.Aim(risk="high"))
    strict = Model(Package({**model.package.files, "model.json": card.to_json()}))
    held, rejected = sightgate.inspect(strict, [examples["pass"], examples["reject"]])
    assert (held.outcome, held.reasons[0].code, rejected.outcome) == ("review", "bound_not_met", "reject")


def test_libraries_are_told_to_send_no_telemetry():
    check = "import os, sightgate; print(os.environ['ORT_DISABLE_TELEMETRY'], os.environ['HF_HUB_DISABLE_TELEMETRY'])"
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    assert run("-c", check, command=[sys.executable], env=environment).stdout.split() == ["1", "1"]


@pytest.fixture(scope="module")
def reduced(train, tmp_path_factory):
    root = tmp_path_factory.mktemp("reduced")
    write_dataset(root / "data", {"train": {"good": 60, "rust": 60}, "test": {"good": 2, "rust": 2}}, side=SIDE)
    backbones = ["regnety_002.pycls_in1k", "mobilenetv3_large_100.ra_in1k"]
    return train(root / "data", root / "model", backbones=backbones, precision="int8"), root


def test_precision_is_reduced_for_the_member_that_bears_it(reduced):
    assert [member.precision for member in reduced[0].card.members] == ["int8", "fp32"]


def test_rounding_does_not_make_good_parts_look_as_if_a_feature_were_missing(reduced):
    model, root = reduced
    assert all(result.evidence.layout < 1.8 for result in sightgate.inspect(model, root / "data/test/good"))


@pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="QEMU runs this Python binary")
def test_a_processor_with_no_avx_gives_the_same_outcomes(reduced):
    model, root = reduced
    emulated = ["qemu-x86_64", "-cpu", "Nehalem", sys.executable, "-m", "sightgate_station"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    there = json_lines(
        run("inspect", root / "model", root / "data/test", "--jsonl", command=emulated, env=environment).stdout
    )
    here = list(sightgate.inspect(model, root / "data/test"))
    assert [row["outcome"] for row in there] == [result.outcome for result in here]
    assert [row["defect_score"] for row in there] == pytest.approx([result.defect_score for result in here], abs=0.01)
