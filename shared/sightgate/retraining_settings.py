"""A recipe's `retraining` block."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from sightgate.training.sources import Strategy

_Count = Annotated[int, Field(ge=0, le=1_000_000)]


class RetrainingSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    # 0 turns a trigger off.
    after_labels: _Count = 50
    every_hours: Annotated[float, Field(ge=0)] = 0
    on_drift: bool = True
    strategy: Strategy = Strategy.HEADS
    # For a first model. Later ones take theirs from the model in use.
    backbones: tuple[str, ...] = ()
    choice: Literal["uncertainty", "committee", "diversity", "mix", "random"] = "mix"
    gate_share: Annotated[float, Field(gt=0, le=0.5)] = 0.2
    widen_domain: bool = False
    review_budget: Annotated[float, Field(gt=0, le=1)] = 0.2
    shadow_parts: Annotated[int, Field(ge=1, le=10_000)] = 200
    release_alone: bool = False
