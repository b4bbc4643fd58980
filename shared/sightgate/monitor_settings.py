"""A recipe's `monitor` section."""

from pydantic import BaseModel, ConfigDict


class MonitorSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
