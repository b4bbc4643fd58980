"""A model's card (`model.json`): all that it says about itself, readable with no inference engine."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from sightgate.arrays import Pixels
from sightgate.errors import ModelError
from sightgate.rules.aim import Aim, EscapeBound
from sightgate.rules.cluster import Cluster
from sightgate.rules.domain import Domain, Range
from sightgate.rules.judge import Limits, Policy
from sightgate.runtime.curves import Curve, Step
from sightgate.runtime.framing import Framed, Framing
from sightgate.runtime.fusion import Fusion, MemberCalibration
from sightgate.runtime.preprocess import Size

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class MemberCard:
    backbone: str
    licence: str
    precision: Literal["fp32", "int8"]


@dataclass(frozen=True, kw_only=True)
class ViewCard:
    size: Size
    domain: Domain
    fusion: Fusion
    limits: Limits
    campaign: tuple[Curve, ...] = ()
    framing: Framing = field(default_factory=Framing)

    def prepare(self, pixels: Pixels) -> Framed:
        return self.framing(pixels, self.size)


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    # It sizes the heads, also where the backbones were the user's own choice.
    preset: str = "balanced"
    seed: int
    frames: dict[str, int]
    parts: dict[str, int]
    good_folders: list[str]
    pattern: str | None
    augmentations: list[str]
    # How the parts' shots fared when scored by heads that had not seen their part: {"good": {"pass": 97, ...}, ...}
    held_out_outcomes: dict[str, dict[str, int]]
    held_out_auroc: float | None


@dataclass(frozen=True, kw_only=True)
class ModelCard:
    members: tuple[MemberCard, ...]
    views: dict[str, ViewCard]
    bit_depth: int
    aim: Aim
    bound: EscapeBound
    training: TrainingRecord
    # The values of each declared field, such as the camera, for which the model was verified.
    metadata: dict[str, list[str]] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        return Policy(risk=self.aim.risk, bound=self.bound, max_escape_rate=self.aim.max_escape_rate)

    @property
    def knows_good(self) -> bool:
        return all(view.fusion.knows_good for view in self.views.values())

    def to_json(self) -> bytes:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1, allow_nan=False).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "ModelCard":
        card = json.loads(text)
        if card["format"] != FORMAT:
            raise ModelError(f"The model has format {card['format']}; this release reads {FORMAT}. Upgrade Sightgate.")
        return cls(
            members=tuple(MemberCard(**member) for member in card["members"]),
            views={name: _view(view) for name, view in card["views"].items()},
            bit_depth=card["bit_depth"],
            aim=Aim(**card["aim"]),
            bound=EscapeBound(**card["bound"]),
            training=TrainingRecord(**card["training"]),
            metadata=card["metadata"],
        )


def _view(view: dict[str, Any]) -> ViewCard:
    domain, fusion, limits = view["domain"], view["fusion"], view["limits"]
    members = tuple(
        MemberCalibration(**member | {"clusters": tuple(Cluster(**cluster) for cluster in member["clusters"])})
        for member in fusion["members"]
    )
    brightness = {label: Range(**own) for label, own in limits["brightness"].items()}
    return ViewCard(
        size=Size(*view["size"]),
        domain=Domain(**domain | {name: Range(**domain[name]) for name in ("width", "height", "brightness")}),
        fusion=Fusion(**fusion | {"classes": tuple(fusion["classes"]), "members": members}),
        limits=Limits(**limits | {"brightness": brightness, "familiar": Cluster(**limits["familiar"])}),
        campaign=tuple(Curve(**c | {"steps": tuple(Step(**step) for step in c["steps"])}) for c in view["campaign"]),
        framing=Framing(**{name: _frozen(value) for name, value in view.get("framing", {}).items()}),
    )


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
