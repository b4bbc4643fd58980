import heapq
from collections import Counter
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from sightgate.adapters.kafka.offsets import Offsets
from sightgate.rules.fairness import SLICE_SECONDS, Turns, room, to_blame

LINES = "abcd"
lines = st.sampled_from(LINES)


@given(st.lists(st.tuples(lines, st.integers(1, 40)), max_size=200), st.integers(1, 1000))
def test_a_buffer_never_overflows_and_refuses_the_fuller_line_first(offers, limit):
    used = Counter()
    for line, size in offers:
        if size <= room(line, used, limit, LINES):
            used[line] += size
            assert used[line] <= limit - used.total(), "it leaves as much as it holds"
        by_fullness = [room(name, used, limit, LINES) for name in sorted(LINES, key=used.__getitem__)]
        assert by_fullness == sorted(by_fullness, reverse=True)


def test_a_line_by_itself_has_the_whole_buffer():
    assert (room("a", {"a": 2}, 10, ["a"]), room("a", {"a": 2, "another replica's": 2}, 10, ["a"])) == (8, 2)


@given(st.dictionaries(lines, st.floats(0, 1000)))
def test_the_lines_that_wait_longest_are_refused(waited):
    blamed = to_blame(waited)
    assert bool(blamed) == any(seconds >= 1 for seconds in waited.values())
    assert all(waited[spared] < waited[line] for line in blamed for spared in set(waited) - blamed)
    assert {line for line in waited if waited[line] >= 5} <= blamed <= {line for line in waited if waited[line] >= 1}


@given(st.dictionaries(lines, st.sampled_from([0.003, 0.02, 0.5, 10]), min_size=2), st.integers(1, 8))
def test_lines_that_all_flood_get_equal_time_whatever_their_frames_cost(costs, most):
    turns, had, order = Turns(SLICE_SECONDS), dict.fromkeys(costs, 0), {line: [] for line in costs}
    for line in costs:
        for number in range(80):
            turns.put(line, number)
    while all(map(turns.waiting, costs)):
        batch = turns.take(most)
        turns.finish(batch, costs)
        assert len(batch) == 1 or sum(costs[turn.line] for turn in batch) <= SLICE_SECONDS + 1e-9
        for turn in batch:
            had[turn.line] += costs[turn.line]
            order[turn.line].append(turn.item)
        spread = max(had.values()) - min(had.values())
        assert spread <= max(costs.values()) + 1e-6 or not all(map(turns.waiting, costs))
    assert all(own == list(range(len(own))) for own in order.values())


@given(st.sampled_from([0.02, 0.5, 10]), st.integers(1, 3), st.lists(st.integers(1, 5), min_size=1, max_size=10))
def test_a_quiet_line_never_waits_for_a_flooded_ones_frames(cost, workers, gaps):
    turns, in_hand, now, costs = Turns(SLICE_SECONDS), [], 0, {"flooded": cost, "quiet": 0.001}
    for number in range(500):
        turns.put("flooded", number)

    def start_all():
        while len(in_hand) < 2 * workers and (batch := turns.take(4, is_spare=len(in_hand) >= workers)):
            heapq.heappush(in_hand, (now + sum(costs[turn.line] for turn in batch), id(batch), batch))

    start_all()
    for gap in gaps:
        turns.put("quiet", 0)
        start_all()
        assert not turns.waiting("quiet")
        assert sum(batch[0].line == "flooded" for *_, batch in in_hand) <= workers
        while (gap := gap - 1) >= 0 or any(turn.line == "quiet" for *_, batch in in_hand for turn in batch):
            now, _, batch = heapq.heappop(in_hand)
            turns.finish(batch, costs)
            start_all()


@given(st.lists(st.one_of(st.sampled_from(["fetch", "fetch", "lose", "rebalance"]), st.integers(0, 9)), max_size=60))
def test_no_commit_passes_a_record_that_is_not_handled(steps):
    offsets, in_hand, done, position, committed = Offsets(), [], set(), 0, 0
    for step in steps:
        if step == "fetch":
            in_hand.append(SimpleNamespace(topic="t", partition=0, offset=position))
            offsets.fetched(in_hand[-1])
            position += 1
        elif isinstance(step, str):
            offsets.keep_only([] if step == "lose" else [("t", 0)])
            position = committed
        elif in_hand and offsets.is_open(record := in_hand.pop(step % len(in_hand))):
            done.add(record.offset)
            offsets.handled(record)
            (committed,) = offsets.take_commits().values()
            assert done >= set(range(committed))
    if not any(step in ("lose", "rebalance") for step in steps) and not in_hand:
        assert committed == position
