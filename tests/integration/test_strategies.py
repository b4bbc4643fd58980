"""What each way of retraining inherits, and which parts may then set its limits."""

import dataclasses

import numpy as np
import pytest

from sightgate.data.exchange.read import read_labelled
from sightgate.progress import SILENT
from sightgate.rules.aim import Aim
from sightgate.runtime.backbone import Backbone
from sightgate.runtime.model import Model
from sightgate.runtime.package import Package
from sightgate.training import finetune, retrain
from sightgate.training.cache import FeatureCache
from sightgate.training.lineage import Lineage
from sightgate.training.sources import Strategy


@pytest.fixture
def items(flanges, tmp_path):
    return [item for item in read_labelled(flanges, None, tmp_path, progress=SILENT) if item[0].split == "train"]


def retrained(items, start, strategy, folder):
    cache = FeatureCache(folder / "features")
    options = {"aim": Aim(), "bit_depth": None, "cache": cache, "scratch": folder, "progress": SILENT}
    return retrain.retrain(items, start=start, strategy=strategy, **options)


def planned(monkeypatch, *arguments):
    def stop(_, plan, *__):
        raise StopIteration(plan)

    with monkeypatch.context() as patch, pytest.raises(StopIteration) as stopped:  # noqa: PT012
        patch.setattr(retrain, "fit_model", stop)
        retrained(*arguments)
    return stopped.value.value


def test_continued_heads_keep_every_part_in_its_fold(items, model, monkeypatch, tmp_path):
    before = dict(zip((sample.part for sample, _ in items), Lineage.unpack(model.package).folds, strict=True))
    plan = planned(monkeypatch, items[:6:-1], model.package, Strategy.CONTINUED, tmp_path)
    assert plan.fold_of == {sample.part: before[sample.part] for sample, _ in items[7:]}
    assert len(plan.forebears.folds) == 7
    start = plan.predecessors["main"].start(0, ["chip", "pit", "rust"], 5)
    assert start.outputs.tolist() == [-1, 0, 1, 2]


def test_a_retrained_model_keeps_its_preset(items, model, monkeypatch, tmp_path):
    card = dataclasses.replace(model.card, training=dataclasses.replace(model.card.training, preset="accurate"))
    start = Package({**model.package.files, "model.json": card.to_json()})
    assert planned(monkeypatch, items[::6], start, Strategy.HEADS, tmp_path).preset == "accurate"


def test_a_fine_tune_is_measured_only_on_parts_that_no_backbone_has_learnt(items, model, monkeypatch, tmp_path):
    monkeypatch.setattr(finetune, "FEWEST_STEPS", 2)
    good, rusty = ([item for item in items if item[0].label == label] for label in ("good", "rust"))
    wrong = [(sample.labelled(["rust"]), None) for sample, _ in rusty[:4]]
    chosen = good[:40] + wrong + rusty[4:]
    package, doubted = retrained(chosen, model.package, Strategy.FULL, tmp_path)
    assert Model(package).card.bound.parts == 8
    assert package.files["member-0.onnx"] != model.package.files["member-0.onnx"]

    tuned = planned(monkeypatch, chosen, package, Strategy.HEADS, tmp_path).tuned
    assert len(tuned) == 22 + 8
    assert planned(monkeypatch, chosen, package, Strategy.FULL, tmp_path).tuned == tuned
    assert set() < doubted <= {(sample.part, "good") for sample, _ in wrong}


def test_the_cache_gives_what_the_backbone_does_and_mends_itself(model, tmp_path, monkeypatch):
    graph, pixels = (
        model.package.files["member-0.onnx"],
        np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8),
    )
    expected = [Backbone(graph)(frame) for frame in pixels]
    run = FeatureCache(tmp_path).exact(graph)
    run(pixels[0])
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:200])
    assert np.array_equal([run(frame) for frame in pixels], expected)

    monkeypatch.setattr(Backbone, "__call__", None)
    cache = FeatureCache(tmp_path)
    assert np.array_equal(cache.exact(graph)(pixels[0]), expected[0])
    cache.forget_unused()
    assert list(tmp_path.iterdir()) == [file]
