from typer.testing import CliRunner

from sightgate_station.cli import app
from tests.helpers import run


def test_the_demo_trains_and_streams_a_decision_for_every_part(tmp_path):
    done = run("demo", "--parts", "40", "--rate", "100", cwd=tmp_path)
    printed = done.stdout
    assert "/login#sg_" in done.stderr
    assert printed.count("demo: flange") == 40
    assert "Defective parts: 0 pass" in printed
    assert "blurred parts: 0 pass, 0 reject" in printed
    assert list((tmp_path / "sightgate-demo/state/store/overlays").glob("*/*.jpg"))


def test_simulated_parts_are_named_after_their_truth_and_are_new_unless_seeded(tmp_path):
    def simulate(*options):
        CliRunner().invoke(app, ["simulate", str(tmp_path), "--parts", "2", "--rate", "1000", *options])
        return sorted(path.name for path in tmp_path.iterdir())

    for _ in range(2):
        assert simulate("--seed", "7", "--defects", "0") == ["7-flange000001-good.png", "7-flange000002-good.png"]
    assert ["good" in name for name in simulate("--defects", "1")] == [False, False, True, True]
