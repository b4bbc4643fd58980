"""`sightgate setup` and `sightgate dead-letters`."""

import asyncio
import contextlib

from sightgate.adapters.database import Database
from sightgate.adapters.kafka import admin
from sightgate.adapters.s3 import S3Store
from sightgate.adapters.triton.client import prepare_repository
from sightgate.settings import read_settings
from sightgate_station import terminal


def run_setup(partitions: int, replicas: int | None) -> None:
    settings = read_settings()
    created = asyncio.run(admin.create_topics(settings, partitions, replicas))
    store = S3Store(settings)
    store.create_bucket()
    prepare_repository(store)
    with contextlib.closing(Database.postgres(settings.database_url.get_secret_value())) as database:
        database.migrate()
    terminal.say(f"Created {len(created)} topic(s). The bucket {settings.s3_bucket} and the ledger are ready.")


async def run_dead_letters(*, replay: bool) -> None:
    count = 0
    async for waiting in admin.dead_letters(read_settings(), replay=replay):
        letter, count = waiting.letter, count + 1
        terminal.print_json(
            {
                "offset": waiting.offset,
                "failed_at": letter.failed_at.ToJsonString(),
                "topic": letter.topic,
                "inspection": letter.key.decode(errors="replace") or None,
                "handler": letter.handler,
                "cause": letter.cause,
            }
        )
    terminal.say(f"{count} dead letter(s) {'replayed' if replay else 'waiting'}.")
