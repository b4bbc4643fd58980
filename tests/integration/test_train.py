import functools
import shutil
import signal
import subprocess

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import sightgate
from sightgate.imaging.decode import read_image
from sightgate.imaging.overlay import encode_png
from sightgate.simulator.line import write_dataset
from sightgate.simulator.parts import Defect
from sightgate.training import budget
from sightgate.training.presets import Preset
from tests.helpers import SIDE, SIGHTGATE, Notes, part_png, run, write


def outcomes(model, paths):
    return [result.outcome for result in sightgate.inspect(model, paths)]


def copy_some(flanges, root, counts):
    for source, (name, count) in counts.items():
        for path in sorted((flanges / "train" / source).iterdir())[:count]:
            write(root / name / path.name, path.read_bytes())
    return root


def test_a_model_with_labels_stops_defects_names_them_and_states_its_bound(model, flanges):
    evaluation = sightgate.evaluate(model, flanges)
    assert (evaluation.escapes.count, evaluation.false_rejects.count) == (0, 0)
    assert evaluation.review.count <= 5
    assert evaluation.accuracy.count >= 58
    bound = model.card.bound
    assert (bound.parts, bound.approximate, bound.upper) == (40, True, pytest.approx(1 - 0.05 ** (1 / 40)))


def test_a_kind_of_defect_that_was_never_taught_does_not_pass(model, tmp_path):
    unseen = [write(tmp_path / f"{n}.png", part_png(n, [Defect.SCRATCH, Defect.CHIP][n % 2])) for n in range(20)]
    assert "pass" not in outcomes(model, unseen)


def test_the_heat_map_peaks_on_the_defect(model, flanges):
    for result in sightgate.inspect(model, flanges / "test" / "rust"):
        mask = read_image(flanges / "ground_truth" / "rust" / f"{result.path.stem}_mask.png")
        peak = (np.array(np.unravel_index(result.heat.argmax(), result.heat.shape)) + 0.5) * 16
        assert np.abs(np.argwhere(mask) - peak).max(axis=1).min() <= 16


def test_good_parts_alone_give_a_model_with_an_unknown_bound(train, flanges, tmp_path):
    model = train(flanges / "train" / "good", tmp_path / "model")
    evaluation = sightgate.evaluate(model, flanges)
    assert model.card.bound.upper is None
    assert evaluation.escapes.count == 0
    assert evaluation.outcomes["good"]["pass"] >= 32
    assert evaluation.calibration_error is None


def test_a_budget_picks_a_preset_and_the_trained_model_is_timed(train, flanges, tmp_path, monkeypatch):
    costs, timed = iter([4.0, 9.0, 3.5]), budget._milliseconds
    monkeypatch.setattr(budget, "_TIMED_SECONDS", 1e-6)
    monkeypatch.setattr(budget, "_milliseconds", lambda work: 0 * timed(work) + next(costs))
    data = copy_some(flanges, tmp_path / "data", {"good": ("good", 5), "rust": ("rust", 5)})
    model = train(data, tmp_path / "model", budget_ms=5, input_size=64, progress=(notes := Notes()))
    assert model.card.training.preset == "fast"
    assert tuple(member.backbone for member in model.card.members) == Preset.FAST.backbones
    assert "3.5 ms a frame on one core here, within" in notes.text


def test_five_images_a_class_are_enough_and_the_seed_fixes_the_model(train, flanges, tmp_path):
    data = copy_some(flanges, tmp_path / "data" / "train", {"good": ("OK", 5), "rust": ("NG", 5)}).parent
    model = train(data, tmp_path / "first", seed=3)
    assert "pass" not in outcomes(model, flanges / "test" / "rust")
    assert outcomes(model, flanges / "test" / "good").count("pass") >= 15

    copy_some(flanges, data / "test", {"good": ("OK", 9)})
    notes = Notes()
    assert train(data, tmp_path / "second", seed=3, progress=notes).id == model.id, "test/ must change nothing"
    assert "5 test image(s) are duplicates of training images" in notes.text


def write_textures(root, count, seed):
    rng = np.random.default_rng(seed)
    for name, shape in {"rows": (96, 1), "columns": (1, 96), "speckle": (96, 96)}.items():
        for number in range(count):
            pixels = (128 + rng.normal(0, 25, shape) + rng.normal(0, 4, (96, 96))).clip(0, 255).astype(np.uint8)
            write(root / name / f"{name}_{seed}{number}.png", encode_png(pixels))
    return root


def test_defect_classes_with_no_good_class_are_named_and_never_passed(train, tmp_path):
    notes = Notes()
    model = train(write_textures(tmp_path / "data", 5, seed=1), tmp_path / "model", progress=notes)
    evaluation = sightgate.evaluate(model, write_textures(tmp_path / "other", 10, seed=2))
    assert "never passes a part" in notes.text
    assert (evaluation.accuracy.count, evaluation.wrong_alone.count, evaluation.escapes.count) == (30, 0, 0)
    checks = np.kron(np.indices((8, 8)).sum(axis=0) % 2, np.full((12, 12), 200)).astype(np.uint8) + 28
    (foreign,) = sightgate.inspect(model, write(tmp_path / "checks.png", encode_png(checks)))
    assert "novel" in [reason.code for reason in foreign.reasons]


