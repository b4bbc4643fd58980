"""Which backbones to use, from where, and in what precision. Importing this needs no torch."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from sightgate.errors import SightgateError

DEFAULT_BACKBONES = ("mobilenetv3_large_100.ra_in1k", "efficientnet_lite0.ra_in1k")


class Precision(StrEnum):
    """INT8 reduces each member where the verdicts hold; AUTO only if that is also faster here."""

    AUTO = "auto"
    INT8 = "int8"
    FP32 = "fp32"


class Strategy(StrEnum):
    """What retraining changes: new heads, the present heads continued, or the backbones too."""

    HEADS = "heads"
    CONTINUED = "continued"
    FULL = "full"


def resolve_backbones(given: Sequence[str | Path]) -> list[str]:
    """Hub names and folders. A folder of backbone folders stands for all of them, the default ones in their order."""
    sources = []
    for source in given or DEFAULT_BACKBONES:
        inside = sorted(config.parent for config in Path(source).glob("*/config.json"))
        inside.sort(key=lambda folder: folder.name != DEFAULT_BACKBONES[0])
        sources += [str(folder) for folder in inside] or [str(source)]
    if len(sources) < 2 or len(set(sources)) < len(sources):
        raise SightgateError(f"A model needs two or more different backbones, but got: {', '.join(sources)}.")
    return sources
