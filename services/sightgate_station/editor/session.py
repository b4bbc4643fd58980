"""A regions file while it is edited, and the pictures that it is drawn on."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from pydantic import NonNegativeInt

from sightgate.arrays import Pixels
from sightgate.data.sample import Sample
from sightgate.errors import NotFoundError, RefusedError, SightgateError, UnreadableImageError
from sightgate.imaging.decode import decode_image, read_image
from sightgate.imaging.files import printable, write_whole
from sightgate.imaging.overlay import encode_jpeg, shrink
from sightgate.regions_file import REFERENCE_SIDE, Regions, ViewRegions, read_regions
from sightgate.training.regions import framings_of
from sightgate_review.tiles import Decoded


class Drawn(ViewRegions):
    """As the page has it: the reference is the number of one of the view's pictures."""

    reference: NonNegativeInt | None = None  # type: ignore[assignment]


@dataclass(frozen=True)
class _Picture:
    name: str
    # A photo's file, or the reference that was saved.
    source: Path | bytes


class Session:
    def __init__(self, file: Path, photos: Mapping[str, Sequence[Sample]], bit_depth: int) -> None:
        if not file.parent.is_dir():
            raise SightgateError(f"There is no folder {file.parent} to write {file.name} in.")
        self.file, self._bit_depth = file, bit_depth
        self._on_disk = self._read()
        saved = self._on_disk.views
        # Views of the file that none of these photos show. They are written back as they are.
        self.kept = {view: regions for view, regions in saved.items() if view not in photos}
        self._pictures, self._drawn = {}, {}
        for view, samples in photos.items():
            own = saved.get(view, ViewRegions())
            first = [_Picture("The saved reference", own.reference)] if own.reference else []
            self._pictures[view] = first + [_Picture(s.name + printable(s.path.suffix), s.path) for s in samples]
            self._drawn[view] = Drawn(inspect=own.inspect, ignore=own.ignore, reference=0 if first else None)
        self._decoded, self._saving = Decoded(), threading.Lock()

    def describe(self) -> dict[str, Any]:
        views = [
            {"name": view, "pictures": len(self._pictures[view]), **drawn.model_dump()}
            for view, drawn in self._drawn.items()
        ]
        return {"file": printable(self.file), "views": views, "kept": list(self.kept)}

    def name(self, view: int, number: int) -> str:
        return self._picture(view, number).name

    def pixels(self, view: int, number: int) -> Pixels:
        return self._pixels(self._picture(view, number))

    def placement(self, view: int, number: int, drawn: Drawn) -> dict[str, Any]:
        """As the model will find it. `matrix` takes the areas to this picture, and is None if it cannot be aligned."""
        pixels, name = self.pixels(view, number), list(self._pictures)[view]
        framing = framings_of(Regions(views={name: self._regions(view, drawn)}), [name])[name]
        (placed, doubts), (unmoved, _) = framing.place(pixels), replace(framing, reference=None).place(pixels)
        is_lost = bool(doubts) and np.array_equal(placed, unmoved)
        matrix = None if is_lost else (placed @ np.linalg.inv(unmoved))[:2].tolist()
        return {"matrix": matrix, "doubts": [doubt.text for doubt in doubts]}

    def save(self, drawn: Sequence[Drawn]) -> None:
        if len(drawn) != len(self._pictures):
            raise SightgateError(f"There are {len(self._pictures)} view(s), and {len(drawn)} came. Reload the page.")
        views = {view: self._regions(n, own) for n, (view, own) in enumerate(zip(self._pictures, drawn, strict=True))}
        framings_of(Regions(views=views), views)  # refuses what training would
        regions = Regions(views=self.kept | {view: own for view, own in views.items() if own != ViewRegions()})
        with self._saving:
            if self._read() != self._on_disk:
                raise RefusedError(f"{self.file} was changed meanwhile. Run the command again to open it as it is now.")
            write_whole(self.file, f"{regions.model_dump_json()}\n".encode())
            self._on_disk, self._drawn = regions, dict(zip(self._pictures, drawn, strict=True))

    def _regions(self, view: int, drawn: Drawn) -> ViewRegions:
        reference = None if drawn.reference is None else self._as_reference(self._picture(view, drawn.reference))
        return ViewRegions(inspect=drawn.inspect, ignore=drawn.ignore, reference=reference)

    def _read(self) -> Regions:
        return read_regions(self.file) if self.file.exists() else Regions()

    def _picture(self, view: int, number: int) -> _Picture:
        try:
            return list(self._pictures.values())[view][number]
        except IndexError:
            raise NotFoundError("There is no such photo.") from None

    def _pixels(self, picture: _Picture) -> Pixels:
        def decode() -> Pixels:
            source = picture.source
            return read_image(source, self._bit_depth) if isinstance(source, Path) else decode_image(source)

        try:
            return self._decoded.get(picture, decode)
        except UnreadableImageError as error:
            raise NotFoundError(f"{picture.name} {error}") from error

    def _as_reference(self, picture: _Picture) -> bytes:
        if isinstance(picture.source, bytes):  # compressing it again would change it at every save
            return picture.source
        grey = cv2.cvtColor(shrink(self._pixels(picture), REFERENCE_SIDE), cv2.COLOR_RGB2GRAY)
        return encode_jpeg(np.asarray(grey, np.uint8))
