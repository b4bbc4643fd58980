import numpy as np
import pytest

from sightgate.data.annotations import find_annotations
from sightgate.data.dataset import find_dataset, mark_good
from sightgate.data.labels import find_good_folders
from sightgate.data.metadata import verified_metadata
from sightgate.data.pattern import NamePattern
from sightgate.errors import DataError
from sightgate.imaging.overlay import encode_png
from tests.helpers import Notes, write


def dataset(root, names, pattern=None, notes=None):
    for name in names:
        write(root / name, b"")
    return find_dataset(root, pattern, None, notes or Notes())


def parts(found):
    return len({sample.part for sample in found.samples})


def test_shots_of_a_part_are_grouped(tmp_path):
    assert parts(dataset(tmp_path, [f"good/part{n:03}_{shot}.jpg" for n in range(8) for shot in (1, 2)])) == 8


def test_a_folder_for_each_part_groups_its_shots(tmp_path):
    assert parts(dataset(tmp_path, [f"good/SN{n}/{shot}.png" for n in range(6) for shot in "ab"])) == 6


def test_a_grouping_that_collapses_a_class_is_undone_with_a_message(tmp_path):
    notes = Notes()
    names = [f"Crazing/Cr_{n}.png" for n in range(1, 301)] + [
        f"pit/p{n}_{shot}.png" for n in range(4) for shot in (1, 2)
    ]
    assert parts(dataset(tmp_path, names, notes=notes)) == 304
    assert "Crazing: names like Cr_1 would make 1 part(s) of 300 images" in notes.text


def test_numbering_that_restarts_in_each_folder_names_different_parts(tmp_path):
    names = [f"{folder}/{n:03}.png" for folder in ("train/good", "test/good", "test/crack") for n in range(5)]
    assert parts(dataset(tmp_path, names)) == 15


def test_a_part_with_a_good_shot_and_a_defective_one_stays_one_part(tmp_path):
    assert (
        parts(dataset(tmp_path, [f"{folder}.png" for n in range(5) for folder in (f"good/p{n}_1", f"bad/p{n}_2")])) == 5
    )


def test_litter_is_ignored_and_other_files_are_named(tmp_path):
    notes = Notes()
    found = dataset(tmp_path, ["good/a.JPG", "good/b.Tiff", "good/Thumbs.db", ".DS_Store", "good/c.heic"], notes=notes)
    assert [sample.name for sample in found.samples] == ["a", "b"]
    assert "c.heic" in notes.text
    assert "Thumbs" not in notes.text


def test_splits_are_found_in_any_case_and_masks_are_no_class(tmp_path):
    found = dataset(tmp_path, ["Train/ok/a.png", "val/ok/b.png", "TEST/ng/c.png", "ground_truth/ng/c_mask.png"])
    assert {(s.split, s.name) for s in found.samples} == {("train", "a"), ("valid", "b"), ("test", "c")}


@pytest.mark.parametrize(
    ("folders", "good"),
    [
        (["OK", "NG"], {"OK"}),
        (["Good", "Bad"], {"Good"}),
        (["ok_front", "def_front"], {"ok_front"}),
        (["0_good", "1_not_good"], {"0_good"}),
        (["no_defect", "defect"], {"no_defect"}),
        (["OK", "not ok", "NOK"], {"OK"}),
        (["crazing", "patches", "broken"], set()),
    ],
)
def test_the_good_class_is_recognised(folders, good):
    assert find_good_folders(folders, None) == good


@pytest.mark.parametrize("folders", [["fine", "NG"], ["ok_a", "ok_b"], ["MT_Free", "MT_Crack"], ["almost_ok", "dent"]])
def test_an_unclear_good_class_gets_a_message_that_says_how_to_name_it(folders):
    with pytest.raises(DataError, match="--good NAME"):
        find_good_folders(folders, None)
    assert find_good_folders(folders, [folders[0].upper()]) == {folders[0]}


