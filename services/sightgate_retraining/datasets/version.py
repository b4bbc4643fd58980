"""A data-set version: a JSON document in the store, named by its content, beside copies of its frames."""

import hashlib
from collections import Counter
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from sightgate.adapters.store import Store
from sightgate.errors import NotFoundError

Source = Literal["hold", "audit", "override", "collect", "case", "import"]
Split = Literal["train", "gate"]


class _Fixed(BaseModel):
    model_config = ConfigDict(frozen=True)


class Shot(_Fixed):
    view: str
    key: str
    boxes: tuple[tuple[float, ...], ...] = ()
    # The key of a PNG that is stretched over the frame.
    mask: str | None = None
    area: tuple[float, float, float, float] | None = None
    metadata: dict[str, str] = {}


class Example(_Fixed):
    """One presentation of a part."""

    # Its inspection, unless it was imported.
    id: str
    part: str
    label: str
    shots: tuple[Shot, ...]
    provenance: Literal["given", "confirmed", "stood", "imported"]
    labelled_by: str
    labelled_at: float
    # How it came before a person.
    source: Source
    split: Split = "train"
    # How many of the line's parts it stands for. 0 unless it was drawn at random.
    weight: float = 0
    is_escape: bool = False

    @property
    def is_in_gate_set(self) -> bool:
        return self.split == "gate" and self.provenance != "stood"


class Version(_Fixed):
    format: Literal[1] = 1
    line: str
    examples: tuple[Example, ...]

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:16]

    @property
    def training(self) -> list[Example]:
        return [example for example in self.examples if example.split == "train"]

    @property
    def gate_set(self) -> list[Example]:
        return [example for example in self.examples if example.is_in_gate_set]

    def summary(self) -> dict[str, Any]:
        return {
            "train": Counter(example.label for example in self.training),
            "gate": Counter(example.label for example in self.gate_set),
            "provenance": Counter(example.provenance for example in self.examples),
        }

    def write(self, store: Store) -> None:
        store.put(f"datasets/{self.id}.json", self.model_dump_json().encode())

    @classmethod
    def read(cls, store: Store, id: str) -> Version:
        try:
            return cls.model_validate_json(store.get(f"datasets/{id}.json"))
        except FileNotFoundError as error:
            raise NotFoundError(f"There is no data-set version {id!r}.") from error
