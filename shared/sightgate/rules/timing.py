"""Which part a frame shows, where only its time or its number can tell."""

import math
from collections.abc import Sequence

# Far more than two quartz clocks differ by.
_DRIFT = 0.001
_STEADY_FRAMES, _JITTER_SECONDS = 3, 0.005
# GigE Vision counts frames from 1 to this, and starts again.
_LAST_NUMBER = 65_535
_MOST_MISSED = 100


def nearest(times: Sequence[float], at: float, window: float) -> int | None:
    """The index of the trigger that a frame from the time `at` belongs to, if any."""
    within = [(abs(at - time), index) for index, time in enumerate(times) if abs(at - time) <= window]
    return min(within)[1] if within else None


def frames_missed(before: int | None, number: int) -> int:
    """Between two frames that a camera numbered. Capped, since a camera may also have started to count anew."""
    if before is None or before == number:
        return 0
    return min(_MOST_MISSED, number - before - 1 if number > before else (number - before - 1) % _LAST_NUMBER)


class StreamClock:
    """Dates a video's frames by their own stamps, so that one which waited in a buffer is not taken for new."""

    def __init__(self) -> None:
        self._least_delay, self._stamp, self._steady = math.inf, 0.0, 0

    @property
    def is_settled(self) -> bool:
        """A stream begins with a burst of old frames, each less delayed than the last."""
        return self._steady >= _STEADY_FRAMES

    def date(self, stamp: float, now: float) -> float:
        delay, step = now - stamp, stamp - self._stamp
        if not self.is_settled:
            self._steady = self._steady + 1 if step > 0 and delay > self._least_delay - _JITTER_SECONDS else 0
        self._least_delay, self._stamp = min(delay, self._least_delay + _DRIFT * max(0, step)), stamp
        return stamp + self._least_delay
