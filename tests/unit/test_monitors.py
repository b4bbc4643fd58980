import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from sightgate import SightgateError
from sightgate.monitor_settings import Actions, MonitorSettings
from sightgate.recipe import make_recipe
from sightgate.rules.monitors.finding import Kind
from sightgate.rules.monitors.pulse import Pulse
from sightgate.rules.monitors.watch import Terms, Watch
from tests.monitor_streams import BRIGHTNESS, FEATURE, NOVELTY, RANGES, SHARPNESS, Stream

SEEDS = st.integers(0, 2**32)
few = settings(max_examples=8)


def kinds(findings):
    return [found.kind for _, found in findings]


def only(kind, findings):
    (one,) = [(at, found) for at, found in findings if found.kind == kind]
    return one


@few
@given(SEEDS, st.sampled_from([0, 0.001, 0.02, 0.4]), st.sampled_from([0, 0.03, 0.6]))
def test_a_steady_line_raises_nothing_whatever_its_rates(seed, reject_rate, review_rate):
    assert Stream(6000, seed, reject_rate, review_rate).findings() == []


@few
@given(SEEDS)
def test_wild_frames_and_constant_signals_raise_nothing(seed):
    stream = Stream(4000, seed)
    stream.values[stream.rng.random(4000) < 0.01] *= 1e6
    stream.values[:, SHARPNESS] = 2
    assert stream.findings() == []


def test_runs_of_like_parts_raise_nothing():
    stream = Stream(5000, reject_rate=0.05)
    for name in ("chance", "reject_rate", "review_rate", "values"):
        setattr(stream, name, getattr(stream, name).repeat(6, axis=0))
    assert stream.findings() == []


@few
@given(
    SEEDS, st.sampled_from([(BRIGHTNESS, Kind.INPUT_SHIFT), (NOVELTY, Kind.SCORE_SHIFT), (FEATURE, "feature_shift")])
)
def test_a_lasting_step_raises_one_alert_of_its_kind_and_no_forecast(seed, moved):
    stream = Stream(6000, seed)
    stream.values[2000:, moved[0]] -= 6
    ((at, found),) = stream.findings()
    assert found.kind == moved[1]
    assert 2000 < at <= 2300
    assert "fallen" in found.text
    assert found.chart.values[-1] < found.chart.limits["usual"]


