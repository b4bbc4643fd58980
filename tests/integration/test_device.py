"""The GPU's code, run by torch on the CPU."""

import contextlib
import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, load_from_string, numpy_helper
from typer.testing import CliRunner

import sightgate
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.inference import LocalInference
from sightgate.adapters.store import FolderStore
from sightgate.device import batches, check, choice
from sightgate.device import model as device_model
from sightgate.device.batches import Batcher
from sightgate.device.choice import DeviceError, TrainingBackbone
from sightgate.errors import SightgateError
from sightgate.imaging.decode import read_image
from sightgate.runtime import tiles
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.package import Package
from sightgate_station import backends
from sightgate_station.cli import app
from tests.helpers import Notes, run, write


@pytest.fixture(autouse=True)
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr(choice, "find_gpu", lambda: "cpu")
    monkeypatch.setattr(batches, "_MOST_TILES", 2)


@pytest.fixture
def fp32_only(monkeypatch):
    """Half precision is slow on a CPU."""
    monkeypatch.delitem(device_model.PRECISIONS, "fp16")


def break_device(monkeypatch):
    def broken(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered\nFor debugging...")

    monkeypatch.setattr(device_model, "patch_novelty", broken)


def assert_same(found, expected):
    assert found.evidence.defect_score == pytest.approx(expected.evidence.defect_score, abs=1e-3)
    assert found.evidence.novelty == pytest.approx(expected.evidence.novelty, abs=1e-3)
    np.testing.assert_allclose(found.heat, expected.heat, atol=1e-3)
    np.testing.assert_allclose(found.signature, expected.signature, atol=1e-3)


def test_half_precision_that_fails_the_self_test_gives_way_to_full(model, model_folder, examples, caplog, monkeypatch):
    loaded, notes = sightgate.load(model_folder), Notes()
    assert "fp32; not in fp16: the self-test is off by" in loaded.engine
    assert loaded.engine in caplog.text
    assert [result.outcome for result in sightgate.inspect(loaded, examples.values(), progress=notes)] == [*examples]
    assert loaded.engine in notes.text
    frame = read_image(examples["reject"])
    assert_same(loaded.score(frame, "main"), model.score(frame, "main"))
    monkeypatch.setattr(tiles, "MOST_WHOLE", 16)
    monkeypatch.setattr(tiles, "TILE", 6)
    assert len(tiles.cut(frame)) == 4
    assert_same(loaded.score(frame, "main"), model.score(frame, "main"))


def test_the_first_precision_that_passes_is_used(model, monkeypatch):
    monkeypatch.setitem(device_model.PRECISIONS, "fp16", torch.float32)
    assert choice.open_model(model.package).engine.endswith("fp16")


def test_each_view_searches_its_own_patches(two_views, fp32_only):
    assert sightgate.load(two_views[1]).engine.endswith("fp32")


def test_a_device_with_other_arithmetic_leaves_the_model_to_the_cpu(model, fp32_only, monkeypatch, caplog):
    search = device_model.patch_novelty
    monkeypatch.setattr(device_model, "patch_novelty", lambda *given: search(*given) + 0.01)
    assert choice.open_model(model.package).engine is None
    assert "the self-test is off by 0.0100. It runs on the CPU." in caplog.text


def test_an_int8_member_is_refused(model):
    network = load_from_string(model.package.files["member-0.onnx"])
    network.graph.node.append(helper.make_node("DequantizeLinear", ["a", "b", "c"], ["d"]))
    with pytest.raises(DeviceError, match="--precision fp32"):
        device_model.on_device(Package({**model.package.files, "member-0.onnx": network.SerializeToString()}), "cpu")


def test_an_error_on_the_device_holds_the_part_and_a_station_moves_to_the_cpu(
    model, examples, fp32_only, monkeypatch, tmp_path
):
    catalogue, frame = Catalogue(FolderStore(tmp_path)), read_image(examples["pass"])
    inference = LocalInference(catalogue)
    loaded = inference.load(catalogue.keep(model.package))
    break_device(monkeypatch)
    (result,) = sightgate.inspect(loaded, examples["pass"])
    assert (result.outcome, result.defect_score) == ("review", None)
    assert result.reasons[0].text.endswith("an illegal memory access was encountered")
    with pytest.raises(DeviceError):
        inference.score(model.id, "main", frame)
    assert inference.score(model.id, "main", frame).evidence == model.score(frame, "main").evidence


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 5)), min_size=1, max_size=12))
def test_each_caller_gets_the_answers_to_its_own_tiles(calls):
    batcher = Batcher(lambda batch: batch * 2.0, "cpu")

    def call(number):
        side, count = calls[number]
        own = [np.full((side, 2, 3), 5 * number + n, np.uint8) for n in range(count)]
        np.testing.assert_array_equal(list(batcher(own)), 2.0 * np.stack(own))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, range(len(calls))))


def test_tiles_that_gather_while_the_device_is_busy_share_a_batch():
    seen, freed = [], threading.Event()
    batcher = Batcher(lambda batch: seen.append(batch.flatten().tolist()) or batch.float(), "cpu")
    batches._THREAD.submit(freed.wait)
    answers = [batcher([np.full((1, 1, 1), n, np.uint8)]) for n in (1, 2, 3, 4)]
    freed.set()
    assert [next(answer).item() for answer in answers] == [1, 2, 3, 4]
    assert seen[-2:] == [[1, 2], [3, 4]]


