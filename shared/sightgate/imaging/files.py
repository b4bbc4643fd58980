"""Which files in a folder are frames."""

import os
import uuid
from collections.abc import Iterator
from pathlib import Path

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
_LITTER = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir"}


def is_litter(name: str) -> bool:
    """What operating systems and file servers leave beside photos."""
    return name.startswith(".") or name.lower() in _LITTER


def looks_like_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def walk_files(folder: Path, _above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Every file below `folder` but litter, in name order, through links. A folder that cannot be listed raises."""
    real = folder.resolve()
    if real in _above:
        return
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing if not is_litter(entry.name))
    for name, is_folder in entries:
        if is_folder:
            yield from walk_files(folder / name, _above | {real})
        else:
            yield folder / name


def write_whole(path: Path, content: bytes) -> None:
    """A reader never finds part of the file, even after the writer was killed."""
    partial = path.with_name(f".{uuid.uuid4().hex}")
    partial.write_bytes(content)
    partial.replace(path)


def printable(path: Path | str) -> str:
    """A file name as valid Unicode, whatever bytes the file system holds."""
    return os.fsencode(path).decode(errors="backslashreplace")
