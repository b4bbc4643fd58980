"""Examples as files, which is how training and export read them."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from sightgate.adapters.store import Store
from sightgate.data.annotations import Annotation
from sightgate.data.sample import Sample
from sightgate.errors import UnreadableImageError
from sightgate.imaging.decode import decode_image, read_image
from sightgate.imaging.files import write_whole
from sightgate.imaging.overlay import encode_png
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate.runtime.preprocess import Size
from sightgate_retraining.datasets.version import Example, Shot

Item = tuple[Sample, Annotation | None]


def fetch(store: Store, examples: Sequence[Example], folder: Path, progress: Progress) -> dict[str, list[Item]]:
    """By example. `folder` is a cache: it ends up with these files and no others."""
    folder.mkdir(parents=True, exist_ok=True)
    unused = set(folder.iterdir())

    def file(example: Example, key: str, content: Callable[[], bytes]) -> Path:
        readable = re.sub(r"[^\w-]", "_", example.part, flags=re.ASCII)[-60:]
        path = folder / f"{readable}-{hashlib.sha256(f'{example.id}/{key}'.encode()).hexdigest()[:12]}"
        if not path.exists():
            write_whole(path, content())
        unused.discard(path)
        return path

    def item(example: Example, shot: Shot) -> Item:
        path = file(example, shot.key, partial(store.get, shot.key))
        mask = (
            file(example, f"{shot.key}/{shot.mask}", partial(_stretched, store, shot.mask, path)) if shot.mask else None
        )
        sample = Sample(
            path=path,
            name=path.name,
            folder=example.label,
            label=example.label,
            split="train" if example.split == "train" else "test",
            part=example.part,
            view=shot.view,
            metadata=shot.metadata,
        )
        is_marked = example.label != GOOD and (mask or shot.boxes)
        return sample, Annotation(mask=mask, boxes=shot.boxes, area=shot.area) if is_marked else None

    tracked = progress.track(examples, "Fetching frames", len(examples))
    items = {example.id: [item(example, shot) for shot in example.shots] for example in tracked}
    for path in unused:
        path.unlink(missing_ok=True)
    return items


def _stretched(store: Store, mask: str, frame: Path) -> bytes:
    marked = decode_image(store.get(mask))
    try:
        return encode_png(
            np.asarray(cv2.resize(marked, Size.of(read_image(frame)), interpolation=cv2.INTER_NEAREST_EXACT))
        )
    except UnreadableImageError:  # training leaves the frame out
        return encode_png(marked)


def flat(items: Mapping[str, Sequence[Item]], examples: Sequence[Example]) -> list[Item]:
    return [item for example in examples for item in items[example.id]]
