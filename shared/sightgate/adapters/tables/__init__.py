"""The tables as `migrations` leaves them. Times are seconds since the epoch."""

from sightgate.adapters.tables import bridge, ledger, monitor, record, retraining, review
from sightgate.adapters.tables.base import metadata

__all__ = ["bridge", "ledger", "metadata", "monitor", "record", "retraining", "review"]
