"""Class folders, and the MVTec layout: the same, with every defect under test/."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from sightgate.data.exchange.sheet import write_table
from sightgate.data.exchange.target import Outgoing, put, safe_name
from sightgate.imaging.overlay import encode_png

# Where only test images have boxes, since `train` refuses a boxes.csv that names none of its own.
TEST_BOXES = "test/boxes.csv"


def write(frames: Iterable[Outgoing], root: Path, *, mvtec: bool) -> Iterator[Path]:
    boxes, table = [], TEST_BOXES
    for frame in frames:
        split, folder = frame.sample.split, safe_name(frame.sample.label)
        if mvtec:
            split = "test" if frame.sample.defective or split == "test" else "train"
        if frame.mask is not None:
            mask = f"ground_truth/{folder}/{frame.stem}_mask.png" if mvtec else f"masks/{folder}/{frame.stem}.png"
            put(root / mask, encode_png(frame.mask.astype(np.uint8) * 255))
        image = f"{split}/{folder}/{frame.file_name}"
        boxes += [(image, *box) for box in frame.boxes]
        if frame.boxes and frame.sample.split != "test":
            table = "boxes.csv"
        yield put(root / image, frame.content)
    if boxes:
        write_table(root / table, [("image", "xmin", "ymin", "xmax", "ymax"), *boxes])
