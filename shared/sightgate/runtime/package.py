"""A model's files: an immutable folder, named by the checksums of what it holds. None of them is a pickle."""

import hashlib
import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sightgate.errors import ModelError
from sightgate.runtime.card import ModelCard

CARD = "model.json"
CHECKSUMS = "SHA256SUMS"


@dataclass(frozen=True)
class Package:
    files: Mapping[str, bytes]

    @cached_property
    def checksums(self) -> bytes:
        lines = (f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in sorted(self.files.items()))
        return "".join(lines).encode()

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.checksums).hexdigest()[:16]

    @cached_property
    def card(self) -> ModelCard:
        return ModelCard.from_json(self.files[CARD])

    def arrays(self, name: str) -> dict[str, NDArray[Any]]:
        return dict(np.load(io.BytesIO(self.files[name]), allow_pickle=False))

    def write(self, put: Callable[[str, bytes], object]) -> None:
        """The checksums go last, so a package that has them is whole."""
        for name, content in {**self.files, CHECKSUMS: self.checksums}.items():
            put(name, content)

    @classmethod
    def read(cls, get: Callable[[str], bytes], where: str) -> "Package":
        try:
            listed = [line.partition("  ") for line in get(CHECKSUMS).decode(errors="replace").splitlines()]
        except (FileNotFoundError, NotADirectoryError) as error:
            raise ModelError(f"{where} is not a model: it has no {CHECKSUMS}. `sightgate train` makes one.") from error
        files = {}
        for checksum, _, name in listed:
            try:
                files[name] = get(Path(name).name)
            except (FileNotFoundError, IsADirectoryError, ValueError) as error:
                raise ModelError(f"The model in {where} is damaged: {name} is missing. Copy it again.") from error
            if hashlib.sha256(files[name]).hexdigest() != checksum:
                raise ModelError(f"The model in {where} is damaged: {name} has changed. Copy it again, or retrain.")
        if CARD not in files:
            raise ModelError(f"The model in {where} is damaged: {CHECKSUMS} is incomplete. Copy it again.")
        return cls(files)

    @classmethod
    def read_folder(cls, folder: Path) -> "Package":
        return cls.read(lambda name: (folder / name).read_bytes(), str(folder))


def pack_arrays(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
