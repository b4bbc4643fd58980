"""A folder that another tool wrote. Its label files can name only the images that lie in it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sightgate.data.dataset import MASK_FOLDERS, SPLITS
from sightgate.data.exchange.shapes import Shape
from sightgate.errors import DataError
from sightgate.imaging.files import looks_like_image, printable, walk_files

IMAGE_FOLDERS = ("images", "jpegimages")
_LAYOUT_FOLDERS = (*IMAGE_FOLDERS, "default", "data", "obj")
_NO_FRAMES = {*MASK_FOLDERS, "segmentationclass", "segmentationobject"}
# As in val, train2017, instances_Test and obj_train_data.
_SPLIT_NAME = re.compile(rf"(?:instances_|labels_|obj_)?({'|'.join(SPLITS)})(?:\d{{4}}|_data)?")
# Label Studio puts this before the names of its files.
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:-|__))+")


@dataclass
class Picture:
    """What label files say of one image."""

    split: str | None = None
    shapes: list[Shape] = field(default_factory=list)
    # The width and height that the shapes were drawn on.
    size: tuple[float, float] | None = None


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files = list(walk_files(root))
        self.images = [path for path in self.files if looks_like_image(path) and not _NO_FRAMES & {*self.folders(path)}]
        self._by_stem = defaultdict(list)
        for path in self.images:
            self._by_stem[_stem(path.stem).casefold()].append(path)

    def folders(self, path: Path) -> list[str]:
        return [name.lower() for name in path.relative_to(self.root).parts[:-1]]

    def with_suffix(self, *suffixes: str) -> list[Path]:
        return [path for path in self.files if path.suffix.lower() in suffixes]

    def mentioning(self, suffix: str, words: bytes) -> list[Path]:
        """Label files go by a pattern of words, or by being empty, so that a damaged one is not passed over."""
        texts = ((path, path.read_bytes().replace(b"\0", b"").strip()) for path in self.with_suffix(suffix))
        return [path for path, text in texts if not text or re.search(words, text)]

    def find(self, name: str, named_in: Path) -> Path | None:
        """Tools write paths as they were on another machine, so the image whose path ends most alike is meant."""
        wanted = _without_suffix(name).parts
        # Among namesakes, instances_test.json and test/labels.json mean the one in a folder called test.
        near = {named_in.stem.lower().rpartition("_")[2]}
        near.update(self.folders(named_in) if named_in.is_relative_to(self.root) else ())

        def likeness(path: Path) -> tuple[int, int, bool]:
            own = path.relative_to(self.root).with_suffix("").parts
            ending = sum(own[-length:] == wanted[-length:] for length in range(1, len(own) + 1))
            return ending, len(near.intersection(self.folders(path))), name.endswith(path.name)

        found = sorted(self._by_stem.get(_stem(wanted[-1]).casefold(), []) if wanted else [], key=likeness)
        if len(found) > 1 and likeness(found[-1]) == likeness(found[-2]):
            raise DataError(f"{named_in}: {name} could be {found[-2]} or {found[-1]}. Add its folder to its name.")
        return found[-1] if found else None

    def missing(self, name: str, where: Path | str) -> DataError:
        return DataError(f"{where}: there is no image {name} inside {self.root}. Export the images with the labels.")

    def name_of(self, image: Path) -> str:
        """Without the folders that belong to the layout."""
        folders = image.relative_to(self.root).parts[:-1]
        own = [name for name in folders if name.lower() not in _LAYOUT_FOLDERS and not split_named(name)]
        return printable("/".join([*own, _stem(image.stem)]))

    def split_of(self, path: Path) -> str | None:
        return next(filter(None, map(split_named, self.folders(path))), None)

    def pictures(self, lists: Sequence[Path]) -> dict[Path, Picture]:
        """Every image, in the split that its folder or a list such as val.txt gives."""
        listed: dict[str, str] = {}
        for split in ("train", "valid", "test"):
            for path in lists:
                if split_named(path.stem) == split:
                    listed |= {_without_suffix(line.strip()).name: split for line in read_text(path).splitlines()}
        return {image: Picture(self.split_of(image) or listed.get(image.stem)) for image in self.images}


def split_named(name: str) -> str | None:
    return SPLITS[match[1]] if (match := _SPLIT_NAME.fullmatch(name.lower())) else None


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def _without_suffix(name: str) -> PurePosixPath:
    path = PurePosixPath(name.replace("\\", "/"))
    return path.with_suffix("") if looks_like_image(Path(path)) else path


def _stem(stem: str) -> str:
    return _UPLOAD_PREFIX.sub("", stem) or stem
