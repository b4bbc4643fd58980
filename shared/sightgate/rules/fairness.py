"""Lines share buffers and workers. The line that floods them takes the refusals and the delay."""

from collections import defaultdict, deque
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

# A batch holds about this much work, or else a single event.
SLICE_SECONDS = 0.1
_SHORT_WAIT_SECONDS, _LONG_WAIT_SECONDS = 1.0, 5.0


def room(line: str, used: Mapping[str, int], limit: int, lines: Collection[str]) -> int:
    """How much of a shared buffer the line may add. Beside other lines, it leaves as much free as it then holds."""
    free = limit - sum(used.values())
    return free if {line} >= {*lines, *used} else (free - used.get(line, 0)) // 2


def to_blame(waited: Mapping[str, float]) -> set[str]:
    """The lines to refuse while the services are behind, given how long each line's oldest frame has waited.

    Workers take turns, so only a line that floods waits long, whether with many frames or with slow ones.
    """
    long = min(max(_SHORT_WAIT_SECONDS, max(waited.values(), default=0) / 2), _LONG_WAIT_SECONDS)
    return {line for line, seconds in waited.items() if seconds >= long}


@dataclass
class _Lane[T]:
    # What its last event took.
    cost: float
    waiting: deque[T] = field(default_factory=deque)
    in_hand: int = 0
    # The workers' time that it has had.
    used: float = 0


@dataclass(frozen=True)
class Turn[T]:
    line: str
    item: T
    charged: float


class Turns[T]:
    """A queue for each line. The line that has had least of the workers' time goes next."""

    def __init__(self, first_cost: float) -> None:
        self._lanes: dict[str, _Lane[T]] = defaultdict(lambda: _Lane(first_cost))
        self._clock, self._length = 0.0, 0

    def __len__(self) -> int:
        return self._length

    def waiting(self, line: str) -> int:
        return len(self._lanes[line].waiting)

    def put(self, line: str, item: T) -> None:
        lane = self._lanes[line]
        # A line saves up nothing while it is idle.
        lane.used = max(lane.used, self._clock)
        lane.waiting.append(item)
        self._length += 1

    def take(
        self, most: int, *, is_spare: bool = False, may_go: Callable[[str], bool] = lambda _: True
    ) -> list[Turn[T]]:
        """A spare worker serves only lines that have no worker, so that none waits for another's slow frame."""
        able = {
            line: lane
            for line, lane in self._lanes.items()
            if lane.waiting and not (is_spare and lane.in_hand) and may_go(line)
        }
        batch: list[Turn[T]] = []
        work = 0.0
        while able and len(batch) < most:
            lane = able[line := min(able, key=lambda name: able[name].used)]
            if (work := work + lane.cost) > SLICE_SECONDS and batch:
                break
            self._clock = self._clock if is_spare else max(self._clock, lane.used)
            batch.append(Turn(line, lane.waiting.popleft(), lane.cost))
            lane.used, lane.in_hand = lane.used + lane.cost, lane.in_hand + 1
            if not lane.waiting:
                del able[line]
        self._length -= len(batch)
        return batch

    def finish(self, batch: Sequence[Turn[T]], took: Mapping[str, float]) -> None:
        """`took` is the seconds an event, for the lines where that was measured."""
        for turn in batch:
            lane = self._lanes[turn.line]
            lane.cost, lane.in_hand = took.get(turn.line, lane.cost), lane.in_hand - 1
            lane.used += lane.cost - turn.charged
