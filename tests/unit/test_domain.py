import dataclasses
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sightgate.errors import SightgateError
from sightgate.rules.domain import CHECKS, FrameStats, Range, check_domain, check_metadata, fit_domain
from sightgate.runtime.curves import Curve, Step
from sightgate.runtime.preprocess import Size, measure
from sightgate.simulator.parts import draw_part
from sightgate.training.augment import degrade
from sightgate.training.degrade import SWEEPS, sweeps_of
from sightgate.v1 import events_pb2 as pb


def stats(**changes):
    return FrameStats(**{"width": 1280, "height": 1024, "chroma": 0.0, "brightness": 120.0, "sharpness": 2.0} | changes)


STEADY = [stats(brightness=level) for level in range(110, 130)]
any_stats = st.builds(
    stats,
    width=st.integers(1, 9000),
    chroma=st.floats(0, 99),
    **{name: st.floats(-2, 2) if check.offset is None else st.floats(0, 255) for name, check in CHECKS.items()},
)


@given(st.lists(any_stats, min_size=1, max_size=5))
def test_the_domain_holds_every_frame_that_it_was_fitted_on(frames):
    domain = fit_domain(frames)
    assert not any(check_domain(frame, domain) for frame in frames)


@pytest.mark.parametrize(
    ("change", "codes"),
    [
        ({"width": 1281}, ["size"]),
        ({"chroma": 20.0}, ["channels"]),
        ({"brightness": 60.0}, ["brightness"]),
        ({"brightness": 200.0}, ["brightness"]),
        ({"sharpness": 1.2}, ["blur"]),
        ({"sharpness": 9.0}, []),
        ({"light_across": 1.0, "light_down": -1.0}, ["uneven_light"]),
        ({"brightness": 90.0, "red": 0.5}, ["colour_cast", "brightness"]),
        *(({name: math.nan}, [check.code]) for name, check in CHECKS.items()),
    ],
)
def test_each_cause_is_named_once_and_the_likeliest_first(change, codes):
    assert [reason.code for reason in check_domain(stats(**change), fit_domain(STEADY))] == codes


def test_every_statistic_has_a_range_and_a_field_on_the_wire():
    names = {field.name for field in dataclasses.fields(FrameStats)}
    ranges = fit_domain(STEADY).ranges()
    assert set(ranges) == names - {"width", "height", "chroma"}
    assert names == set(pb.FrameStats.DESCRIPTOR.fields_by_name)
    assert (ranges["sharpness"].high, ranges["noise"].low) == (math.inf, -math.inf)


@given(st.floats(0.5, 2))
def test_a_limit_lies_where_the_borne_change_takes_the_brightest_frames(change):
    domain = fit_domain(STEADY, {"brightness": Range(-change, 0.0)})
    assert domain.brightness.low + 1 == pytest.approx(129 * math.exp(-change))
    assert domain.brightness.high == fit_domain(STEADY).brightness.high


def test_the_domain_takes_in_drawn_defects_and_all_of_them_if_it_has_no_others():
    flawed = [stats(red=red / 1000) for red in range(99)] + [stats(red=5.0)]
    assert 0.09 < fit_domain(STEADY, None, flawed).ranges()["red"].high < 0.1
    assert 5.0 in fit_domain(STEADY, None, flawed, good_only=True).ranges()["red"]


@pytest.mark.parametrize(
    ("counts", "borne"), [([(8, 0, 0), (7, 1, 0)], 2), ([(8, 0, 0), (6, 2, 0)], 1), ([(7, 0, 1), (8, 0, 0)], 0)]
)
def test_a_sweep_is_borne_until_the_first_wrong_decision_or_many_holds(counts, borne):
    steps = tuple(Step(level=1, right=right, held=held, wrong=wrong) for right, held, wrong in counts)
    assert Curve(fault="", unit="", steps=steps).borne == borne


@pytest.mark.parametrize("sweep", SWEEPS, ids=lambda sweep: sweep.name)
def test_each_sweep_moves_its_own_statistic_the_way_that_it_says(sweep):
    frame = draw_part(np.random.default_rng(0), side=128).pixels
    if sweep.code == "rotation":  # a flange looks the same at any angle
        frame = np.ascontiguousarray(frame[:, 64:65].repeat(128, axis=1))
    before, after = (measure(pixels, Size.of(frame)) for pixels in (frame, sweep.apply(frame, sweep.levels[2], 0)))
    name = sweep.stats[0]
    change = CHECKS[name].scaled(getattr(after, name)) - CHECKS[name].scaled(getattr(before, name))
    assert (change < -CHECKS[name].unit and sweep.lowers) or (change > CHECKS[name].unit and sweep.raises)


@pytest.mark.parametrize("level", [0, 255])
def test_a_blank_frame_has_finite_statistics(level):
    assert all(map(math.isfinite, dataclasses.astuple(measure(np.full((48, 48, 3), level, np.uint8), Size(1, 1)))))


@given(st.integers(0, 2**32), st.sampled_from(["position", "rotation"]))
def test_marks_follow_a_defect_that_an_augmentation_moves(seed, code):
    frame = np.zeros((64, 64, 3), np.uint8)
    frame[10:20, 40:50] = 255
    moved, marked = degrade(frame, frame[..., 0] > 0, sweeps_of([code]), np.random.default_rng(seed))
    assert marked.any()
    assert np.count_nonzero(marked != (moved[..., 0] > 127)) <= 2


def test_an_unknown_augmentation_is_refused_with_the_list():
    with pytest.raises(SightgateError, match=r"'light'.*uneven_light"):
        sweeps_of(["light"])


@pytest.mark.parametrize(
    ("declared", "complete", "cause"),
    [
        ({"camera": "left", "shift": "night"}, True, None),
        ({"Camera": "left"}, True, None),
        ({"camera": "top"}, False, "the camera is 'top', but this model was verified for 'left', 'right'"),
        ({"camera": "left", "CAMERA": "top"}, True, "the camera is 'top'"),
        ({}, True, "no camera is declared"),
        ({}, False, None),
    ],
)
def test_metadata_must_be_what_the_model_was_verified_for(declared, complete, cause):
    reasons = check_metadata(declared, {"camera": ["left", "right"]}, complete=complete)
    assert [cause in reason.text for reason in reasons] == ([True] if cause else [])
