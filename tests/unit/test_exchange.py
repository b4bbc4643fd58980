import csv
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as rle

from sightgate.data.annotations import Annotation, find_annotations
from sightgate.data.dataset import find_dataset
from sightgate.data.exchange.formats import Format
from sightgate.data.exchange.read import read_labelled
from sightgate.data.exchange.shapes import fill, outlines
from sightgate.data.exchange.write import write_labelled
from sightgate.data.sample import Sample
from sightgate.errors import DataError
from sightgate.imaging.overlay import encode_png
from sightgate.progress import SILENT
from sightgate.runtime.preprocess import Size
from sightgate.training.intake import take_in
from tests.helpers import Notes, write

SIZE = Size(20, 10)
PNG = encode_png(np.zeros((SIZE.height, SIZE.width), np.uint8))
BOX = (2, 1, 6, 5)

MASKS = arrays(bool, (SIZE.height, SIZE.width)).filter(np.any)
BOXES = st.builds(
    lambda left, top, width, height: (left / 4, top / 4, (left + width) / 4, (top + height) / 4),
    *(st.integers(low, high) for low, high in ((0, 40), (0, 20), (5, 36), (1, 20))),
)
AWKWARD = [
    "../up",
    "a/b",
    "a_b",
    "=1+1",
    "'=1",
    "-",
    "no",
    "010",
    "background",
    "#1",
    "a:1,2,3::",
    "normal wear",
    "test",
]
NAMES = st.sampled_from([*AWKWARD, "NUL", ".git", '<a & "b">', "Riß, tief; ä", "A_B", "裂" * 60]) | st.text(
    st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=8
)
FRAMES = st.fixed_dictionaries(
    {
        "label": st.just("good") | NAMES.filter(lambda name: name.casefold() != "good"),
        "part": NAMES,
        "view": NAMES,
        "split": st.sampled_from(["train", "valid", "test"]),
        "metadata": st.dictionaries(st.sampled_from(["provenance", "camera"]), NAMES),
        "marks": st.none() | MASKS | st.lists(BOXES, min_size=1, max_size=2).map(tuple),
    }
)


def item(folder, number, label="pit", marks=None, content=None, **fields):
    """Stored as the station stores frames, with no extension."""
    content = content or encode_png(np.full((SIZE.height, SIZE.width), number, np.uint8))
    fields = {"part": f"part{number}", "split": "train"} | fields
    sample = Sample(path=write(folder / f"frame{number}", content), name="", folder=label, label=label, **fields)
    if marks is None or label == "good":
        return sample, None
    if isinstance(marks, tuple):
        return sample, Annotation(boxes=marks)
    return sample, Annotation(mask=write(folder / f"mask{number}", encode_png(marks.astype(np.uint8))))


def drawn(annotation):
    return annotation.draw(Path(), SIZE.height, SIZE.width)


def told(sample, annotation):
    marks = annotation and (annotation.mask is not None, drawn(annotation).tolist())
    return sample.path.read_bytes(), sample.label, sample.part, sample.view, sample.split, sample.metadata, marks


def lay_out(root, files):
    for name, content in files.items():
        content = json.dumps(content) if isinstance(content, dict) else content
        write(root / "data" / name, content.encode() if isinstance(content, str) else content)


def read(root, files=None, format=None, progress=SILENT, **options):
    lay_out(root, files or {})
    found = read_labelled(root / "data", format, root / "scratch", progress=progress, **options)
    return {sample.path.stem: (sample, annotation) for sample, annotation in found}


def labels(found):
    return {name: sample.label for name, (sample, _) in found.items()}


def coco(*annotations, names=("a.png",), classes=("pit", "rust", "OK"), size=SIZE):
    return {
        "images": [{"id": number, "file_name": name, **size._asdict()} for number, name in enumerate(names)],
        "categories": [{"id": number, "name": name} for number, name in enumerate(classes)],
        "annotations": [{"image_id": 0, "category_id": 0, "bbox": [2, 1, 4, 4]} | own for own in annotations],
    }


def voc(name="pit", box=BOX, filename="a.png"):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*box)
    shape = f"<object><name>{name}</name><bndbox>{corners}</bndbox></object>"
    return f"<annotation><filename>{filename}</filename>{shape}</annotation>"