def test_a_shift_is_reported_again_only_after_it_has_ended_or_become_usual():
    stream = Stream(21_000)
    stream.values[2000:3000, BRIGHTNESS] += 6
    stream.values[6000:, BRIGHTNESS] += 6
    stream.values[19_000:, BRIGHTNESS] += 6
    assert [at // 1000 for at, _ in stream.findings()] == [2, 6, 19]


def test_a_shift_below_the_stated_size_is_left_alone():
    stream = Stream(5000)
    stream.values[2000:, FEATURE] += 2
    assert kinds(stream.findings()) == [Kind.FEATURE_SHIFT]
    assert stream.findings(min_shift=2) == []


@pytest.mark.parametrize(("change", "expected"), [(1, []), (8, [Kind.INPUT_SHIFT])])
def test_on_a_very_even_product_a_shift_must_also_be_large_enough_to_matter(change, expected):
    stream = Stream(2500)
    stream.values[:, BRIGHTNESS] = stream.rng.normal(100, 0.01, 2500)
    stream.values[2000:, BRIGHTNESS] += change
    assert kinds(stream.findings()) == expected


def test_a_reject_rate_that_triples_is_found_within_600_parts_as_a_median():
    delays = []
    for seed in range(15):
        stream = Stream(7000, seed)
        stream.reject_rate[5000:] = 0.06
        delays.append(only(Kind.REJECT_RATE, stream.findings())[0] - 5000)
    assert min(delays) > 0
    assert np.median(delays) <= 600


def test_a_rate_is_reported_again_when_it_rises_further_or_returns_after_a_recovery():
    stream = Stream(14_000)
    stream.review_rate[3000:5000], stream.review_rate[5000:7000], stream.review_rate[11_000:] = 0.2, 0.9, 0.2
    assert [(at // 1000, found.kind) for at, found in stream.findings()] == [(n, Kind.REVIEW_RATE) for n in (3, 5, 11)]


def test_fewer_rejects_are_suspicious_and_fewer_holds_are_not():
    stream = Stream(6000, reject_rate=0.05, review_rate=0.2)
    stream.reject_rate[3000:] = stream.review_rate[3000:] = 0
    ((_, found),) = stream.findings()
    assert "reject rate fell" in found.text


def test_a_stated_rate_shows_a_line_that_is_bad_from_its_first_frame():
    stream = Stream(2000, reject_rate=0.08)
    assert stream.findings() == stream.findings(usual_reject_rate={"another view": 0.02}) == []
    assert kinds(stream.findings(usual_reject_rate={"main": 0.02})) == [Kind.REJECT_RATE]


@pytest.mark.parametrize("period", [2, 3, 10, 40, 100])
def test_a_swing_is_reported_once_with_its_period(period):
    stream = Stream(5000)
    stream.values[2000:, BRIGHTNESS] += 4 * np.cos(2 * np.pi * np.arange(3000) / period)
    ((at, found),) = stream.findings()
    assert found.kind == Kind.OSCILLATION
    assert 2000 < at <= 2750
    assert int(found.text.split("every ")[1].split()[0]) == pytest.approx(period, rel=0.15)


@few
@given(SEEDS, st.sampled_from([0, 2500]), st.sampled_from([2000, 20_000]), st.sampled_from([-1, 1]))
def test_a_fade_is_forecast_once_in_good_time(seed, start, length, way):
    """By its end the outermost twentieth of the frames has reached the limit."""
    stream = Stream(start + length, seed)
    stream.values[start:, BRIGHTNESS] += np.linspace(0, way * (20 - 1.64 * 2), length)
    at, found = only(Kind.FORECAST, stream.findings())
    left = start + length - at
    assert left >= 300
    assert found.text.startswith("Brightness leaves the domain in about ")
    assert int(found.text.split("(")[1].split()[0].replace(",", "")) == pytest.approx(left, rel=0.5)
    assert found.chart.limits == {"limit": 100 + 20 * way}


def test_a_trend_towards_no_limit_or_a_far_one_is_not_forecast():
    stream = Stream(4000)
    stream.values[:, SHARPNESS] += np.linspace(0, 3, 4000)
    stream.values[:, BRIGHTNESS] -= np.linspace(0, 5, 4000)
    assert Kind.FORECAST not in kinds(stream.findings())


def test_a_watch_that_is_stored_between_blocks_finds_the_same():
    stream, stored = Stream(3500), TypeAdapter(Watch)
    stream.values[1500:, BRIGHTNESS] -= np.linspace(0, 20, 2000)
    stream.values[1500:, SHARPNESS] += 0.05 * np.cos(np.arange(2000))
    stream.reject_rate[2000:] = 0.3
    state, found = stored.dump_json(Watch()), []
    for block in stream.blocks():
        watch = stored.validate_json(state)
        found += watch.step(block, Terms(view="main", settings=MonitorSettings(), ranges=RANGES))
        state = stored.dump_json(watch)
    assert found == [finding for _, finding in stream.findings()]
    assert {one.kind for one in found} == {Kind.INPUT_SHIFT, Kind.OSCILLATION, Kind.FORECAST, Kind.REJECT_RATE}


def frozen_at(pictures, passed=False, **stated):
    pulse, chosen = Pulse(), MonitorSettings(**stated)
    return [n for n, picture in enumerate(pictures) if pulse.beat(picture, n, chosen, passed=passed, now=n)]


@given(st.integers(1, 4), st.integers(1, 10))
def test_a_camera_that_repeats_a_few_buffers_is_frozen_once(buffers, frames):
    assert frozen_at("xyz" + "abcd"[:buffers] * 50, frozen_frames=frames) == [3 + buffers + frames - 1]


def test_a_picture_sent_twice_and_frames_with_no_picture_are_no_freeze():
    assert frozen_at("aabbccddee") == frozen_at([""] * 20) == []


def test_a_frozen_camera_whose_parts_pass_again_is_reported_again_if_that_should_stop_the_line():
    assert frozen_at("a" * 20, passed=True) == [5, 16]
    assert frozen_at("a" * 20, passed=True, actions={"frozen": "alert"}) == [5]
    assert frozen_at(["a"] * 6 + [str(n) for n in range(20)] + ["a"] * 6) == [5, 31]


def test_patience_follows_the_pace_and_a_weekend_hardly_moves_it():
    pulse, defaults = Pulse(), MonitorSettings()
    for number, at in enumerate([*range(0, 6000, 60), 200_000]):
        assert (pulse.patience(defaults) is None) == (number < 20)
        pulse.beat("", at, defaults, passed=True, now=at)
    assert 30 * 60 <= pulse.patience(defaults) < 40 * 60
    assert Pulse().patience(MonitorSettings(silent_seconds=5)) == 5


def test_every_kind_has_an_action_and_a_mistaken_setting_is_named():
    assert set(Actions.model_fields) == set(Kind)
    with pytest.raises(SightgateError, match=r"monitor\.actions\.frozen: Input should be 'ignore', 'alert'"):
        make_recipe({"line": "a", "model": "m", "monitor": {"actions": {"frozen": "stop"}}}, "line.yaml")
