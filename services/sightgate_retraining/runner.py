"""Works through the jobs, one at a time in each process, and outside every message handler."""

import asyncio
import logging
from functools import partial
from pathlib import Path

from sightgate.adapters.database import upsert
from sightgate.adapters.retry import is_outage, until_it_works
from sightgate.adapters.tables.retraining import doubts
from sightgate.errors import SightgateError
from sightgate.training.sources import Strategy
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining import candidates, jobs
from sightgate_retraining.apart import StoppedError, Watch
from sightgate_retraining.backbones import first_members
from sightgate_retraining.datasets.building import build_version
from sightgate_retraining.datasets.files import fetch
from sightgate_retraining.datasets.version import Version
from sightgate_retraining.order import Order, Trained, carry_out, report_key
from sightgate_retraining.workshop import Work, Workshop

POLL_SECONDS = 1.0
_log = logging.getLogger(__name__)


async def work_through_jobs(workshop: Workshop, folder: Path) -> None:
    """`folder` caches frames and features. Losing it costs only time."""
    while True:
        if job := await until_it_works("taking a job", partial(jobs.claim, workshop.database)):
            await _supervise(workshop, job, folder / job.line.replace(":", "+"))
        else:
            await asyncio.sleep(POLL_SECONDS)


async def _supervise(workshop: Workshop, job: jobs.Job, folder: Path) -> None:
    watch = Watch()
    running = asyncio.ensure_future(asyncio.to_thread(run_job, workshop, job, folder, watch))
    try:
        while not (await asyncio.wait([running], timeout=POLL_SECONDS))[0]:
            renew = partial(jobs.renew, workshop.database, job, watch.step, watch.share)
            if not await until_it_works("renewing a job's lease", renew):
                watch.stop()
    finally:
        watch.stop()
    if error := running.exception():
        _log.warning("The job of %s will start again: %s", job.line, error)


def run_job(workshop: Workshop, job: jobs.Job, folder: Path, watch: Watch) -> None:
    """Raises only in an outage, which leaves the job to be taken up again."""
    try:
        _train(workshop, job, folder, watch)
    except StoppedError:
        pass
    except Exception as error:
        # A file's name tells this host's disk from a server that is down.
        if is_outage(error) and not getattr(error, "filename", None):
            raise
        _log.warning("The job of %s failed: %s", job.line, error, exc_info=not isinstance(error, SightgateError))
        with workshop.database.transaction() as connection:
            jobs.finish(connection, job, jobs.FAILED, str(error))


def _train(workshop: Workshop, job: jobs.Job, folder: Path, watch: Watch) -> None:
    line, version = workshop.line(job.line), build_version(workshop, job.line, watch)
    if not version.training:
        raise SightgateError("The line has no labelled parts to learn from. Label some, or import them.")
    current = workshop.catalogue.package(line.model) if line.model else None
    order = Order(
        recipe=line.release.recipe,
        strategy=Strategy(job.strategy),
        start=current or first_members(workshop.store, line.settings.backbones, watch),
        version=version,
        items=fetch(workshop.store, version.examples, folder / "frames", watch),
        folder=folder,
    )
    trained = watch.run_apart(partial(carry_out, order))
    workshop.catalogue.keep(trained.package)
    if trained.report:
        workshop.store.put(report_key(job.id), trained.report)
    with workshop.writing(job.line) as work:
        if jobs.finish(work.connection, job, jobs.DONE, " ".join(watch.notes)):
            _send_back(work, version, trained)
            model, showing = trained.package.id, trained.showing
            candidates.put(work, job.id, model=model, against=line.model, dataset=version.id, showing=showing)


def _send_back(work: Work, version: Version, trained: Trained) -> None:
    """Likely label errors. They stay in the data set until a person answers, or the bound would flatter."""
    first_time = upsert(work.connection, doubts).on_conflict_do_nothing().returning(doubts.c.inspection)
    for example in version.training:
        is_doubted = (example.part, example.label) in trained.doubted and example.source != "import"
        if is_doubted and work.connection.execute(first_time, {"inspection": example.id}).first():
            work.events.append(
                pb.LabelDoubted(inspection=example.id, line=work.line.release.recipe.line, label=example.label)
            )
