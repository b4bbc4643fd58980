"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sightgate.errors import SightgateError

ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="A folder that `train` wrote.")]
Data = Annotated[Path, Argument(metavar="DATA", help="Class folders, or train/ [valid/] [test/] of class folders.")]
Good = Annotated[list[str] | None, Option(metavar="NAME", help="A class of good parts. Repeat it for several.")]
NoGood = Annotated[bool, Option("--no-good", help="Every class is a defect.")]
Pattern = Annotated[str | None, Option(help="How file names give the part and view, such as '{part}_{view}'.")]
Manifest = Annotated[Path | None, Option(help="A CSV file with the columns path and part, and view, label or split.")]
BitDepth = Annotated[int | None, Option(help="How many bits of a 16-bit file the camera fills, such as 12.")]
Backbones = Annotated[
    list[str] | None, Option("--backbone", help="A timm model, or a folder that `backbones` wrote. Repeat it.")
]
Jsonl = Annotated[bool, Option("--jsonl", help="Print one JSON object a line.")]
Port = Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")]
State = Annotated[Path, Option(help="Where a station keeps its ledger and frames. A plant only caches features there.")]
Part = Annotated[str, Argument(metavar="PART", help="A part's name, or an inspection's id.")]
DEFAULT_STATE = Path("sightgate-state")


def good_classes(good: list[str] | None, no_good: bool) -> list[str] | None:
    if good and no_good:
        raise SightgateError("Give --good or --no-good, not both.")
    return [] if no_good else good or None
