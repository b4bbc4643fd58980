"""COCO: a JSON file for each split, with boxes, polygons and run-length masks."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from sightgate.arrays import Flags
from sightgate.data.exchange.shapes import Box, Shape, area, box_around, decode, fill, outlines, whole
from sightgate.data.exchange.source import Picture, Source, read_text, split_named
from sightgate.data.exchange.target import Outgoing, put
from sightgate.errors import DataError
from sightgate.runtime.preprocess import Size


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, coerce_numbers_to_str=True, str_strip_whitespace=True)


class _Image(_Entry):
    id: str
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(_Entry):
    id: str
    name: Annotated[str, Field(min_length=1)]


class _Runs(_Entry):
    size: tuple[int, int]
    counts: list[NonNegativeInt] | Annotated[str, Field(pattern="^[0-o]*[0-O]$")]

    def marked(self, size: Size) -> Flags:
        runs = self.model_dump() | {"size": [size.height, size.width]}
        if self.size == (size.height, size.width):
            if isinstance(self.counts, str) and _is_whole(runs):
                return decode(runs)
            if isinstance(self.counts, list) and sum(self.counts) == size.height * size.width:
                return decode(rle.frPyObjects(runs, *self.size))
        raise DataError(f"the run-length mask does not cover the image's {size.width}x{size.height} pixels.")


def _is_whole(runs: dict[str, Any]) -> bool:
    """The library leaves the rest of a mask unset where its runs end early, so they must encode back to themselves."""
    try:
        return bool(rle.encode(np.asfortranarray(decode(runs), np.uint8))["counts"].decode() == runs["counts"])
    except ValueError:
        return False


class _Annotation(_Entry):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    segmentation: list[list[float]] | _Runs | None = None

    def place(self, size: Size) -> Box | Flags:
        if isinstance(self.segmentation, _Runs):
            if (marked := self.segmentation.marked(size)).any():
                return marked
        elif polygons := [polygon for polygon in self.segmentation or () if polygon]:
            if any(len(polygon) % 2 for polygon in polygons):
                raise DataError("a polygon has an odd number of coordinates.")
            return fill([np.reshape(polygon, (-1, 2)) for polygon in polygons], size)
        return box_around(np.reshape(self.bbox, (2, 2)).cumsum(axis=0), size) if self.bbox else whole(size)


class _File(_Entry):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation]


def label_files(source: Source) -> list[Path]:
    paths = source.mentioning(".json", rb'"(image_id|file_name)"')
    return [path for path in paths if not path.name.lower().startswith("captions")]


def read(source: Source) -> dict[Path, Picture]:
    pictures: dict[Path, Picture] = {}
    for path in label_files(source):
        file, by_id = _parse(path), {}
        named: dict[Path, str] = {}
        for image in file.images:
            if not (found := source.find(image.file_name, path)):
                raise source.missing(image.file_name, path)
            if image.id in by_id or named.setdefault(found, image.file_name) != image.file_name:
                raise DataError(f"{path}: {image.file_name} shares its id or its file with another image.")
            split = source.split_of(found) or split_named(path.stem) or source.split_of(path)
            by_id[image.id] = picture = pictures.setdefault(found, Picture(split))
            picture.size = (image.width, image.height) if image.width and image.height else picture.size
        classes = {category.id: category.name for category in file.categories}
        if any(classes[category.id] != category.name for category in file.categories):
            raise DataError(f"{path}: two categories have the same id.")
        for number, annotation in enumerate(file.annotations):
            where = f"{path}, annotations.{number}"
            if annotation.image_id not in by_id or annotation.category_id not in classes:
                raise DataError(f"{where}: its image_id or category_id is not in the file.")
            by_id[annotation.image_id].shapes.append(Shape(classes[annotation.category_id], where, annotation.place))
    return pictures


def _parse(path: Path) -> _File:
    try:
        return _File.model_validate_json(read_text(path))
    except ValidationError as error:
        first = error.errors()[0]
        where = f" at {'.'.join(map(str, first['loc'][:3]))}" if first["loc"] else ""
        raise DataError(f"{path} is not COCO{where}: {first['msg']}.") from error


def write(frames: Iterable[Outgoing], root: Path, classes: Sequence[str]) -> Iterator[Path]:
    categories = [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)]
    subsets: dict[str, dict[str, Any]] = defaultdict(
        lambda: {"info": {}, "licenses": [], "categories": categories, "images": [], "annotations": []}
    )
    for number, frame in enumerate(frames, 1):
        file = subsets[frame.subset]
        file["images"].append({"id": number, "file_name": frame.file_name, **frame.size._asdict()})
        for box, pixels, polygons in _regions(frame):
            file["annotations"].append(
                {
                    "id": len(file["annotations"]) + 1,
                    "image_id": number,
                    "category_id": classes.index(frame.sample.label) + 1,
                    "bbox": [box[0], box[1], round(box[2] - box[0], 2), round(box[3] - box[1], 2)],
                    "area": pixels,
                    "segmentation": polygons,
                    "iscrowd": 0,
                }
            )
        yield put(root / "images" / frame.subset / frame.file_name, frame.content)
    for subset, file in subsets.items():
        put(root / "annotations" / f"instances_{subset}.json", json.dumps(file))


def _regions(frame: Outgoing) -> Iterator[tuple[Box, float, list[list[int]]]]:
    """Each with its box, area and polygons. Label Studio cannot import a run-length mask."""
    yield from ((box, area(box), []) for box in frame.boxes_or_frame)
    for outline in outlines(frame.mask) if frame.mask is not None else ():
        polygons = [outline.ravel().tolist()]
        pixels = rle.area(rle.frPyObjects(polygons, frame.size.height, frame.size.width)).item()
        yield box_around(outline, frame.size), pixels, polygons
