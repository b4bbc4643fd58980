"""`sightgate setup`, `sightgate ping` and `sightgate dead-letters`."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import httpx2

from sightgate.adapters.kafka import admin
from sightgate.adapters.s3 import S3Store
from sightgate.adapters.triton.client import prepare_repository
from sightgate.errors import SightgateError
from sightgate.recipe import read_recipes
from sightgate.settings import read_settings
from sightgate_station import terminal
from sightgate_station.backends import plant_backend
from sightgate_station.lineup import check_setup, with_stored_model
from sightgate_station.plant_checks import failed_servers


def run_setup(partitions: int | None, replicas: int | None, paths: Sequence[Path] = ()) -> None:
    """The recipes at `paths` are checked before the ledger changes. No folder, camera or output is touched."""
    settings, recipes = read_settings(), read_recipes(paths)
    check_setup(None, recipes, ())
    created = asyncio.run(admin.create_topics(settings, partitions, replicas))
    store = S3Store(settings)
    store.create_bucket()
    prepare_repository(store)
    with plant_backend() as backend:
        for recipe in recipes:
            with_stored_model(backend, recipe)
        backend.database.migrate()
    terminal.say(f"Created {len(created)} topic(s). The bucket {settings.s3_bucket} and the ledger are ready.")


def run_ping(urls: Sequence[str]) -> None:
    failed = failed_servers()
    for url in urls:
        try:
            answer = httpx2.get(f"{url.rstrip('/')}/health", timeout=10, trust_env=False)
            failed += [] if answer.is_success else [f"{url}: {answer.status_code} {answer.text[:200]}"]
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            failed.append(f"{url}: {error}")
    if failed:
        raise SightgateError(f"The plant is not well. {'; '.join(failed)}")
    terminal.say(f"The servers and {len(urls)} service(s) are well.")


async def run_dead_letters(*, replay: bool, discard: bool) -> None:
    if replay and discard:
        raise SightgateError("Give --replay or --discard, not both.")
    count = 0
    async for waiting in admin.dead_letters(read_settings(), replay=replay, discard=discard):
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
    terminal.say(f"{count} dead letter(s) {'replayed' if replay else 'discarded' if discard else 'waiting'}.")
