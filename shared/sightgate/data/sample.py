"""One labelled frame."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from sightgate.rules.verdict import GOOD

MAIN_VIEW = "main"


@dataclass(frozen=True, kw_only=True)
class Sample:
    path: Path
    # Below its class folder, with no extension.
    name: str
    # The class as the user spelt it; `label` is the same, or GOOD.
    folder: str
    label: str
    split: str
    part: str = ""
    view: str = MAIN_VIEW
    # A manifest's further columns.
    metadata: Mapping[str, str] = field(default_factory=dict, compare=False)

    @property
    def defective(self) -> bool:
        return self.label != GOOD

    def labelled(self, good_folders: Collection[str]) -> Sample:
        good = self.folder.casefold() in map(str.casefold, good_folders)
        return replace(self, label=GOOD) if good else self


class _Shot(Protocol):
    @property
    def part(self) -> str: ...
    @property
    def view(self) -> str: ...


def presentations(samples: Sequence[_Shot], *, by_view: bool) -> list[tuple[str, int]]:
    """Each sample's part and shot number. A part's first shots of all views were taken together, and so on."""
    shots: Counter[tuple[str, str]] = Counter()
    keys = []
    for sample in samples:
        slot = (sample.part, sample.view if by_view else "")
        keys.append((sample.part, shots[slot]))
        shots[slot] += 1
    return keys


def some_of(names: Sequence[object], most: int = 3) -> str:
    """A list short enough for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + rest
