import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate.rules.timing import StreamClock, frames_missed, nearest


@given(st.integers(0, 9), st.floats(-0.049, 0.049))
def test_a_frame_joins_its_own_trigger_or_none(own, jitter):
    times = [0.11 * number for number in range(10)]
    assert nearest(times, times[own] + jitter, 0.05) == own
    assert nearest(times[:own] + times[own + 1 :], times[own] + jitter, 0.05) is None


@given(st.integers(65_500, 65_535) | st.integers(1, 65_535), st.integers(0, 100))
def test_missed_frames_are_counted_across_the_counters_end(before, missed):
    assert frames_missed(before, (before + missed) % 65_535 + 1) == missed


@given(st.integers(0, 50), st.floats(0, 5))
def test_a_frame_that_waited_in_a_buffer_keeps_its_time(burst, stall):
    clock, start, step = StreamClock(), 1000, 0.04
    for number in range(burst + 1):
        clock.date(number * step, start + burst * step)
        assert not clock.is_settled
    for number in range(burst + 1, burst + 5):
        clock.date(number * step, start + number * step)
    assert clock.is_settled
    stamp = (burst + 5) * step
    assert clock.date(stamp, start + stamp + stall) == pytest.approx(start + stamp, abs=0.001)