def test_training_takes_the_devices_features_only_where_they_are_the_cpus(model, examples, monkeypatch, caplog):
    graph, frame = model.package.files["member-0.onnx"], read_image(examples["reject"])
    expected, backbone = Backbone(graph)(frame), TrainingBackbone(graph)
    backbone(frame)
    with monkeypatch.context() as patch:
        patch.setattr(Backbone, "_run", None)
        np.testing.assert_allclose(backbone(frame), expected, atol=1e-3)

    rounded = load_from_string(graph)  # to ten bits, as TF32 does
    for item in rounded.graph.initializer:
        if len(item.dims) == 4:
            item.raw_data = numpy_helper.to_array(item).astype(np.float16).astype(np.float32).tobytes()
    rough = device_model.backbone_on_device(rounded.SerializeToString(), "cpu")
    monkeypatch.setattr(device_model, "backbone_on_device", lambda *_: rough)
    np.testing.assert_array_equal(TrainingBackbone(graph)(frame), expected)
    assert caplog.record_tuples[-1][1:] == (
        logging.WARNING,
        "A backbone runs on the CPU for frames of 128x128: the GPU gives other features",
    )


def test_the_networks_read_nothing_back_from_the_device(model):
    """A CUDA graph cannot, and torch's meta device has no values to read."""
    for member in range(2):
        network = device_model._network(model.package.files[f"member-{member}.onnx"], "meta", torch.float16)
        assert network(torch.zeros(2, 32, 48, 3, dtype=torch.uint8, device="meta")).shape[:3] == (2, 2, 3)


def test_the_setting_overrides_and_a_wrong_one_is_named(monkeypatch):
    monkeypatch.undo()
    for lack, wanted, found in [(None, "", "cuda"), (None, "CPU", None), (None, "cuda", "cuda"), ("no", "auto", None)]:
        monkeypatch.setattr(choice, "why_no_gpu", lambda lack=lack: lack)
        monkeypatch.setenv("SIGHTGATE_DEVICE", wanted)
        assert choice.find_gpu() == found
    for wanted, message in [("cuda", "is cuda, but no"), ("gpu", "auto, cpu or cuda")]:
        monkeypatch.setenv("SIGHTGATE_DEVICE", wanted)
        with pytest.raises(SightgateError, match=message):
            choice.find_gpu()


def test_a_machine_with_no_gpu_does_not_import_torch(model_folder):
    code = "import sys, sightgate; print(sightgate.load(sys.argv[1]).engine, 'torch' in sys.modules)"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "SIGHTGATE_DEVICE": "auto"}
    assert run("-c", code, model_folder, command=[sys.executable], env=hidden).stdout.split() == ["None", "False"]


def gpu_check(*arguments):
    return CliRunner().invoke(app, ["gpu-check", *map(str, arguments), "--device", "cpu", "--seconds", "0"])


def test_the_check_names_each_engine_and_fails_on_one_that_differs(
    model_folder, examples, fp32_only, monkeypatch, tmp_path
):
    (broken := tmp_path / "empty.png").touch()
    agreed = gpu_check(model_folder, *examples.values(), broken)
    assert agreed.exit_code == 0, agreed.exception
    for said in ("2 of 3 file(s) scored", f"torch {torch.__version__}, fp32:\n  0 differ", "x eager batches of 2"):
        assert said in agreed.stdout
    assert "can score no image" in str(gpu_check(model_folder, broken).exception)

    @contextlib.contextmanager
    def plant_that_sees_one_picture():
        with backends.folder_backend(tmp_path) as backend:
            score, frame = backend.inference.score, read_image(examples["pass"])
            backend.inference.score = lambda model, view, _: score(model, view, frame)
            yield backend

    monkeypatch.setattr(backends, "plant_backend", plant_that_sees_one_picture)
    monkeypatch.setattr(check, "eager_rates", lambda *_: {})
    monkeypatch.setenv("SIGHTGATE_TRITON_SERVERS", "stand-in")
    differed = gpu_check(model_folder, *examples.values(), "--triton")
    assert "Outcomes differ" in str(differed.exception)
    assert "On Triton at stand-in:\n  1 differ" in differed.stdout
    assert f"{examples['reject']}: reject on the CPU, " in differed.stdout


def test_a_difference_counts_though_every_part_is_held(model, examples):
    passed, rejected = (replace(result, outcome="review") for result in sightgate.inspect(model, examples.values()))
    assert len(check.compare([passed] * 3, [passed, rejected, replace(passed, evidence=None)]).differing) == 2


@pytest.mark.parametrize("command", ["inspect", "evaluate"])
def test_the_commands_use_the_device(command, model_folder, examples, fp32_only, tmp_path, caplog, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for label, outcome in (("good", "pass"), ("pit", "reject")):
        write(tmp_path / "photos" / label / f"{label}.png", examples[outcome].read_bytes())
    assert CliRunner().invoke(app, [command, str(model_folder), "photos"]).exit_code == 0
    assert f"torch {torch.__version__}, fp32" in caplog.text
