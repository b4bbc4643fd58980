"""Pascal VOC: an XML file of boxes for each image, masks in colours, and lists of splits and tags."""

import colorsys
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from sightgate.arrays import Flags, Integers
from sightgate.data.exchange.shapes import Shape, box_around, boxes_around, whole
from sightgate.data.exchange.source import Picture, Source, read_text
from sightgate.data.exchange.target import Outgoing, put, put_lines
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import read_image
from sightgate.imaging.files import looks_like_image
from sightgate.imaging.overlay import encode_png
from sightgate.runtime.preprocess import Size, prepare

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_COLOUR_LINE = re.compile(r"(.+):(\d+), *(\d+), *(\d+):[^:]*:[^:]*")
# Colours as 0xRRGGBB. VOC draws the second along outlines that it leaves undecided.
_BLACK, _UNDECIDED = 0, 0xE0E0C0
_PLACES = np.array([1 << 16, 1 << 8, 1], np.int32)


def label_files(source: Source) -> list[Path]:
    return _documents(source) + _masks(source)


def _documents(source: Source) -> list[Path]:
    return source.mentioning(".xml", rb"<annotation[\s>]")


def _masks(source: Source) -> list[Path]:
    return [path for path in filter(looks_like_image, source.files) if "segmentationclass" in source.folders(path)]


def read(source: Source) -> dict[Path, Picture]:
    lists = [path for path in source.with_suffix(".txt") if "imagesets" in source.folders(path)]
    pictures = source.pictures(lists)

    def picture_of(path: Path, stated: str = "") -> Picture:
        """By the label file's own name first, since renaming files leaves the name inside as it was."""
        own = path.relative_to(source.root).with_suffix(".png").as_posix()
        if not (found := source.find(own, path) or source.find(stated, path)):
            raise source.missing(stated or path.stem, path)
        return pictures[found]

    for path in _documents(source):
        if (document := _parse(path)).tag != "annotation":
            raise DataError(f"{path} is not Pascal VOC: it starts with <{document.tag}>, not <annotation>.")
        picture = picture_of(path, document.findtext("filename", "").strip())
        width, height = (_number(document, f"size/{side}", path, "0") for side in ("width", "height"))
        picture.size = (width, height) if width and height else None
        picture.shapes += [_box(element, path) for element in document.iterfind("object")]
    colours = _read_colours(source)
    for path in _masks(source):
        picture = picture_of(path)
        picture.shapes += _regions(path, colours, {shape.label for shape in picture.shapes})
    for path, label, name in _tags(lists):
        if found := source.find(name, path):
            pictures[found].shapes.append(Shape(label, str(path), whole))
    return pictures


def _parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(path.read_bytes())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DataError(f"{path} is not XML: {error}.") from error


def _number(element: ElementTree.Element, field: str, path: Path, default: str = "") -> float:
    text = element.findtext(field, "").strip() or default
    try:
        return float(text)
    except ValueError as error:
        raise DataError(f"{path}: {field} is {text!r}, but must be a number like 12 or 12.5.") from error


def _box(element: ElementTree.Element, path: Path) -> Shape:
    if not (label := element.findtext("name", "").strip()):
        raise DataError(f"{path}: an object has no name.")
    corners = np.reshape([_number(element, f"bndbox/{corner}", path) for corner in _CORNERS], (2, 2))
    return Shape(label, str(path), partial(box_around, corners))


def _read_colours(source: Source) -> dict[int, str | None]:
    """None for the colours that mark nothing."""
    colours: dict[int, str | None] = {_BLACK: None, _UNDECIDED: None}
    for path in (path for path in source.files if path.name.lower() == "labelmap.txt"):
        entries = filter(None, (_COLOUR_LINE.fullmatch(line.strip()) for line in read_text(path).splitlines()))
        for number, entry in enumerate(entries):
            colour = int(np.array(entry.groups()[1:], int) @ _PLACES)
            colours[colour] = None if (number, entry[1]) == (0, "background") else entry[1].strip()
    return colours


def _regions(mask: Path, colours: Mapping[int, str | None], boxed: set[str]) -> Iterator[Shape]:
    def marked(colour: int, _: Size) -> Flags:
        return np.asarray(_read_mask(mask) == colour)  # read again, so that a large set's masks are not all in memory

    for colour in np.unique(_read_mask(mask)).tolist():
        if colour not in colours and len(boxed) != 1:
            raise DataError(f"{mask} has the colour #{colour:06x}. Give its class in labelmap.txt, as CLASS:R,G,B::")
        if label := colours[colour] if colour in colours else min(boxed):
            yield Shape(label, str(mask), partial(marked, colour))


def _read_mask(path: Path) -> Integers:
    try:
        pixels = read_image(path)
    except UnreadableImageError as error:
        raise DataError(f"The mask {path} {error}") from error
    return np.asarray(prepare(pixels, Size.of(pixels)) @ _PLACES)


def _tags(lists: Sequence[Path]) -> Iterator[tuple[Path, str, str]]:
    """Beside a list such as train.txt, CLASS_train.txt has a 1 after each image of that class."""
    for path in lists:
        label, _, subset = path.stem.rpartition("_")
        if label and label != "background" and path.parent.name.lower() == "main" and path.with_stem(subset) in lists:
            yield from ((path, label, name) for name in re.findall(r"^(.+?) +1\s*$", read_text(path), re.MULTILINE))


def write(frames: Iterable[Outgoing], root: Path, classes: Sequence[str]) -> Iterator[Path]:
    hues = np.linspace(0, 1, len(classes), endpoint=False)
    palette = (255 * np.array([colorsys.hsv_to_rgb(hue, 1, 1) for hue in hues])).astype(np.uint8)
    colours = dict(zip(classes, palette, strict=True))
    lists = defaultdict(list)
    for frame in frames:
        lists[f"Main/{frame.subset}"].append(frame.stem)
        if frame.mask is not None:
            lists[f"Segmentation/{frame.subset}"].append(frame.stem)
            coloured = frame.mask[..., None] * colours[frame.sample.label]
            put(root / "SegmentationClass" / f"{frame.stem}.png", encode_png(coloured))
        put(root / "Annotations" / f"{frame.stem}.xml", _document(frame))
        yield put(root / "JPEGImages" / frame.file_name, frame.content)
    for name, stems in lists.items():
        put_lines(root / "ImageSets" / f"{name}.txt", stems)
    entries = ["{}:{},{},{}::".format(name, *colour) for name, colour in colours.items()]
    put_lines(root / "labelmap.txt", ["# label:color_rgb:parts:actions", "background:0,0,0::", *entries])


def _document(frame: Outgoing) -> bytes:
    def add(parent: ElementTree.Element, **fields: object) -> None:
        for tag, value in fields.items():
            ElementTree.SubElement(parent, tag).text = str(value)

    document = ElementTree.Element("annotation")
    add(document, folder="JPEGImages", filename=frame.file_name, segmented=int(frame.mask is not None))
    add(ElementTree.SubElement(document, "size"), **frame.size._asdict(), depth=3)
    for left, top, right, bottom in frame.boxes_or_frame if frame.mask is None else boxes_around(frame.mask):
        element = ElementTree.SubElement(document, "object")
        add(element, name=frame.sample.label, pose="Unspecified", truncated=0, difficult=0)
        # Whole pixels, which is all that many readers take.
        corners = (int(left), int(top), math.ceil(right), math.ceil(bottom))
        add(ElementTree.SubElement(element, "bndbox"), **dict(zip(_CORNERS, corners, strict=True)))
    ElementTree.indent(document)
    return bytes(ElementTree.tostring(document, encoding="utf-8"))
