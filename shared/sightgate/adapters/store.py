"""Frames, overlays, models and recipes, by key. An object never changes once it is written."""

import os
import re
import tempfile
from pathlib import Path
from typing import Protocol

_KEY = re.compile(r"\w[\w.-]{0,99}(/\w[\w.-]{0,99}){0,5}", re.ASCII)


class Store(Protocol):
    """Every method raises OSError while the store is down."""

    def put(self, key: str, content: bytes) -> None:
        """Return once the object is durable."""

    def get(self, key: str) -> bytes:
        """Raise FileNotFoundError if there is no such object."""

    def delete(self, key: str) -> None:
        """It is no error if there is none."""


class FolderStore:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, content: bytes) -> None:
        path = self._path(key)
        _make_folder(path.parent)
        handle, partial = tempfile.mkstemp(prefix=".", dir=path.parent)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(handle)
            Path(partial).replace(path)
        except OSError:
            Path(partial).unlink(missing_ok=True)
            raise
        _sync_folder(path.parent)

    def get(self, key: str) -> bytes:
        try:
            return self._path(key).read_bytes()
        except (IsADirectoryError, NotADirectoryError) as error:
            raise FileNotFoundError(key) from error

    def delete(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self._root / check_key(key)


def check_key(key: str) -> str:
    if not _KEY.fullmatch(key):
        raise FileNotFoundError(f"{key!r} is not a key")
    return key


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is written too."""
    if os.name == "posix":
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)