@pytest.mark.parametrize(
    ("pattern", "path", "part", "view"),
    [
        ("{part}_{view}", "a/lot_7_top.png", "lot_7", "top"),
        ("{part}_{view}_{shot}.jpg", "7_top_2.jpg", "7", "top"),
        ("{view}/{part}", "x/cam2/0412.tif", "0412", "cam2"),
        (r"^(?P<part>\d+)-", "a/12-b.png", "12", "main"),
    ],
)
def test_a_pattern_gives_part_and_view(pattern, path, part, view):
    identity = NamePattern(pattern).identify(path)
    assert (identity.part, identity.view) == (part, view)


@pytest.mark.parametrize("pattern", ["{view}", "{part}_{camera}", "(?P<part>", "{part}-{view}"])
def test_a_bad_pattern_is_named(tmp_path, pattern):
    with pytest.raises(DataError, match="pattern"):
        dataset(tmp_path, ["good/a_b.png"], pattern)


@pytest.mark.parametrize(
    "text",
    [
        "path,part,view\ngood/a.png,007,top\nbad/b.png,007,side\n",
        "\ufeffPath;Part;View\r\ngood\\a.png;007;top\r\n;;\r\nbad\\b.png;007;side\r\n",
        'Line 4 export\n\nview\tfile\tpart\n"top"\t./good/a.png\t 007\nside\tbad/b.png\t007',
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(tmp_path, text):
    write(tmp_path / "manifest.csv", text.encode())
    found = dataset(tmp_path, ["good/a.png", "bad/b.png"])
    assert [(s.folder, s.part, s.view) for s in found.samples] == [("good", "007", "top"), ("bad", "007", "side")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"path,part\ngood/z.png,1\n", "line 2: there is no file"),
        (b"path,part\ngood/a.png,\n", "line 2: the column 'part' is empty"),
        (b"path,part\ngood/a.png,1\ngood/a.png,2\n", "line 3: good/a.png is listed twice"),
        (b"path,serial\ngood/a.png,1\n", "columns path, part"),
        ("path,part\ngood/a.png,1\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(tmp_path, content, cause):
    write(tmp_path / "manifest.csv", content)
    with pytest.raises(DataError, match=cause):
        dataset(tmp_path, ["good/a.png"])


def test_a_model_is_verified_for_its_cameras_and_for_what_is_declared(tmp_path):
    write(tmp_path / "manifest.csv", b"path,part,Camera,shift,site\ngood/a.png,1,L,day,x\nbad/b.png,2,R,night,\n")
    samples = dataset(tmp_path, ["good/a.png", "bad/b.png"]).samples
    found = verified_metadata(samples, ["site", "Product=a=b", "camera=M"])
    assert found == {"camera": ["L", "M", "R"], "product": ["a=b"], "site": ["x"]}
    for declared, cause in {"population": "No manifest gives the population", "camera=": "like camera=left"}.items():
        with pytest.raises(DataError, match=cause):
            verified_metadata(samples, [declared])


def test_masks_and_boxes_mark_their_pixels(tmp_path):
    mask = np.zeros((10, 20), np.uint8)
    mask[2:4, 5:8] = 1
    write(tmp_path / "ground_truth/bad/a_mask.png", encode_png(mask))
    write(tmp_path / "boxes.csv", b"image;class;xmin;ymin;xmax;ymax\nb.png;bad;5;2;7,5;4\n")
    samples = mark_good(dataset(tmp_path, ["bad/a.png", "bad/b.png", "bad/c.png", "good/d.png"]).samples, None)
    found = find_annotations(tmp_path, samples, None)
    assert sorted(path.name for path in found) == ["a.png", "b.png"]
    for path, annotation in found.items():
        np.testing.assert_array_equal(annotation.draw(path, 10, 20), mask)
    with pytest.raises(DataError, match="is 20x10, but its image is 40x10"):
        found[tmp_path / "bad/a.png"].draw(tmp_path / "bad/a.png", 10, 40)
