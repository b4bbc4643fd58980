"""Frames to parts, so that no part lies on both sides of a split."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from sightgate.data.pattern import NamePattern
from sightgate.data.sample import Sample
from sightgate.errors import DataError
from sightgate.progress import Progress

_PART_AND_SHOT = re.compile(r"(.+)[-_/][A-Za-z0-9]{1,8}")
MIN_PARTS = 3


def group_by_pattern(samples: Sequence[Sample], pattern: NamePattern) -> list[Sample]:
    grouped = []
    for sample in samples:
        identity = pattern.identify(sample.name + sample.path.suffix)
        if identity is None:
            raise DataError(f"{sample.path} does not match the pattern {pattern.text!r}. Change either.")
        grouped.append(replace(sample, part=identity.scope + identity.part, view=identity.view))
    return _separate_namesakes(grouped)


def group_by_name(samples: Sequence[Sample], progress: Progress) -> list[Sample]:
    """`part7_1` and `part7_2` are shots of one part, unless reading names so would collapse their class."""
    guesses = {s.name: match[1] if (match := _PART_AND_SHOT.fullmatch(s.name)) else s.name for s in samples}
    undone = set()
    for folder in sorted({sample.folder for sample in samples}):
        in_class = [sample for sample in samples if sample.folder == folder]
        names = [sample.name for sample in in_class if sample.split != "test"] or [s.name for s in in_class]
        sizes = Counter(guesses[name] for name in names)
        if len(sizes) < len(names) and (len(sizes) < MIN_PARTS or (len(sizes) < 10 and max(sizes.values()) > 16)):
            undone.add(folder)
            progress.note(
                f"{folder}: names like {names[0]} would make {len(sizes)} part(s) of {len(names)} images, so each "
                "image counts as a part. If some show the same part, give --pattern or --manifest."
            )
    return _separate_namesakes([replace(s, part=s.name if s.folder in undone else guesses[s.name]) for s in samples])


def _separate_namesakes(samples: list[Sample]) -> list[Sample]:
    """Where one file name recurs in two classes or two splits, numbering restarts: those are different parts."""

    def restarts(among: Sequence[Sample], scope: Callable[[Sample], str]) -> bool:
        scopes = defaultdict(set)
        for sample in among:
            scopes[sample.name].add(scope(sample))
        # One stray copy of a file is no numbering scheme.
        return sum(len(found) > 1 for found in scopes.values()) > 1

    def place(sample: Sample) -> str:
        return f"{sample.split}/{sample.folder}/"

    # Decided apart for test/, which must not change how training groups its frames.
    fitting = [sample for sample in samples if sample.split != "test"]
    scoped = {True: restarts(samples, place), False: restarts(fitting, place)}
    return [replace(s, part=place(s) + s.part) if scoped[s.split == "test"] else s for s in samples]
