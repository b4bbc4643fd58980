import json
import math

import pytest

from sightgate.errors import SightgateError
from sightgate.progress import SILENT
from sightgate.training.budget import check_budget, choose_preset
from sightgate.training.presets import DEFAULT_PRESET, Preset
from sightgate.training.sources import candidates, split_depth

COSTS = [(Preset.FAST, 5.0), (Preset.BALANCED, 10.0), (Preset.ACCURATE, 80.0)]


def saved(folder, *presets):
    """As `sightgate backbones` lays them out."""
    for name in {split_depth(source)[0] for preset in presets for source in preset.backbones}:
        (folder / name).mkdir()
        (folder / name / "config.json").write_text(json.dumps({}))
    return folder


@pytest.mark.parametrize(("budget", "chosen"), [(5, "fast"), (79, "balanced"), (1000, "accurate")])
def test_a_budget_takes_the_dearest_preset_that_fits(budget, chosen):
    assert choose_preset(COSTS, budget, SILENT) == chosen


def test_presets_beyond_the_first_that_does_not_fit_are_never_fetched():
    costs = iter(COSTS)
    choose_preset(costs, 6, SILENT)
    assert list(costs) == COSTS[2:]


def test_a_budget_that_nothing_meets_is_refused_with_the_least_cost():
    with pytest.raises(SightgateError, match=r"4 ms a frame cannot be met.*fast about 5.0 ms"):
        choose_preset(COSTS, 4, SILENT)


@pytest.mark.parametrize("budget", [0, -1, math.nan, math.inf])
def test_a_budget_is_a_positive_number(budget):
    with pytest.raises(SightgateError, match="positive number"):
        check_budget(budget)


def test_an_unknown_preset_is_refused_with_the_known_ones():
    with pytest.raises(SightgateError, match="fast, balanced, accurate"):
        Preset("quick")


def test_only_a_budget_leaves_a_choice_of_preset():
    assert list(candidates((), None, False)) == [DEFAULT_PRESET]
    assert list(candidates((), None, True)) == list(Preset)
    assert list(candidates((), Preset.FAST, True)) == [Preset.FAST]
    assert candidates(["a", "b@3"], None, True) == {DEFAULT_PRESET: ["a", "b@3"]}


@pytest.mark.parametrize("preset", [None, *Preset])
def test_a_folder_of_every_presets_backbones_gives_each_its_own_at_their_depths(tmp_path, preset):
    wanted = preset or DEFAULT_PRESET
    found = candidates([saved(tmp_path, *Preset)], preset, False)
    assert found == {wanted: [str(tmp_path / source) for source in wanted.backbones]}


def test_a_preset_is_refused_beside_other_backbones(tmp_path):
    for given in (["a", "b"], [saved(tmp_path, Preset.FAST)]):
        with pytest.raises(SightgateError, match="--preset accurate"):
            candidates(given, Preset.ACCURATE, False)


def test_a_depth_follows_the_last_at_sign_unless_a_folder_has_that_name(tmp_path):
    (tmp_path / "net@4").mkdir()
    assert split_depth("a@b/net@4") == ("a@b/net", 4)
    assert split_depth(str(tmp_path / "net@4")) == (str(tmp_path / "net@4"), None)
