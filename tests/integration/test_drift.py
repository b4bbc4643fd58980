import pytest
import yaml

from sightgate import SightgateError
from sightgate.recipe import Recipe, make_recipe
from sightgate.rules.monitors.finding import Kind
from sightgate.runtime.package import Package
from sightgate_monitor.drift.study import study_lines
from tests.monitor_streams import Stream, record, two_days


@pytest.fixture
def release(plant, model_folder):
    return plant.catalogue.publish(Recipe(line="a", model=""), Package.read_folder(model_folder))


def test_the_proposed_settings_quieten_a_lines_habits_and_still_find_its_bad_shift(plant, release):
    stream, times = two_days()
    record(plant.database, stream.decisions(release, times))
    (study,) = study_lines(plant.database, plant.catalogue, [], 30)
    (camera,) = study.cameras
    assert [(shift.start.hour, shift.frames) for shift in camera.shifts] == [(6, 1000), (14, 1000), (22, 1000)] * 2
    assert [day.frames for day in camera.days] == [3000, 3000]
    assert [round(shift.rate(Kind.REJECT_RATE), 1) for shift in camera.shifts] == [0, 0, 0, 0, 0.2, 0]
    assert [shift.moved[Kind.INPUT_SHIFT] for shift in camera.shifts] == pytest.approx([0, 1.25] * 2 + [0, 0], abs=0.25)
    assert {alert.kind for alert in study.alerts} == {"silent", "input_shift", "reject_rate"}
    assert [alert.kind for alert in study.alerts_if_proposed] == ["reject_rate"]
    pasted = make_recipe({"line": "a", "model": "m"} | yaml.safe_load(study.proposed_yaml), "pasted")
    assert pasted.monitor == study.proposed
    assert pasted.monitor.usual_reject_rate == {"main": pytest.approx(0.02, abs=0.005)}


def test_a_short_history_proposes_nothing_and_a_missing_one_is_an_error(plant, release):
    record(plant.database, Stream(30).decisions(release, two_days()[1][:30]))
    (study,) = study_lines(plant.database, plant.catalogue, ["a"], 30)
    assert (study.frames, study.proposals, study.alerts) == (30, [], [])
    with pytest.raises(SightgateError, match=r"'b' has decided no part .* are a\."):
        study_lines(plant.database, plant.catalogue, ["b"], 30)
    with pytest.raises(SightgateError, match="Give more --days"):
        study_lines(plant.database, plant.catalogue, [], 1)
