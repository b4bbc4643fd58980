import json

import numpy as np
import pytest

import sightgate
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.store import FolderStore
from sightgate.imaging.decode import read_image
from sightgate.imaging.overlay import encode_png
from sightgate.inspection import inspect_pixels
from sightgate.recipe import Recipe
from sightgate.runtime.card import ModelCard
from sightgate.simulator.parts import draw_part
from sightgate.v1 import events_pb2 as pb
from sightgate_odd.service import subscription
from tests.benchmarks.degradations import FAULTS, degrade
from tests.helpers import SIDE, json_lines, run, write


@pytest.fixture(scope="module")
def relit(train, flanges, tmp_path_factory):
    """The folder of a model that learnt uneven light, and was verified for one product."""
    folder = tmp_path_factory.mktemp("relit") / "model"
    train(flanges, folder, augment=["uneven_light"], declare=["product=flange"])
    return folder


def test_the_card_keeps_a_curve_for_every_fault_and_the_checks_hold_where_decisions_are_lost(model):
    curves = model.card.views["main"].campaign
    assert len({curve.fault for curve in curves}) == 15
    lost = [curve.steps[-1] for curve in curves if curve.steps[-1].wrong]
    assert lost
    assert sum(step.outside for step in lost) >= 0.8 * sum(step.frames for step in lost)
    assert ModelCard.from_json(model.card.to_json()).views["main"].campaign == curves


@pytest.mark.parametrize("fault", [fault for fault in FAULTS if fault != "turned"])
def test_a_fault_that_the_campaign_did_not_draw_holds_the_part_and_is_named(model, examples, fault):
    for example in examples.values():
        verdict, _ = inspect_pixels(
            model, degrade(read_image(example), fault, "strong", np.random.default_rng(0)), "main"
        )
        assert verdict.outcome == "review"
        assert FAULTS[fault][0] in [reason.code for reason in verdict.reasons]


def test_clean_frames_are_inside_the_domain(model, flanges):
    assert {code for row in sightgate.evaluate(model, flanges).flags.values() for code in row} <= {
        "borderline",
        "novel",
        "layout",
        "disagreement",
    }


def test_another_product_in_the_same_light_does_not_pass(model):
    for seed in range(10):
        flange = draw_part(np.random.default_rng(seed), side=SIDE).pixels
        washer = np.where(np.hypot(*np.indices((SIDE, SIDE)) - SIDE / 2)[..., None] < 22, flange[0, 0], flange)
        assert inspect_pixels(model, washer, "main")[0].outcome != "pass"


@pytest.mark.parametrize("bolts", [5, 7])
def test_an_untaught_defect_whose_every_patch_looks_sound_is_held_for_its_layout(model, monkeypatch, bolts):
    monkeypatch.setattr("sightgate.simulator.parts._BOLTS", bolts)
    frames = [draw_part(np.random.default_rng(seed), side=SIDE).pixels for seed in range(20)]
    verdicts = [inspect_pixels(model, frame, "main")[0] for frame in frames]
    codes = [[reason.code for reason in verdict.reasons] for verdict in verdicts]
    assert sum("layout" in own for own in codes) >= 16
    assert ["layout"] in codes, "no other check holds some of them"


def test_the_report_finds_uneven_light_and_its_augmentation_answers_it(model_folder, relit, flanges, tmp_path):
    rows, rng = ["path,part,label,camera"], np.random.default_rng(0)
    for number, path in enumerate(sorted(flanges.glob("test/*/*"))):
        camera, pixels = ["even", "even", "lopsided"][number % 3], read_image(path)
        if camera == "lopsided":
            pixels = (pixels * np.linspace(*rng.permutation([0.8, 1.2]), SIDE)[:, None]).clip(0, 255).astype(np.uint8)
        write(tmp_path / path.name, encode_png(pixels))
        rows.append(f"{path.name},{number},{path.parent.name},{camera}")
    write(tmp_path / "manifest.csv", "\n".join(rows).encode())
    after = json.loads(run("evaluate", relit, tmp_path, "--before", model_folder, "--json", cwd=tmp_path).stdout)
    before = after["before"]
    assert before["shared_traits"][0]["augmentation"] == "uneven_light"
    assert [group["value"] for group in before["groups"] if group["worse"]] == ["lopsided"]
    assert after["changes"]["held"]["right"] >= 12
    assert after["wrong_alone"]["count"] == 0
    assert "Before and after" in (tmp_path / "sightgate-report.html").read_text()


def test_inspect_holds_what_is_declared_to_be_another_product(relit, examples):
    (row,) = json_lines(run("inspect", relit, examples["reject"], "--metadata", "product=washer", "--jsonl").stdout)
    assert (row["outcome"], row["reasons"][0].split(":")[0]) == ("review", "metadata")
    (result,) = sightgate.inspect(relit, examples["reject"], metadata={"product": "flange"})
    assert result.outcome == "reject"


def test_a_line_holds_frames_whose_product_is_another_or_undeclared(relit, examples, tmp_path):
    store = FolderStore(tmp_path)
    catalogue = Catalogue(store)
    release = catalogue.publish(Recipe(line="line", model=str(relit)), sightgate.load(relit).package)
    store.put("frame", examples["pass"].read_bytes())
    frames = [
        pb.FrameCaptured(frame=pb.Frame(key="frame", view="main", recipe=release.version, metadata=metadata))
        for metadata in ({"product": "flange"}, {"product": "washer"}, {})
    ]
    verified = subscription(catalogue, FrameReader(store, catalogue), 1).handle(frames)
    assert [(v.in_domain, [doubt.code for doubt in v.doubts]) for v in verified] == [
        (True, []),
        *2 * [(False, ["metadata"])],
    ]
