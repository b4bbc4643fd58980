"""Waiting out a dependency that is down."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from sqlalchemy import exc

_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 2.0
_PAUSE_WHEN_BEHIND = 0.1


class ConflictError(Exception):
    """Another writer was first. The transaction is undone, and can be run again."""


def is_outage(error: Exception) -> bool:
    """Would the same work succeed later? If not, the fault lies with the event."""
    if isinstance(error, FileNotFoundError):
        return False
    lost = isinstance(error, exc.DBAPIError) and error.connection_invalidated
    return lost or isinstance(error, OSError | ConflictError | exc.OperationalError | exc.TimeoutError)


async def retry[T](
    name: str, work: Callable[[], Awaitable[T]], when: Callable[[Exception], bool] = lambda _: True
) -> T:
    pause = _FIRST_PAUSE
    while True:
        try:
            return await work()
        except Exception as error:
            if not when(error):
                raise
            if not isinstance(error, ConflictError):
                _log.warning("%s failed and will retry: %s", name, error, exc_info=not is_outage(error))
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


async def until_it_works[T](name: str, work: Callable[[], T]) -> T:
    """Run `work` off the event loop, again and again if it raises."""
    return await retry(name, partial(asyncio.to_thread, work))


async def every(seconds: float, name: str, work: Callable[[], object]) -> None:
    """`work` returns something true if more is waiting, and then runs again sooner."""
    while True:
        is_behind = await until_it_works(name, work)
        await asyncio.sleep(_PAUSE_WHEN_BEHIND if is_behind else seconds)
