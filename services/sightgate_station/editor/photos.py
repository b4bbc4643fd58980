"""The photos to draw on, by view."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sightgate.data.dataset import MASK_FOLDERS, SPLITS
from sightgate.data.grouping import group_by_pattern
from sightgate.data.labels import sounds_good
from sightgate.data.manifest import read_manifest
from sightgate.data.pattern import NamePattern
from sightgate.data.sample import MAIN_VIEW, Sample
from sightgate.errors import DataError
from sightgate.imaging.files import looks_like_image, printable, walk_files
from sightgate.progress import SILENT
from sightgate.training.survey import infer_bit_depth, survey

_SURVEYED = 8


def folder_of(photos: Path) -> Path:
    return photos if photos.is_dir() else photos.parent


def find_photos(photos: Path, pattern: str | None, manifest: Path | None) -> dict[str, list[Sample]]:
    """Good parts come first. Test photos are left out where there are others, since no setting may come from them."""
    if not photos.exists():
        raise DataError(f"There is no folder or photo {photos}.")
    if pattern is not None and manifest is not None:
        raise DataError("Give a pattern or a manifest, not both.")
    root = folder_of(photos)
    if pattern is None and manifest is None and (photos / "manifest.csv").is_file():
        manifest = photos / "manifest.csv"
    if manifest is not None:
        listed = read_manifest(manifest, photos if photos.is_dir() else manifest.parent)
        entries = [e for e in listed if photos.is_dir() or e.path.resolve() == photos.resolve()]
        samples = [_sample(e.path, root, view=e.view, label=e.label, split=e.split) for e in entries]
    else:
        paths = filter(looks_like_image, walk_files(photos)) if photos.is_dir() else [photos]
        samples = [own for path in paths if (own := _sample(path, root)).split not in MASK_FOLDERS]
    samples = [sample for sample in samples if sample.split != "test"] or samples
    if not samples:
        raise DataError(f"{manifest} lists no photo of {photos}." if manifest else f"There are no photos in {photos}.")
    by_view = defaultdict(list)
    for sample in group_by_pattern(samples, NamePattern(pattern)) if pattern else samples:
        by_view[sample.view].append(sample)
    return {view: sorted(own, key=lambda s: not sounds_good(s.label)) for view, own in sorted(by_view.items())}


def _sample(
    path: Path, root: Path, *, view: str | None = None, label: str | None = None, split: str | None = None
) -> Sample:
    below = path.relative_to(root) if path.is_relative_to(root) else Path(path.name)
    folders = [*below.parts[:-1], ""]
    first = folders[0].lower()
    label = label or folders[first in SPLITS]
    split = (split or first).lower()
    name = printable(below.with_suffix("").as_posix())
    return Sample(
        path=path, name=name, folder=label, label=label, split=SPLITS.get(split, split), view=view or MAIN_VIEW
    )


def guess_bit_depth(samples: Sequence[Sample]) -> int:
    """As training does, but from a few photos. A 12-bit one would otherwise be black."""
    few = samples[:: max(1, len(samples) // _SURVEYED)][:_SURVEYED]
    return infer_bit_depth(survey(few, {}, {}, 16, "Reading", SILENT))
