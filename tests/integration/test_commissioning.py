import re
from pathlib import Path

import pytest
import yaml

from deploy.local.process import free_port
from deploy.local.servers import mosquitto, started
from sightgate import SightgateError
from sightgate.recipe import Recipe, make_recipe, read_recipe, read_yaml
from sightgate_station.cli import app
from sightgate_station.station import Station
from tests.cameras import simulated
from tests.helpers import write
from tests.receivers import SECRET, Mes
from tests.stations import backend_for


def sightgate(*arguments):
    app(list(map(str, arguments)), standalone_mode=False)


def marks(capsys):
    """Each check's mark, by its name."""
    return {
        name: mark
        for mark, name in re.findall(
            r"^(ok|FAILED) +(.+?): (?!model|watch|cameras|mqtt|webhooks)", capsys.readouterr().out, re.M
        )
    }


def test_init_writes_a_working_recipe_that_shows_every_setting(tmp_path, monkeypatch, model_folder, capsys):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "cam: #1 $é" / "a.png", b"")
    (tmp_path / "recipes").mkdir()
    sightgate("init", "recipes/a.yaml", "--line", "010", "--model", model_folder, "--watch", "cam: #1 $é")
    recipe = read_recipe(Path("recipes/a.yaml"))
    assert (recipe.line, recipe.model, recipe.watch.resolve()) == ("010", str(model_folder), tmp_path / "cam: #1 $é")
    sightgate("check", "recipes/a.yaml")
    assert marks(capsys) == {"010: model": "ok", "010: watch": "ok"}
    with pytest.raises(SightgateError, match="exists already"):
        sightgate("init", "recipes/a.yaml")

    sightgate("init")
    uncommented = re.sub(r"^#(?=\w|  )", "", Path("recipe.yaml").read_text(), flags=re.M)
    everything = read_yaml(write(tmp_path / "all.yaml", uncommented.encode()))
    assert set(everything) == set(Recipe.model_fields) - {"format"}
    make_recipe(everything | {"regions": None}, "test")  # it names a file


def test_check_tries_every_connection_and_names_each_that_fails(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TEST_SECRET", SECRET)
    monkeypatch.setenv("TEST_WRONG", SECRET.replace("c2ln", "AAAA"))
    port = free_port()
    with Mes() as mes, started([mosquitto(tmp_path, port, SECRET)]):
        login = {"username": "sightgate", "password": {"env": "TEST_SECRET"}}
        secrets = {"right": "TEST_SECRET", "wrong": "TEST_WRONG", "unset": "TEST_UNSET"}
        outputs = {
            "mqtt": {"url": f"mqtts://127.0.0.1:{port}", "ca_file": "ca.pem", **login},
            "webhooks": {name: {"url": mes.url, "secret": {"env": env}} for name, env in secrets.items()},
            "opcua": {"url": f"opc.tcp://127.0.0.1:{port}"},
        }
        cameras = {"good": simulated(), "typo": simulated(Gian="2"), "off": {"rtsp": f"rtsp://127.0.0.1:{free_port()}"}}
        cameras["unplugged"] = {"usb": str(tmp_path / "video0")}
        settings = {"line": "a", "watch": "gone", "cameras": cameras, "trigger": {"within_seconds": 30}}
        recipe = write(tmp_path / "a.yaml", yaml.dump(settings | {"outputs": outputs}).encode())
        with pytest.raises(SightgateError, match="7 of 11 checks failed"):
            sightgate("check", recipe)
    passed = {name for name, mark in marks(capsys).items() if mark == "ok"}
    assert passed == {"a: model", "a: cameras.good", "a: mqtt", "a: webhooks.right"}
    assert mes.taken == [{"type": "check"}]


def test_check_tries_a_plants_servers(request, tmp_path, monkeypatch, capsys):
    with backend_for("plant", request, None):
        monkeypatch.setenv("SIGHTGATE_TRITON_SERVERS", replica := f"127.0.0.1:{free_port()}")
        with pytest.raises(SightgateError, match="1 of 5"):
            sightgate("check", write(tmp_path / "a.yaml", b"line: a"))
    assert marks(capsys)[f"Triton {replica}"] == "FAILED"


@pytest.mark.parametrize("way", ["station", "plant"])
def test_a_recipe_names_a_stored_model_by_its_id(way, request, tmp_path, monkeypatch, model_folder, model, capsys):
    monkeypatch.chdir(tmp_path)
    sightgate("init", "a.yaml", "--model", f"id:{model.id}")
    with backend_for(way, request, Path("sightgate-state")) as backend:
        with pytest.raises(SightgateError, match=f"no model id:{model.id}. `sightgate model put"):
            Station(backend, [read_recipe(tmp_path / "a.yaml")])
        with pytest.raises(SightgateError, match="1 of"):
            sightgate("check", "a.yaml")
        assert "The store has no model" in capsys.readouterr().out
        sightgate("model", "put", model_folder)
        assert capsys.readouterr().out == f"id:{model.id}\n"
        sightgate("check", "a.yaml")
        assert Station(backend, [read_recipe(tmp_path / "a.yaml")]).lines["main"].card == model.card


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("rsik: high", "a.yaml, line 2: rsik: not a setting. Did you mean risk"),
        ("risk: low", "line 2: risk: Input should be"),
        ("risk: high\r\nrisk: standard", "repeated.* line 3"),
        (
            "\n# note\noutputs:\n  mqtt:\n    url: mqtt://127.0.0.1\n    topik: a",
            "line 7: outputs.mqtt.topik: .* topic",
        ),
        ("outputs:\n  mqtt: {topic: a}", "line 3: outputs.mqtt.url: Field required"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, extra, cause):
    with pytest.raises(SightgateError, match=cause):
        read_recipe(write(tmp_path / "a.yaml", f"\ufeffline: a\r\n{extra}".encode()))
