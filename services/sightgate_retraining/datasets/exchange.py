"""Labelled folders into a line's data set, and a version out again."""

import hashlib
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightgate.adapters.database import upsert
from sightgate.adapters.store import Store
from sightgate.adapters.tables.retraining import imports
from sightgate.data.exchange.formats import Format
from sightgate.data.exchange.write import write_labelled
from sightgate.data.sample import presentations, some_of
from sightgate.errors import DataError, UnreadableImageError
from sightgate.imaging.decode import decode_image, read_file
from sightgate.imaging.overlay import encode_png
from sightgate.progress import Progress
from sightgate.rules.verdict import GOOD
from sightgate_retraining.datasets.building import fix_splits
from sightgate_retraining.datasets.files import Item, fetch
from sightgate_retraining.datasets.version import Example, Shot, Split, Version
from sightgate_retraining.workshop import Workshop

_PROVENANCE = ("provenance", "labelled_by", "source")


def import_items(workshop: Workshop, name: str, items: Sequence[Item], by: str, progress: Progress) -> Counter[str]:
    """test/ joins the gate set, and the rest is for training. Frames that were imported before take the new labels."""
    views, found = workshop.line(name).release.views, sorted({sample.view for sample, _ in items})
    if found != sorted(views) and not len(found) == len(views) == 1:
        raise DataError(f"The images have the views {', '.join(found)}, but the line {name} has {', '.join(views)}.")
    cases, problems = defaultdict(list), []
    keyed = zip(presentations([sample for sample, _ in items], by_view=True), items, strict=True)
    for key, item in progress.track(keyed, "Importing", len(items)):
        try:
            shot = _keep(workshop.store, item, item[0].view if len(views) > 1 else views[0])
            cases[key].append((item[0], shot))
        except UnreadableImageError as error:
            problems.append(f"{item[0].path} {str(error).rstrip('.')}")
    if problems:
        progress.note(f"Left out {len(problems)} unreadable file(s): {some_of(problems, 10)}.")
    examples = {}
    for (part, _), pairs in cases.items():
        samples, shots = zip(*pairs, strict=True)
        example = Example(
            id="import-" + hashlib.sha256(" ".join(sorted(shot.key for shot in shots)).encode()).hexdigest()[:24],
            part=part,
            label=next((sample.label for sample in samples if sample.defective), GOOD),
            shots=shots,
            # An export of ours says which labels nobody looked at.
            provenance="stood" if any(s.metadata.get("provenance") == "stood" for s in samples) else "imported",
            labelled_by=by,
            labelled_at=time.time(),
            source="import",
        )
        examples[example.id] = example
    learnt = {sample.part for sample, _ in items if sample.split != "test"}
    wanted: dict[str, Split] = {e.part: "train" if e.part in learnt else "gate" for e in examples.values()}
    with workshop.writing(name) as work:
        split_of = fix_splits(work.connection, name, wanted)
        if rows := [{"line": name, "id": id, "example": e.model_dump_json()} for id, e in examples.items()]:
            insert = upsert(work.connection, imports)
            newer = {"example": insert.excluded.example}
            work.connection.execute(insert.on_conflict_do_update(index_elements=["line", "id"], set_=newer), rows)
        counts = Counter(example.label for example in examples.values())
        work.log("import", by, classes=counts)
    if kept := [part for part, split in wanted.items() if split_of[part] != split]:
        progress.note(f"These parts keep the split that they already had: {some_of(kept)}.")
    return counts


def export_version(store: Store, version: Version, folder: Path, format: Format, progress: Progress) -> None:
    """Labels that nobody looked at stay out of test/."""
    examples = [*version.training, *version.gate_set]
    with tempfile.TemporaryDirectory() as scratch:
        items = fetch(store, examples, Path(scratch), progress)
        told = [
            (replace(sample, metadata={**sample.metadata, **example.model_dump(include=set(_PROVENANCE))}), marks)
            for example in examples
            for sample, marks in items[example.id]
        ]
        write_labelled(told, folder, format, progress)


def _keep(store: Store, item: Item, view: str) -> Shot:
    def put(content: bytes) -> str:
        digest = hashlib.sha256(content).hexdigest()[:32]
        store.put(key := f"examples/{digest[:2]}/{digest}", content)
        return key

    sample, marks = item
    height, width = decode_image(content := read_file(sample.path)).shape[:2]
    metadata = {field: value for field, value in sample.metadata.items() if field not in _PROVENANCE}
    if marks is None:
        return Shot(view=view, key=put(content), metadata=metadata)
    drawn = marks.draw(sample.path, height, width)
    mask = put(encode_png(255 * drawn.astype(np.uint8))) if marks.mask else None
    return Shot(view=view, key=put(content), boxes=marks.boxes, mask=mask, area=marks.area, metadata=metadata)
