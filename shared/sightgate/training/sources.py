"""Which backbones to use, from where, and in what precision. Importing this needs no torch."""

import re
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

from sightgate.errors import SightgateError
from sightgate.training.presets import DEFAULT_PRESET, Preset

DEFAULT_BACKBONES = DEFAULT_PRESET.backbones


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
    """Hub names and folders. A folder of backbone folders stands for the default ones, or lacking those for all."""
    if len(given) == 1 and (defaults := _in_folder(Path(given[0]), DEFAULT_PRESET)):
        return defaults
    sources = []
    for source in given or DEFAULT_BACKBONES:
        inside = sorted(config.parent for config in Path(source).glob("*/config.json"))
        inside.sort(key=lambda folder: folder.name != split_depth(DEFAULT_BACKBONES[0])[0])
        sources += [str(folder) for folder in inside] or [str(source)]
    if len(sources) < 2 or len(set(sources)) < len(sources):
        raise SightgateError(f"A model needs two or more different backbones, but got: {', '.join(sources)}.")
    return sources


def candidates(given: Sequence[str | Path], preset: Preset | None, has_budget: bool) -> dict[Preset, list[str]]:
    """The backbones of each preset that training may use, the cheapest first. Only a budget leaves a choice.

    `given` is a folder to find the presets' backbones in, or the user's own choice of them.
    """
    if not given:
        wanted = [preset] if preset else list(Preset) if has_budget else [DEFAULT_PRESET]
        return {each: list(each.backbones) for each in wanted}
    held = {each: own for each in Preset if len(given) == 1 and (own := _in_folder(Path(given[0]), each))}
    if preset and preset not in held:
        raise SightgateError(
            f"The preset {preset} has its own backbones. With it, --backbone can only name the folder that "
            f"`sightgate backbones FOLDER --preset {preset}` wrote."
        )
    if preset:
        return {preset: held[preset]}
    if has_budget and held:
        return held
    return {DEFAULT_PRESET: resolve_backbones(given)}


def _in_folder(folder: Path, preset: Preset) -> list[str] | None:
    sources = [str(folder / name) for name in preset.backbones]
    return sources if all(Path(split_depth(source)[0]).is_dir() for source in sources) else None


def split_depth(source: str) -> tuple[str, int | None]:
    """`NAME@4` is the first four stages or blocks of NAME, unless a folder has that very name."""
    found = None if Path(source).is_dir() else re.fullmatch(r"(.+)@([1-9][0-9]*)", source)
    return (found[1], int(found[2])) if found else (source, None)
