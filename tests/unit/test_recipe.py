import pytest

from sightgate import SightgateError
from sightgate.recipe import read_recipe
from tests.helpers import write


def test_folders_are_relative_to_the_recipe_and_names_stay_as_written(tmp_path):
    text = "\ufeffline: 010\r\nmodel: 2026\r\nwatch: in\r\ndeadline_seconds: 0.5\r\nmetadata: {camera: 010}"
    recipe = read_recipe(write(tmp_path / "line.yaml", text.encode()))
    assert (recipe.line, recipe.model, recipe.watch) == ("010", str(tmp_path / "2026"), tmp_path / "in")
    assert recipe.metadata == {"camera": "010"}


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("rsik: high", "rsik: not a setting"),
        ("risk: high\nrisk: standard", "repeated"),
        ("risk: low", "risk: Input should be"),
        ("risk:", "risk has no value"),
        ("deadline_seconds: 0", "deadline_seconds"),
        ("accepted_by: no", "accepted_by"),
        ("format: 2", "format"),
        ("watch: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_an_error_and_never_a_default(tmp_path, extra, cause):
    with pytest.raises(SightgateError, match=cause):
        read_recipe(write(tmp_path / "line.yaml", f"line: a\nmodel: m\n{extra}\n".encode()))
