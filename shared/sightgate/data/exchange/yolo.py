"""YOLO: a text file for each image, with a box or a polygon on each line, in shares of the image's size."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from sightgate.arrays import Flags, Floats
from sightgate.data.exchange.shapes import Box, Shape, box_around, fill, outlines
from sightgate.data.exchange.source import IMAGE_FOLDERS, Picture, Source, read_text
from sightgate.data.exchange.target import Outgoing, put, put_lines
from sightgate.errors import DataError
from sightgate.runtime.preprocess import Size

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")


def label_files(source: Source) -> list[Path]:
    """Those in a folder called labels. Beside their images, they count only where the classes are named."""
    beside = {image.with_suffix("") for image in source.images} if _class_files(source) else set()
    texts = [path for path in source.with_suffix(".txt") if path.name.lower() not in _NAME_LISTS]
    return [path for path in texts if "labels" in source.folders(path) or path.with_suffix("") in beside]


def _class_files(source: Source) -> list[Path]:
    settings = [path for path in source.with_suffix(".yaml", ".yml") if b"names" in path.read_bytes()]
    return settings or [path for path in source.files if path.name.lower() in _NAME_LISTS]


def read(source: Source) -> dict[Path, Picture]:
    def key(path: Path) -> tuple[str, ...]:
        folders = [name for name in source.folders(path) if name not in (*IMAGE_FOLDERS, "labels")]
        return (*folders, path.stem.lower())

    classes, images = _read_classes(source), defaultdict(list)
    pictures = source.pictures([path for path in source.with_suffix(".txt") if path.parent == source.root])
    for image in pictures:
        images[key(image)].append(image)
    for path in label_files(source):
        lines = enumerate(read_text(path).splitlines(), 1)
        shapes = [_shape(line.split(), f"{path}, line {number}", classes) for number, line in lines if line.strip()]
        found = images[key(path)]
        if len(found) > 1:
            raise DataError(f"{path} could be for {found[0]} or {found[1]}. Rename one of them.")
        if found:
            pictures[found[0]].shapes += shapes
        elif shapes:
            raise source.missing(path.stem, path)
    return pictures


def _read_classes(source: Source) -> dict[str, str]:
    """By their numbers."""
    files = _class_files(source)
    if not files:
        raise DataError(f"{source.root} does not name its YOLO classes. Add data.yaml, classes.txt or obj.names.")
    first, *others = map(_read_names, files)
    if any(other != first for other in others):
        raise DataError(f"{', '.join(map(str, files))} name different classes. Keep the one that the labels go by.")
    return first


def _read_names(path: Path) -> dict[str, str]:
    if path.name.lower() in _NAME_LISTS:
        return {str(number): name.strip() for number, name in enumerate(read_text(path).strip().splitlines())}
    try:
        settings = yaml.load(read_text(path), yaml.BaseLoader)  # so that `no` and `010` stay text
    except yaml.YAMLError as error:
        raise DataError(f"{path} is not YAML: {' '.join(str(error).split())}.") from error
    names = settings.get("names") if isinstance(settings, dict) else None
    if isinstance(names, list):
        names = {str(number): name for number, name in enumerate(names)}
    if not isinstance(names, dict) or not all(isinstance(name, str) for name in names.values()):
        raise DataError(f"{path} does not list the classes under `names`.")
    if "kpt_shape" in settings:
        raise DataError(f"{path} describes poses. Export boxes or polygons.")
    return {number: name.strip() for number, name in names.items()}


def _shape(words: Sequence[str], where: str, classes: Mapping[str, str]) -> Shape:
    try:
        number, *values = (float(word.replace(",", ".")) for word in words)
    except ValueError as error:
        raise DataError(f"{where} must hold only numbers, with spaces between them.") from error
    if not (label := classes.get(f"{number:g}")):
        raise DataError(f"{where}: the class {words[0]} has no name. There are {len(classes)}, numbered from 0.")
    # A last value of its own is a confidence or a track.
    points = np.reshape(values[: len(values) // 2 * 2], (-1, 2))
    if len(points) < 2 or not (np.abs(points) < 2).all():
        raise DataError(f"{where} is no box or polygon. Give a class and four or more values from 0 to 1, not pixels.")
    return Shape(label, where, partial(_place, points))


def _place(points: Floats, size: Size) -> Box | Flags:
    if len(points) > 2:
        return fill([(points * size).round(2)], size)
    centre, extent = points * size
    return box_around(np.stack([centre - extent / 2, centre + extent / 2]), size)


def write(frames: Iterable[Outgoing], root: Path, classes: Sequence[str], *, polygons: bool) -> Iterator[Path]:
    """Tools take a set of boxes or one of polygons, and no mixture."""
    lists = defaultdict(list)
    for frame in frames:
        shapes = [_points(box, polygons) for box in frame.boxes_or_frame]
        shapes += [outline.astype(float) for outline in outlines(frame.mask)] if frame.mask is not None else []
        values = [" ".join(f"{value:.8f}" for value in (shape / frame.size).ravel()) for shape in shapes]
        lines = [f"{classes.index(frame.sample.label)} {line}" for line in values]
        put_lines(root / "labels" / frame.subset / f"{frame.stem}.txt", lines)
        lists[frame.subset].append(f"./images/{frame.subset}/{frame.file_name}")
        yield put(root / "images" / frame.subset / frame.file_name, frame.content)
    for subset, images in lists.items():
        put_lines(root / f"{subset}.txt", images)
    settings = {subset: f"{subset}.txt" for subset in lists} | {"names": dict(enumerate(classes))}
    put(root / "data.yaml", yaml.safe_dump(settings, allow_unicode=True, sort_keys=False))


def _points(box: Box, as_polygon: bool) -> Floats:
    left, top, right, bottom = box
    if as_polygon:
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    return np.array([((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top)])
