from tests.helpers import run


def test_the_demo_trains_and_streams_a_decision_for_every_part(tmp_path):
    done = run("demo", "--parts", "40", "--rate", "100", cwd=tmp_path)
    printed = done.stdout
    assert "/login#sg_" in done.stderr
    assert printed.count("demo: flange") == 40
    assert "Defective parts: 0 pass" in printed
    assert "blurred parts: 0 pass, 0 reject" in printed
    assert list((tmp_path / "sightgate-demo/state/store/overlays").glob("*/*.jpg"))
