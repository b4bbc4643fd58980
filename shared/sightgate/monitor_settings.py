"""A recipe's `monitor` section."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Action = Literal["ignore", "alert", "audit", "hold"]
_Rate = Annotated[float, Field(gt=0, lt=1)]
LARGEST_MIN_SHIFT = 3.0


class Actions(BaseModel):
    """What each kind of alert does. Where passes may have become less reliable, more of them are audited."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    frozen: Action = "hold"
    silent: Action = "alert"
    reject_rate: Action = "audit"
    review_rate: Action = "alert"
    input_shift: Action = "audit"
    feature_shift: Action = "audit"
    score_shift: Action = "audit"
    oscillation: Action = "alert"
    forecast: Action = "alert"


class MonitorSettings(BaseModel):
    """What is None or missing is learned from the camera's frames."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    actions: Actions = Actions()
    frozen_frames: Annotated[int, Field(ge=1)] = 5
    silent_seconds: Annotated[float, Field(ge=1)] | None = None
    learning_frames: Annotated[int, Field(ge=500, le=10_000)] = 1000
    # In standard deviations.
    min_shift: Annotated[float, Field(ge=0.5, le=LARGEST_MIN_SHIFT)] = 0.75
    rate_factor: Annotated[float, Field(ge=1.5)] = 2.0
    # By view.
    usual_reject_rate: dict[str, _Rate] = {}
    usual_review_rate: dict[str, _Rate] = {}
    warn_frames: Annotated[int, Field(ge=100, le=100_000)] = 1000
