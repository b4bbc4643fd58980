import json
import shutil

import sightgate
from tests.helpers import run, write


def test_the_figures_are_those_of_the_test_split(model_folder, flanges, tmp_path):
    figures = json.loads(run("evaluate", model_folder, flanges, "--json", cwd=tmp_path).stdout)
    held = [result.outcome for result in sightgate.inspect(model_folder, flanges / "test")].count("review")
    assert (figures["images"], figures["review"]["count"], figures["escapes"]["of"]) == (60, held, 20)
    assert figures["escapes"]["high"] > 0.1
    assert figures["auroc"]["value"] == 1
    assert figures["confusion"]["good"]["good"] == 40
    assert 0 < figures["calibration_error"] < 0.1
    assert (tmp_path / "sightgate-report.html").exists()


def test_mistakes_and_unreadable_files_are_counted(model, examples, tmp_path):
    write(tmp_path / "NG/escape.png", examples["pass"].read_bytes())
    write(tmp_path / "OK/false-reject.png", examples["reject"].read_bytes())
    write(tmp_path / "OK/empty.png", b"")
    evaluation = sightgate.evaluate(model, tmp_path)
    figures = (evaluation.escapes, evaluation.false_rejects, evaluation.review, evaluation.wrong_alone)
    assert [(figure.count, figure.of) for figure in figures] == [(1, 1), (1, 2), (1, 3), (2, 2)]


def test_a_copy_of_a_training_image_is_left_out(model, flanges, tmp_path):
    data = shutil.copytree(flanges / "test", tmp_path / "data")
    shutil.copy(next((flanges / "train/pit").iterdir()), data / "pit/renamed.png")
    evaluation = sightgate.evaluate(model, data)
    assert len(evaluation.cases) == 60
    assert "renamed.png" in evaluation.warnings[0]


def test_evaluating_on_the_training_images_says_so(model, flanges):
    assert "trained on these images" in sightgate.evaluate(model, flanges / "train").warnings[0]