def yolo(line):
    return {"classes.txt": "pit\nrust\n", "images/a.png": PNG, "labels/a.txt": line}


@settings(max_examples=100)
@given(MASKS)
def test_outlines_fill_the_very_pixels_of_their_mask(mask):
    assert (fill(outlines(mask), SIZE) == mask).all()


@pytest.mark.parametrize("format", Format)
@settings(max_examples=20)
@given(frames=st.lists(FRAMES, min_size=1, max_size=4))
def test_an_export_reads_back_as_it_was(format, frames):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        items = [item(root / "store", number, **frame) for number, frame in enumerate(frames)]
        write_labelled(items, root / "data", format, SILENT)
        assert {path.name for path in root.iterdir()} == {"store", "data"}
        assert [told(*found) for found in read(root).values()] == [told(*given) for given in items]


@pytest.mark.parametrize("format", [Format.FOLDERS, Format.MVTEC])
def test_training_takes_in_an_export_with_its_splits_and_masks(format, flanges, tmp_path):
    items = read_labelled(flanges, None, tmp_path, progress=SILENT)[::4]
    write_labelled(items, tmp_path / "data", format, SILENT)
    dataset = find_dataset(tmp_path / "data", None, None, SILENT)
    taken = take_in(dataset, good=None, boxes=None, bit_depth=None, progress=SILENT)
    assert taken.frame_counts == {"good": 25, "pit": 5, "rust": 5}
    assert all((frame.marked_pixels > 0) == frame.sample.defective for frame in taken.frames)
    assert (tmp_path / "data/train/pit").exists() == (format == Format.FOLDERS)


@pytest.mark.parametrize("format", [Format.COCO, Format.VOC, Format.YOLO])
def test_a_defect_with_no_marks_does_not_turn_good_when_the_manifest_is_lost(format, tmp_path):
    write_labelled([item(tmp_path, 1, split="valid"), item(tmp_path, 2, "good")], tmp_path / "data", format, SILENT)
    (tmp_path / "data/manifest.csv").unlink()
    found = read(tmp_path, good=["unmarked"])
    assert labels(found) == {"part1_1": "pit", "part2_1": "good"}
    assert (found["part1_1"][0].split, found["part1_1"][1]) == ("valid", None)


@pytest.mark.parametrize("format", Format)
def test_the_area_that_was_checked_comes_back(format, tmp_path):
    annotation = Annotation(boxes=(BOX,), area=(0, 0.5, 10, 8))
    write_labelled([(item(tmp_path, 1)[0], annotation)], tmp_path / "data", format, SILENT)
    assert [(sample.metadata, marks) for sample, marks in read(tmp_path).values()] == [({}, annotation)]


def test_boxes_on_test_images_alone_do_not_stop_training(tmp_path):
    root = tmp_path / "data"
    write_labelled([item(tmp_path, 1), item(tmp_path, 2, marks=(BOX,), split="test")], root, Format.FOLDERS, SILENT)
    assert find_annotations(root, find_dataset(root, None, None, SILENT).split("train"), None) == {}
    assert read(tmp_path)["part2_1"][1] == Annotation(boxes=(BOX,))


def test_files_are_named_by_their_content_and_no_cell_is_a_formula(tmp_path):
    items = []
    for number, kind in enumerate(["PNG", "JPEG", "BMP", "TIFF", "WEBP", "PPM"]):
        Image.new("RGB", SIZE).save(file := io.BytesIO(), kind)
        items.append(item(tmp_path, number, "=cmd()", content=file.getvalue(), part="@p", metadata={"by": "+x"}))
    write_labelled(items, tmp_path / "data", Format.FOLDERS, SILENT)
    rows = list(csv.reader((tmp_path / "data/manifest.csv").read_text().splitlines()))[1:]
    assert [Path(row[0]).suffix for row in rows] == [".png", ".jpg", ".bmp", ".tif", ".webp", ".ppm"]
    assert not any(cell.startswith(("=", "+", "@")) for row in rows for cell in row)


