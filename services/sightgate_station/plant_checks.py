"""What can be tried of a plant's servers."""

import asyncio
import contextlib
from collections.abc import Callable
from functools import partial

from tritonclient.grpc import InferenceServerClient, InferenceServerException

from sightgate.adapters.database import Database
from sightgate.adapters.kafka.bus import KafkaBus
from sightgate.adapters.s3 import S3Store
from sightgate.settings import read_settings


def failed_servers() -> list[str]:
    """Each with its cause."""
    failed = []
    for name, check in server_checks():
        try:
            check()
        except Exception as error:  # however a client fails, its server is of no use
            failed.append(f"{name}: {error}")
    return failed


def server_checks() -> list[tuple[str, Callable[[], str]]]:
    settings = read_settings()

    async def kafka() -> str:
        async with KafkaBus(settings, []).running():
            return "has every topic"

    def store() -> str:
        bucket = S3Store(settings)
        bucket.put("check", b"")
        bucket.delete("check")
        return f"the bucket {settings.s3_bucket} can be written"

    def ledger() -> str:
        with contextlib.closing(Database.postgres(settings.database_url.get_secret_value())) as database:
            database.check()
        return "is migrated"

    def triton(replica: str) -> str:
        try:
            with contextlib.closing(InferenceServerClient(replica)) as client:
                client.is_server_live(client_timeout=5)
        except InferenceServerException as error:
            raise ConnectionError(error.message()) from error
        return "answers"

    replicas = filter(None, (settings.triton_servers or "").split(","))
    tritons = [(f"Triton {replica}", partial(triton, replica)) for replica in replicas]
    return [("Kafka", lambda: asyncio.run(kafka())), ("S3", store), ("PostgreSQL", ledger), *tritons]
