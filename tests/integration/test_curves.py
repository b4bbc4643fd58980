import re

import pytest

from sightgate.errors import DataError
from sightgate.learning.curves import read_rows
from sightgate.progress import SILENT
from tests.helpers import run, write


def rows_of(root, pattern=None):
    return read_rows(root, good=None, pattern=pattern, manifest=None, progress=SILENT)


def test_the_command_replays_a_folder_and_finds_its_small_defects(flanges, model_folder, tmp_path):
    options = ("--model", model_folder, "--choice", "mix", "--seeds", 1)
    printed = run("curves", flanges, "--out", tmp_path / "curves.html", *options).stdout
    assert float(re.match(r"AUROC ([\d.]+) with all 140 labels", printed)[1]) > 0.95
    assert re.findall(r"<tr><th>(\w+)</th><td>", (tmp_path / "curves.html").read_text()) == ["mix", "random"]


def test_with_no_test_folder_whole_parts_are_held_out_with_their_views(tmp_path):
    for label in ("good", "pit"):
        for name in [*(f"{part}_{view}" for part in range(6) for view in ("top", "side")), "7_top"]:
            write(tmp_path / label / f"{label}{name}.png", b"")
    pool, test = rows_of(tmp_path, "{part}_{view}")
    assert (len(pool), sorted(row[0].label for row in test)) == (8, ["good", "good", "pit", "pit"])
    assert all([sample.view for sample in row] == ["side", "top"] for row in pool + test)
    assert len({sample.part for row in pool + test for sample in row}) == 12


def test_one_class_has_no_curve(tmp_path):
    for part in range(6):
        write(tmp_path / "good" / f"{part}.png", b"")
    with pytest.raises(DataError, match="two classes to choose from"):
        rows_of(tmp_path)
