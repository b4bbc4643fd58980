import os

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

import sightgate
from sightgate.simulator.parts import Fault
from tests.helpers import json_lines, part_png, png_header, run, write


def test_every_file_gets_a_line_and_bad_ones_are_held_with_their_cause(model_folder, examples, tmp_path):
    whole = examples["pass"].read_bytes()
    bad = {
        "empty": b"",
        "truncated": whole[: len(whole) // 2],
        "too large": png_header(40_000, 40_000),
        "not a PNG": b"PK",
    }
    for cause, content in bad.items():
        write(tmp_path / f"{cause}.png", content)
    write(tmp_path / "Thumbs.db", b"x")
    write(tmp_path / os.fsdecode(b"z\xe9.PNG"), whole)
    *held, passed, missing = json_lines(run("inspect", model_folder, tmp_path, tmp_path / "gone.png", "--jsonl").stdout)
    for row, cause in zip([*held, missing], [*sorted(bad), "No such file"], strict=True):
        assert (row["outcome"], row["label"], row["defect_score"]) == ("review", None, None)
        assert cause in row["reasons"][0]
    assert (passed["outcome"], passed["label"], passed["reasons"]) == ("pass", "good", [])
    assert all(passed[measure] > 0 for measure in ("entropy", "spread", "disagreement"))


@pytest.mark.parametrize("outcome", ["pass", "reject"])
def test_a_picture_gets_the_same_outcome_however_it_is_saved(model, examples, tmp_path, outcome):
    image = Image.open(examples[outcome])
    pixels, exif = np.asarray(image), Image.Exif()
    exif[0x0112] = 6
    for name in ("a.BMP", "a.Tif", "a.webp"):
        image.save(tmp_path / name, lossless=True)
    image.save(tmp_path / "a.JPG", quality=100, subsampling=0)
    image.convert("RGBA").save(tmp_path / "alpha.png")
    image.rotate(90, expand=True).save(tmp_path / "turned.png", exif=exif)
    write(tmp_path / "deep.png", imagecodecs.png_encode(pixels.astype(np.uint16) * 257))
    write(tmp_path / "really-a-png.jpg", examples[outcome].read_bytes())
    tifffile.imwrite(tmp_path / "twelve.tiff", np.rint(pixels / 255 * 4095).astype(np.uint16), bitspersample=12)
    assert [result.outcome for result in sightgate.inspect(model, tmp_path)] == [outcome] * 9


@pytest.mark.parametrize(
    ("fault", "causes"),
    [(Fault.DIM, {"brightness"}), (Fault.GLARE, {"brightness", "uneven_light"}), (Fault.DEFOCUS, {"blur"})],
)
def test_a_camera_fault_holds_the_part(model, tmp_path, fault, causes):
    (result,) = sightgate.inspect(model, write(tmp_path / "a.png", part_png(1, fault=fault)))
    assert result.outcome == "review"
    assert result.reasons[0].code in causes


def test_another_size_or_a_grey_frame_is_held(model, examples, tmp_path):
    image = Image.open(examples["pass"])
    image.convert("L").save(tmp_path / "a.png")
    image.resize((640, 480)).save(tmp_path / "b.png")
    image.resize((1, 1)).save(tmp_path / "c.png")
    results = list(sightgate.inspect(model, tmp_path))
    assert [(r.outcome, r.reasons[0].code) for r in results] == [("review", c) for c in ("channels", "size", "size")]
    assert "640x480, but this model was verified for 128x128" in results[1].reasons[0].text


def test_the_table_shows_names_as_text_and_overlays_never_collide(model_folder, examples, tmp_path):
    for folder in ("a", "b"):
        write(tmp_path / "in" / folder / "[red]x\x1b.png", examples["reject"].read_bytes())
    done = run("inspect", model_folder, tmp_path / "in", "--heatmaps", tmp_path / "maps")
    assert done.stdout.count("[red]x\\x1b.png") == done.stdout.count("reject") == 2
    overlays = [np.asarray(Image.open(path), int) for path in (tmp_path / "maps").iterdir()]
    assert len(overlays) == 2
    assert np.abs(overlays[0] - np.asarray(Image.open(examples["reject"]))).max() > 40


def test_a_folder_that_is_no_model_is_an_error(tmp_path):
    assert "is not a model" in run("inspect", tmp_path, tmp_path, check=False).stderr
