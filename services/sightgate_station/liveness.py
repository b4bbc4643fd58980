"""Would a restart help? Not while a server is down: the handlers wait for it, and a new process could not start."""

import logging
from collections.abc import Callable

LOOK_SECONDS = 10.0
# Longer than the slowest healthy batch, which loads a model.
_LOOKS = 12

_log = logging.getLogger(__name__)


class Liveness:
    def __init__(self, stalled: Callable[[], object], failed_servers: Callable[[], object]) -> None:
        self._stalled, self._failed_servers = stalled, failed_servers
        self._stuck_for = 0

    @property
    def is_alive(self) -> bool:
        return self._stuck_for < _LOOKS

    def look(self) -> None:
        is_stuck = (handlers := self._stalled()) and not self._failed_servers()
        self._stuck_for = self._stuck_for + 1 if is_stuck else 0
        if self._stuck_for == _LOOKS:
            _log.error("%s made no progress although every server answers. Restart this process.", handlers)