def test_twelve_bits_in_sixteen_bit_files_are_scaled_for_the_whole_set(train, tmp_path):
    clean = write_textures(tmp_path / "clean", 5, seed=1)
    for path in clean.glob("*/*"):
        write(tmp_path / "deep" / path.relative_to(clean), imagecodecs.png_encode(read_image(path).astype("u2") * 16))
    model = train(tmp_path / "deep", tmp_path / "model")
    assert model.card.bit_depth == 12
    assert 128 in model.card.views["main"].domain.brightness


def test_copies_count_as_one_part_and_bad_files_are_named(train, tmp_path):
    data, notes = write_textures(tmp_path / "data", 7, seed=1), Notes()
    Image.open(data / "rows/rows_10.png").save(data / "rows/resaved.jpg", quality=95)
    shutil.copy(data / "rows/rows_11.png", data / "columns/misfiled.png")
    write(data / "speckle/empty.png", b"")
    model = train(data, tmp_path / "model", progress=notes)
    assert model.card.training.frames == {"columns": 7, "rows": 7, "speckle": 7}
    assert model.card.training.parts["rows"] == 6
    assert all(said in notes.text for said in ("resaved.jpg", "misfiled.png", "empty.png is empty"))


def test_a_large_valid_split_gives_a_bound_that_is_not_approximate(train, tmp_path):
    write_dataset(tmp_path / "data", {"train": {"good": 20, "rust": 10}, "valid": {"good": 50, "rust": 14}}, side=SIDE)
    bound = train(tmp_path / "data", tmp_path / "model", aim=sightgate.Aim(recall=0.8)).card.bound
    assert (bound.parts, bound.approximate) == (14, False)
    assert bound.meets(0.2)


def test_a_defect_that_shows_in_one_view_stops_its_part(two_views):
    data, model = two_views
    evaluation = sightgate.evaluate(model, data)
    assert (evaluation.outcomes["defective"]["pass"], evaluation.outcomes["defective"]["reject"] >= 8) == (0, True)
    assert evaluation.outcomes["good"]["pass"] >= 15
    assert evaluation.model.card.bound.parts == 24


def test_a_void_is_found_only_with_the_xray(two_views):
    data, model = two_views
    results = list(sightgate.inspect(model, sorted(data.glob("test/defective/*[13579]_*.png"))))
    alone = {view: [r.frame_verdict.outcome for r in results if r.view == view] for view in ("top", "bottom")}
    assert (alone["top"].count("pass") >= 4, "reject" in alone["top"]) == (True, False)
    assert (alone["bottom"].count("reject") >= 3, "pass" in alone["bottom"]) == (True, False)


def test_a_part_with_a_missing_view_is_held(two_views):
    data, model = two_views
    for result in sightgate.inspect(model, sorted(data.glob("test/good/*_top.png"))):
        assert (result.outcome, result.reasons[0].code) == ("review", "missing_view")


def test_too_few_images_are_refused_with_the_count(train, flanges, tmp_path):
    with pytest.raises(sightgate.SightgateError, match=r"'good' has 4 usable image.*needs 5"):
        train(copy_some(flanges, tmp_path / "data", {"good": ("good", 4), "pit": ("pit", 9)}), tmp_path / "model")


def test_training_overwrites_nothing_unasked(train, flanges, model_folder, tmp_path):
    with pytest.raises(sightgate.SightgateError, match="--replace"):
        train(flanges, model_folder)
    copy = shutil.copytree(model_folder, tmp_path / "model")
    notes = write(copy / "notes.txt", b"mine")
    with pytest.raises(sightgate.SightgateError, match="no part of a model"):
        train(flanges, copy, replace=True)
    notes.unlink()
    assert train(write_textures(tmp_path / "data", 5, seed=1), copy, replace=True).id == sightgate.load(copy).id


@pytest.mark.parametrize(("stop", "step"), [(signal.SIGINT, "Features"), (signal.SIGTERM, "Backbones")])
def test_cancelling_leaves_nothing_behind(flanges, tmp_path, stop, step):
    command = [*SIGHTGATE, "train", str(flanges), "--out", str(tmp_path / "model")]
    # A shell's background job, which these tests may be, ignores SIGINT and hands that down.
    heeds = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heeds) as process:
        assert any(line.startswith(step) for line in process.stderr)
        process.send_signal(stop)
        assert process.stderr.read().endswith("Cancelled. No model was written.\n")
    assert process.returncode == 130
    assert list(tmp_path.iterdir()) == []


def test_a_backbone_that_cannot_be_had_gets_the_way_out(flanges, tmp_path):
    done = run(
        "train", flanges, "--out", tmp_path / "m", "--backbone", "nonesuch", "--backbone", "resnet18", check=False
    )
    assert "sightgate backbones FOLDER" in done.stderr
