"""Waiting out a dependency that is down."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
_log = logging.getLogger(__name__)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 5.0


async def until_it_works(name: str, work: Callable[[], T]) -> T:
    """Run `work` off the event loop, again and again if it raises."""
    pause = _FIRST_PAUSE
    while True:
        try:
            return await asyncio.to_thread(work)
        except Exception as error:
            _log.error("%s failed and will retry: %s", name, error, exc_info=pause == _FIRST_PAUSE)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
