"""Which shift a moment belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo


@dataclass(frozen=True)
class Shifts:
    # Hours of the local day.
    starts: Sequence[int]
    zone: tzinfo

    def start_of(self, moment: float) -> datetime:
        """When the shift began that was running at `moment`, in seconds since the epoch."""
        local = datetime.fromtimestamp(moment, self.zone)
        begun = [hour for hour in self.starts if hour <= local.hour]
        day = local if begun else local - timedelta(days=1)
        return day.replace(hour=max(begun or self.starts), minute=0, second=0, microsecond=0, fold=0)
