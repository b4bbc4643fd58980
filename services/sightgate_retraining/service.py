"""The service has no message handler. It reads the ledger, so nothing that it does can hold up an event."""

import asyncio
from functools import partial
from pathlib import Path

from sightgate.adapters.retry import every
from sightgate_retraining.releasing import release_those_allowed
from sightgate_retraining.runner import work_through_jobs
from sightgate_retraining.shadow import Shadow
from sightgate_retraining.support import Supporter
from sightgate_retraining.triggers import start_due_jobs
from sightgate_retraining.workshop import Workshop


class Retraining:
    def __init__(self, workshop: Workshop, folder: Path) -> None:
        self._workshop, self._folder = workshop, folder

    async def run(self) -> None:
        """Until cancelled."""
        workshop, supporter = self._workshop, Supporter(self._workshop)
        try:
            await asyncio.gather(
                work_through_jobs(workshop, self._folder),
                every(5, "starting jobs", partial(start_due_jobs, workshop)),
                every(5, "releasing", partial(release_those_allowed, workshop)),
                every(1, "running in shadow", Shadow(workshop).advance),
                every(1, "proposing labels", supporter.advance),
            )
        finally:
            supporter.watch.stop()
