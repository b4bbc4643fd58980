"""The three trades of speed for accuracy. Importing this needs no torch."""

from dataclasses import dataclass
from enum import StrEnum

from sightgate.errors import SightgateError


@dataclass(frozen=True, kw_only=True)
class Capacity:
    """A novelty head's known patches, and the most whitened dimensions of each."""

    patches: int = 1024
    dimensions: int = 128


class Preset(StrEnum):
    """The cheapest first."""

    FAST = "fast"
    BALANCED = "balanced"
    ACCURATE = "accurate"

    @classmethod
    def _missing_(cls, value: object) -> Preset:
        raise SightgateError(f"There is no preset {value!r}. The presets are {', '.join(cls)}.")

    @property
    def backbones(self) -> tuple[str, ...]:
        return _BACKBONES[self]

    @property
    def capacity(self) -> Capacity:
        return _CAPACITIES[self]

    def side(self, usual: float) -> float:
        """Of the input, given the side that the frames call for. A closer look at a small one finds more."""
        return max(usual, min(1.5 * usual, 384)) if self is Preset.ACCURATE else usual


DEFAULT_PRESET = Preset.BALANCED

_BACKBONES = {
    Preset.FAST: ("mobilenetv3_small_100.lamb_in1k", "efficientnet_lite0.ra_in1k@4"),
    Preset.BALANCED: ("mobilenetv3_large_100.ra_in1k", "efficientnet_lite0.ra_in1k"),
    Preset.ACCURATE: ("vit_small_patch14_dinov2.lvd142m@6", "vit_small_patch14_reg4_dinov2.lvd142m@6"),
}
_CAPACITIES = {
    Preset.FAST: Capacity(patches=512, dimensions=64),
    Preset.BALANCED: Capacity(),
    # A transformer shows a defect in directions along which good patches hardly vary.
    Preset.ACCURATE: Capacity(dimensions=384),
}
