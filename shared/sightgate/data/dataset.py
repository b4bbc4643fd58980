"""Class folders, or a manifest, to labelled frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sightgate.data.grouping import group_by_name, group_by_pattern
from sightgate.data.labels import find_good_folders, sounds_good
from sightgate.data.manifest import Entry, read_manifest
from sightgate.data.pattern import NamePattern
from sightgate.data.sample import MAIN_VIEW, Sample, some_of
from sightgate.errors import DataError
from sightgate.imaging.files import is_litter, looks_like_image, printable, walk_files
from sightgate.progress import Progress
from sightgate.regions_file import REGIONS_FILE

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLITS |= dict.fromkeys(("valid", "val", "validation"), "valid")
MASK_FOLDERS = ("ground_truth", "masks")


@dataclass(frozen=True)
class Dataset:
    root: Path
    samples: list[Sample]
    grouped_by: str

    def split(self, *names: str) -> list[Sample]:
        return [sample for sample in self.samples if sample.split in names]


def find_dataset(root: Path, pattern: str | None, manifest: Path | None, progress: Progress) -> Dataset:
    """Every label is still its folder's name; `mark_good` says which are good."""
    if not root.is_dir():
        raise DataError(f"{root} is not a folder. Give one with a folder of images for each class.")
    if manifest is None and pattern is None and (root / "manifest.csv").is_file():
        manifest = root / "manifest.csv"
    if manifest is not None:
        if pattern is not None:
            raise DataError("Give a pattern or a manifest, not both.")
        dataset = Dataset(root, [_from_entry(entry, root) for entry in read_manifest(manifest, root)], manifest.name)
        listed = {sample.path for sample in dataset.samples}
        if unlisted := [path for path in _images(root) if path not in listed and not _is_mask(path, root)]:
            progress.note(f"Not in {manifest.name}, so left out: {some_of(unlisted)}.")
    elif pattern is not None:
        samples = group_by_pattern(_from_folders(root, progress), NamePattern(pattern))
        dataset = Dataset(root, samples, f"the pattern {pattern}")
    else:
        dataset = Dataset(root, group_by_name(_from_folders(root, progress), progress), "file name")
    if not dataset.samples:
        raise DataError(f"{root} has no images in class folders. Lay it out as {root / 'good'}, {root / 'scratch'}.")
    return dataset


def mark_good(samples: Sequence[Sample], stated: Sequence[str] | None) -> list[Sample]:
    good = find_good_folders({sample.folder for sample in samples}, stated)
    return [sample.labelled(good) for sample in samples]


def _images(folder: Path) -> Iterator[Path]:
    return filter(looks_like_image, walk_files(folder))


def _is_mask(path: Path, root: Path) -> bool:
    return path.relative_to(root).parts[0].lower() in MASK_FOLDERS


def _subfolders(folder: Path) -> list[Path]:
    inside = sorted(path for path in folder.iterdir() if path.is_dir() and not is_litter(path.name))
    return [path for path in inside if path.name.lower() not in MASK_FOLDERS and not (path / "model.json").exists()]


def _from_folders(root: Path, progress: Progress) -> list[Sample]:
    inside = _subfolders(root)
    splits = [folder for folder in inside if folder.name.lower() in SPLITS]
    if not inside and sounds_good(root.resolve().name):
        classes = [("train", root)]
    else:
        classes = [(SPLITS[split.name.lower()], folder) for split in splits for folder in _subfolders(split)]
        if not any(split == "train" for split, _ in classes):
            classes += [("train", folder) for folder in inside if folder not in splits]
    samples = []
    for split, folder in classes:
        label = printable(root.resolve().name if folder == root else folder.name)
        for path in _images(folder):
            name = printable(path.relative_to(folder).with_suffix("").as_posix())
            samples.append(Sample(path=path, name=name, folder=label, label=label, split=split))
    used = {sample.path for sample in samples}
    others = (path for path in walk_files(root) if path not in used and not _is_mask(path, root))
    if samples and (unused := [path for path in others if path.suffix.lower() != ".csv" and path.name != REGIONS_FILE]):
        progress.note(f"Not images in a class folder, so left out: {some_of(unused)}.")
    return samples


def _from_entry(entry: Entry, root: Path) -> Sample:
    if not entry.path.is_file():
        raise DataError(f"{entry.where}: there is no file {entry.path}. Paths are relative to {root}.")
    folders = list(entry.path.relative_to(root).parts[:-1]) if entry.path.is_relative_to(root) else []
    in_split = folders.pop(0) if folders and folders[0].lower() in SPLITS else "train"
    split = SPLITS.get((entry.split or in_split).lower())
    if split is None:
        raise DataError(f"{entry.where}: the split is {entry.split!r}, but must be train, valid or test.")
    if entry.label is None and not folders:
        raise DataError(f"{entry.where}: {entry.path.name} is in no class folder. Add a 'label' column.")
    label, view = entry.label or folders[0], entry.view or MAIN_VIEW
    return Sample(
        path=entry.path,
        name=entry.path.stem,
        folder=label,
        label=label,
        split=split,
        part=entry.part,
        view=view,
        metadata=entry.metadata,
    )