def test_an_export_harms_no_files_and_a_failed_one_leaves_none(tmp_path):
    items = [item(tmp_path, 1), item(tmp_path, 2, content=b"text")]
    with pytest.raises(DataError, match="not an empty folder"):
        write_labelled(items, tmp_path, Format.COCO, SILENT)
    with pytest.raises(DataError, match="part2, is not a PNG"):
        write_labelled(items, tmp_path / "data", Format.COCO, SILENT)
    assert not (tmp_path / "data").exists()


LAYOUTS = {
    "CVAT COCO": {
        "annotations/instances_Test.json": coco({"segmentation": []}),
        "images/Test/a.png": PNG,
        "images/Train/a.png": b"another image of that name",
    },
    "Label Studio COCO": {
        "test/result.json": coco({}, names=["..\\..\\media\\upload\\1\\0a1b2c3d-a.png"]),
        "test/images/0a1b2c3d-a.png": PNG,
    },
    "CVAT VOC": {"Annotations/a.xml": voc(), "JPEGImages/a.PNG": PNG, "ImageSets/Main/test.txt": "\ufeffa\r\n"},
    "VOC with renamed files": {"test/a.xml": voc(filename="old.jpg"), "test/a.png": PNG},
    "Darknet": {
        "obj.names": "\ufeffrust\r\npit\r\n",
        "test.txt": "data\\obj\\a.png\r\n",
        "obj/a.png": PNG,
        "obj/a.TXT": "\ufeff1 0.2 0.3 0.2 0.4\r\n\r\n",
    },
    "Ultralytics": {
        "data.yaml": "names: [no, pit]",
        "test/images/a.png": PNG,
        "test/labels/a.txt": "1 0.1 0.1 0.3 0.1 0.3 0.5 0.1 0.5",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_other_tools_layouts_are_recognised(layout, tmp_path):
    ((sample, annotation),) = read(tmp_path, LAYOUTS[layout]).values()
    assert (sample.label, sample.part, sample.split, annotation) == ("pit", "a", "test", Annotation(boxes=(BOX,)))


@pytest.mark.parametrize("compressed", [False, True])
def test_a_run_length_mask_is_read_by_columns(compressed, tmp_path):
    runs = {"size": [10, 20], "counts": [21, 3, 176]}
    if compressed:
        runs["counts"] = rle.frPyObjects(runs, 10, 20)["counts"].decode()
    _, annotation = read(tmp_path, {"a.png": PNG, "a.json": coco({"segmentation": runs})})["a"]
    assert np.argwhere(drawn(annotation)).tolist() == [[1, 2], [2, 2], [3, 2]]


def test_voc_masks_and_tags_give_classes(tmp_path):
    mask = np.zeros((10, 20, 3), np.uint8)
    mask[2:4, 3:6], mask[8] = (128, 0, 0), (224, 224, 192)
    files = {f"JPEGImages/{name}.png": PNG for name in "abc"} | {
        "SegmentationClass/a.png": encode_png(mask),
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\npit:128,0,0::\n",
        "ImageSets/Main/default.txt": "a\nb\nc\n",
        "ImageSets/Main/OK_default.txt": "a -1\nb  1\nc -1\n",
    }
    found = read(tmp_path, files)
    assert labels(found) == {"a": "pit", "b": "good"}
    assert drawn(found["a"][1]).sum() == 6


def test_an_image_with_no_shape_is_good_only_if_the_user_says_so(tmp_path):
    files = yolo("0 0.5 0.5 0.2 0.2") | {"images/b.png": PNG, "labels/b.txt": "", "images/c.png": PNG}
    assert labels(read(tmp_path, files, progress=(notes := Notes()))) == {"a": "pit"}
    assert "2 image(s) have no shape, so are left out" in notes.text
    assert labels(read(tmp_path, good=["unmarked"])) == {"a": "pit", "b": "good", "c": "good"}


def test_any_defect_outweighs_good_and_a_mask_never_hides_a_box(tmp_path):
    triangle = {"category_id": 1, "segmentation": [[10, 0, 20, 0, 20, 10]]}
    files = {"a.png": PNG, "a.json": coco({"category_id": 2, "bbox": [0, 0, 20, 10]}, {}, triangle)}
    sample, annotation = read(tmp_path, files, progress=(notes := Notes()))["a"]
    assert (sample.label, annotation.mask, len(annotation.boxes)) == ("rust", None, 2)
    assert "several classes" in notes.text


def test_a_manifest_follows_its_images_through_another_tool_and_a_new_box_overrules_its_good(tmp_path):
    write_labelled([item(tmp_path, n, "good", view="top") for n in (1, 2)], tmp_path / "out", Format.COCO, SILENT)
    names = ["images/0a1b2c3d-part1_1.png", "images/9f8e7d6c__part2_1.png"]
    files = dict.fromkeys(names, PNG) | {"result.json": coco({}, names=names)}
    found = read(tmp_path, files, manifest=tmp_path / "out/manifest.csv").values()
    assert [(s.part, s.view, s.label) for s, _ in found] == [("part1", "top", "pit"), ("part2", "top", "good")]


def with_runs(counts, size=(10, 20)):
    return {"a.png": PNG, "a.json": coco({"segmentation": {"size": size, "counts": counts}})}


REFUSED = [
    ({"a.png": PNG, "a.json": coco({}, names=["../outside.png"])}, "no image ../outside.png inside"),
    ({"Annotations/x.xml": voc(filename="../outside.png")}, "no image ../outside.png inside"),
    ({"manifest.csv": "path,part,label\n../outside.png,p,pit"}, "not inside"),
    ({"x/a.png": PNG, "y/a.png": PNG, "a.json": coco({})}, "could be"),
    ({"y/a.png": PNG, "a.json": coco({}, names=["x/a.png", "y/a.png"])}, "shares its id or its file"),
    ({"a.png": PNG, "a.json": json.dumps(coco({}))[:-9]}, "is not COCO"),
    ({"a.png": PNG, "a.json": coco({"category_id": 7})}, "category_id is not in the file"),
    ({"a.png": PNG, "a.json": coco({}, size=Size(10, 20))}, "was labelled at 10x20"),
    ({"a.png": PNG, "a.json": coco({"segmentation": [[0, 0, 1e9, 0, 5, 5]]})}, "does not fit"),
    ({"a.png": PNG, "a.json": coco({}), "b.json": ""}, "b.json is not COCO"),
    ({"a.png": PNG, "a.json": json.dumps(coco({})).encode("utf-16")}, "not UTF-8"),
    ({"a.png": PNG, "a.json": coco({}, classes=["pit\0"])}, "control character"),
    ({"a.png": PNG, "a.json": coco()}, "No image has a label"),
    *((with_runs(counts), "does not cover") for counts in ([5, 5], [5, 500], "55", "5oo1")),
    (with_runs([100, 100], (20, 10)), "does not cover"),
    ({"a.png": PNG, "a.xml": voc()[:-5]}, "is not XML"),
    ({"a.png": PNG, "a.xml": voc(box=(2, 1, "nan", 5))}, "does not fit"),
    ({"a.png": PNG, "a.xml": voc(box=(30, 1, 35, 5))}, "does not fit"),
    ({"a.png": PNG, "a.xml": voc(), "a.json": coco({})}, "Choose one with --format"),
    (yolo("2 0.5 0.5 0.2 0.2"), "line 1: the class 2 has no name"),
    (yolo("0 10 5 4 4"), "not pixels"),
    (yolo("pit 0.5 0.5 0.2 0.2"), "only numbers"),
    (yolo("") | {"labels/b.txt": "0 0.5 0.5 0.2 0.2"}, "no image b"),
    ({"images/a.png": PNG, "labels/a.txt": "0 0.5 0.5 0.2 0.2"}, "does not name its YOLO classes"),
    ({"train/images/a.png": PNG}, "no COCO, VOC or YOLO label files"),
    ({"bottle/train/good/a.png": PNG}, "holds a data set in bottle"),
]


@pytest.mark.parametrize(("files", "cause"), REFUSED)
def test_labels_that_cannot_be_trusted_are_refused(files, cause, tmp_path):
    write(tmp_path / "outside.png", PNG)
    with pytest.raises(DataError, match=cause):
        read(tmp_path, files)
