"""The two ways to run: a station on a folder, or a plant's replica on Kafka, S3 and PostgreSQL."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import filelock

from sightgate.adapters.bus import InProcessBus
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.inference import Inference, LocalInference
from sightgate.adapters.store import FolderStore, Store
from sightgate.errors import SightgateError
from sightgate.events.topics import Bus, Subscription

_LEDGER = "ledger.sqlite"


@dataclass(frozen=True, kw_only=True)
class Backend:
    store: Store
    database: Database
    make_bus: Callable[[Sequence[Subscription]], Bus]
    catalogue: Catalogue
    inference: Inference
    # The station's folder. A plant has none, and other processes share its servers.
    state: Path | None


def is_plant() -> bool:
    return bool(os.environ.get("SIGHTGATE_KAFKA_SERVERS"))


def existing_backend(state: Path) -> contextlib.AbstractContextManager[Backend]:
    """For commands that work beside a running station or plant."""
    if is_plant():
        return plant_backend()
    if not (state / _LEDGER).is_file():
        raise SightgateError(f"{state} is not a station's folder: it has no {_LEDGER}. Give another --state.")
    return folder_backend(state)


@contextlib.contextmanager
def station_backend(state: Path) -> Iterator[Backend]:
    state.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(state / "lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise SightgateError(f"Another station is using {state}. Stop it, or give another --state.") from error
    with lock, folder_backend(state) as backend:
        yield backend


@contextlib.contextmanager
def folder_backend(state: Path) -> Iterator[Backend]:
    with contextlib.closing(Database.sqlite(state / _LEDGER)) as database:
        database.migrate()
        store = FolderStore(state / "store")
        catalogue = Catalogue(store)
        yield Backend(
            store=store,
            database=database,
            make_bus=InProcessBus,
            catalogue=catalogue,
            inference=LocalInference(catalogue),
            state=state,
        )


@contextlib.contextmanager
def plant_backend() -> Iterator[Backend]:
    from sightgate.adapters.kafka.bus import KafkaBus
    from sightgate.adapters.s3 import S3Store
    from sightgate.adapters.triton.client import TritonInference
    from sightgate.settings import read_settings

    settings = read_settings()
    store, database = S3Store(settings), Database.postgres(settings.database_url.get_secret_value())
    catalogue, replicas = Catalogue(store), settings.triton_servers
    inference = TritonInference(replicas.split(","), store, catalogue) if replicas else LocalInference(catalogue)
    with contextlib.closing(database), contextlib.closing(inference):
        yield Backend(
            store=store,
            database=database,
            make_bus=partial(KafkaBus, settings),
            catalogue=catalogue,
            inference=inference,
            state=None,
        )
