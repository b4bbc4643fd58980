"""Changing a line's product."""

import hashlib
import itertools
import json

import pytest
import sqlalchemy as sql
import yaml
from alembic import command
from asyncua import ua
from fastapi.testclient import TestClient

from deploy.local.process import free_port
from sightgate.adapters import changeovers, database, lines, tables, verification
from sightgate.adapters.chain import Entry
from sightgate.adapters.inference import LocalInference
from sightgate.adapters.tables.record import records
from sightgate.errors import ModelError
from sightgate.imaging.decode import decode_image
from sightgate.recipe import Recipe, read_recipes
from sightgate.runtime.package import Package
from sightgate_ingest.following import Follower
from sightgate_ingest.intake import Arrival, Intake
from sightgate_station.api import create_app
from sightgate_station.backends import station_backend
from sightgate_station.station import Station
from tests.cameras import simulated
from tests.helpers import eventually, signed_in, write
from tests.integration.test_spool import sent
from tests.receivers import plc
from tests.stations import running

one_ledger = pytest.mark.parametrize("plant", ["folder and SQLite"], indirect=True)
_numbers = itertools.count()


class Replica:
    def __init__(self, plant, recipes, load=lambda _: None):
        self.plant, self.follower = plant, Follower(recipes, plant.database, plant.catalogue, load)
        self.intake = Intake(self.follower.lines, plant.store, plant.database, plant.outbox, plant.catalogue)

    def send(self, part=None, view="top", **more):
        """The frame's product and model, and the codes of its doubts."""
        told = {"key": (key := str(next(_numbers))), "captured_at": self.plant.now} | more
        self.receipt = self.intake.accept(Arrival(line="a", part=part or key, view=view, content=b"x", **told))
        if not (events := sent(self.plant)):
            return None
        self.frame, model = events[0].frame, self.plant.catalogue.release(events[0].frame.recipe).recipe.model
        return self.frame.product, model, *(doubt.code for doubt in events[0].doubts)


@pytest.fixture
def recipes(plant, model_folder, two_views):
    """A flange with one view, and a nut and a washer with two."""
    two = Package.read_folder(two_views[1])
    packages = {"flange": Package.read_folder(model_folder), "nut": two, "washer": Package({**two.files, "mark": b""})}
    return {name: Recipe(line="a", product=name, model=plant.catalogue.keep(own)) for name, own in packages.items()}


def order(plant, product):
    plant.now += 1
    changeovers.order(plant.database, "a", product, "reviewer-1")


def logged(ledger):
    with ledger.reading() as connection:
        rows = connection.execute(records.select().where(records.c.kind == "changeover").order_by(records.c.sequence))
        return list(map(Entry.of, rows))


def test_a_changeover_holds_at_once_on_every_replica_and_after_a_restart(plant, recipes):
    models, loaded = {name: recipe.model for name, recipe in recipes.items()}, []
    first, second = Replica(plant, [*recipes.values()], loaded.append), Replica(plant, [*recipes.values()])
    assert first.send()[1:] == (None, "changeover"), "nobody has chosen"
    for product in ("flange", "nut"):
        order(plant, product)
        assert second.send() == first.send() == (product, None, "changeover")
        assert models[product] not in loaded
        first.follower.follow()
        # The second never looks for news.
        assert (loaded[-1], second.send(), first.send()) == (models[product], *[(product, models[product])] * 2)
    assert Replica(plant, [*recipes.values()]).send() == ("nut", models["nut"])
    assert first.send(product="nut") == ("nut", models["nut"])
    assert first.send(product="flange") == ("nut", None, "wrong_product")
    assert first.send(captured_at=plant.now - 1) == ("nut", None, "changeover"), "it waited in a folder or a spool"

    done = [entry for entry in logged(plant.database) if entry.details["state"] == "done"]
    assert [(e.actor, e.details["from"], e.details["to"]) for e in done] == [
        ("reviewer-1", "", "flange"),
        ("reviewer-1", "flange", "nut"),
    ]
    assert done[-1].details["recipe"] == first.follower.lines["a"].version
    assert verification.verify(plant.database).problems == []

    # Started without the recipe, it does not fall back on another.
    assert Replica(plant, [recipes["flange"]]).send()[1:] == (None, "changeover")
    assert Replica(plant, [*recipes.values()]).send() == ("nut", models["nut"])
    assert Replica(plant, [Recipe(line="a", model=models["flange"])]).send() == ("", models["flange"])


@one_ledger
def test_a_frame_costs_no_statement_for_the_changeover(plant, recipes):
    replica, statements = Replica(plant, [recipes["flange"]]), []
    replica.send()
    sql.event.listen(plant.database._engine, "before_cursor_execute", lambda *told: statements.append(told[2]))
    replica.send()
    assert [text.split(" (")[0] for text in statements if "changeovers" in text] == ["INSERT INTO journal"]


@one_ledger
def test_a_failed_changeover_holds_every_part_until_it_is_ordered_again(plant, recipes):
    broken = {recipes["nut"].model}

    def load(model):
        if model in broken:
            raise ModelError("it fails its self-test.")

    Replica(plant, [recipes["flange"]])
    replica = Replica(plant, [*recipes.values()], load)
    assert replica.send() == ("flange", recipes["flange"].model), "the only product stays in force beside new ones"
    order(plant, "nut")
    replica.follower.follow()
    for each in (replica, Replica(plant, [*recipes.values()], load)):
        assert each.send() == ("nut", None, "changeover")
    assert "self-test" in logged(plant.database)[-1].details["fault"]
    broken.clear()
    order(plant, "nut")
    replica.follower.follow()
    assert replica.send() == ("nut", recipes["nut"].model)


@one_ledger
def test_a_part_in_flight_keeps_its_stamp_and_ids_belong_to_a_product(plant, recipes):
    replica, nut = Replica(plant, [*recipes.values()]), ("nut", recipes["nut"].model)

    def change_to(product):
        order(plant, product)
        replica.follower.follow()

    change_to("flange")
    replica.send("1", key="retried")
    flange = replica.receipt
    change_to("nut")
    assert (replica.send("1", key="retried"), replica.receipt) == (None, flange)
    assert replica.send("1") == replica.send("2") == nut
    taken_at = plant.now
    change_to("washer")
    assert replica.send("1", "bottom", captured_at=taken_at) == nut
    assert replica.frame.inspection != flange.inspection
    assert not replica.frame.earlier_inspections
    assert replica.send("2", "bottom") == (*nut, "changeover"), "it may show the next product's part"
    washer = replica.send("3")
    assert replica.send("3", "bottom", captured_at=taken_at) == (*washer, "changeover"), "it may show the nut 3"
    replica.send("4")
    change_to("flange")
    assert replica.send("4", "bottom") == (*washer, "changeover"), "the flange's model has only one view"
    assert replica.send("1") == ("flange", recipes["flange"].model)
    assert replica.frame.earlier_inspections == [flange.inspection]


def test_a_ledger_of_format_4_migrates_and_its_release_can_go_on_writing(plant):
    def write_as_format_4(line):
        with plant.database.transaction() as connection:
            for table in (old.tables[name] for name in ("lines", "journal", "inspections", "outbox", "alerts")):
                blank = {str: line, bytes: b"", bool: False, int: len(line), float: 0}
                given = [column for column in table.c if not column.nullable and column.name != "sequence"]
                row = {column.name: blank[column.type.python_type] for column in given}
                connection.execute(table.insert(), row | ({"recipe": version} if table.name == "lines" else {}))

    with plant.database.transaction() as connection:
        tables.metadata.drop_all(connection)
        connection.exec_driver_sql("DELETE FROM alembic_version")
        command.upgrade(database._alembic(connection), "4")
        (old := sql.MetaData()).reflect(connection)
    stored = json.dumps(Recipe(line="a").model_dump(mode="json", exclude={"product"}), separators=(",", ":"))
    version = hashlib.sha256(stored.encode()).hexdigest()[:16]
    write_as_format_4("a")
    plant.database.migrate()
    write_as_format_4("meanwhile")
    with plant.database.transaction() as connection:
        assert lines.product(connection, "a").recipe == version
        connection.execute(tables.ledger.outbox.delete())
    replica = Replica(plant, [Recipe(line="a")])
    assert (replica.send(), replica.frame.recipe, logged(plant.database)) == (("", None, "no_model"), version, [])


def test_a_program_a_person_and_the_plc_change_a_running_line_over(tmp_path, monkeypatch, model_folder, examples):
    url, load, broken = f"opc.tcp://127.0.0.1:{free_port()}", LocalInference.load, set()

    def unlucky(inference, model):
        if model in broken:
            raise ModelError("it fails its self-test.")
        return load(inference, model)

    monkeypatch.setattr(LocalInference, "load", unlucky)
    shared = {
        "line": "a",
        "outputs": {"opcua": {"url": url}},
        "trigger": {"within_seconds": 30, "transfer_seconds": 30},
    }
    recipes = [
        Recipe(product=name, model=model and str(model), cameras={"top": simulated(Width=width)}, **shared)
        for name, model, width in (("flange", model_folder, "64"), ("new", None, "32"))
    ]

    def inspect(route="frames", **params):
        receipt = machine.post(f"/lines/a/{route}", content=examples["pass"].read_bytes(), params=params).json()
        result = gate.take()
        assert result["JobId"] == receipt["inspection"]
        told = machine.get(f"/inspections/{result['JobId']}").json()
        assert (result["ProductId"], result["Ok"]) == (told["product"], told["outcome"] == "pass")
        return told if route == "triggers" else (told["product"], *(text.split(":")[0] for text in told["reasons"]))

    def width():
        eventually(lambda: station.is_ready("a"))
        key = inspect("triggers")["frames"][0]["image"].removeprefix("/objects/")
        return decode_image(backend.store.get(key)).shape[1]

    def prepare(product):
        gate.node("PrepareProductId").write_value(product, ua.VariantType.String)
        gate.node("PrepareProduct").write_value(True)
        eventually(lambda: gate["PrepareProductAck"])
        answer = gate.read("PrepareProductError", "PreparedProductId")
        gate.node("PrepareProduct").write_value(False)
        assert not gate["PrepareProductAck"]
        return tuple(answer.values())

    with (
        station_backend(tmp_path) as backend,
        running(backend, recipes, "bridge", "review") as station,
        plc(url, "a") as gate,
    ):
        app = create_app(station)
        machine, person = (TestClient(app, headers=signed_in(tmp_path, role, role)) for role in ("camera", "reviewer"))
        assert (machine.get("/lines/a/ready").status_code, inspect()[1:]) == (503, ("changeover",))
        answer = machine.put("/lines/a/product", json={"product": "flange"})
        assert (answer.status_code, inspect(), width()) == (200, ("flange",), 64)
        assert inspect(product="new") == ("flange", "wrong_product")
        answer = machine.put("/lines/a/product", json={"product": "flnge"})
        assert (answer.status_code, "are flange, new" in answer.text, inspect()) == (404, True, ("flange",))

        assert person.post("/api/lines/a/changeover", json={"product": "new"}).status_code == 200
        assert (inspect(), width()) == (("new", "no_model"), 32)
        eventually(lambda: gate["PreparedProductId"] == "new")

        assert (prepare("flange  "), inspect()) == ((0, "flange"), ("flange",))
        assert gate["PreparedInternalId"] == machine.get("/lines/a/product").json()["recipe"]
        assert (prepare("unheard of"), gate["Ready"], inspect()[1:]) == ((1, ""), False, ("changeover",))
        broken.add(Package.read_folder(model_folder).id)
        assert (prepare("flange"), gate["Ready"], inspect()) == ((2, ""), False, ("flange", "changeover"))
        answer = person.post("/api/lines/a/changeover", json={"product": "flange"})
        assert (answer.status_code, "self-test" in answer.text) == (409, True)
        broken.clear()
        assert prepare("flange") == (0, "flange")
        eventually(lambda: gate["Ready"])
        done = [entry.actor for entry in logged(backend.database) if entry.details["state"] == "done"]
        assert done == ["camera", "reviewer", *["the PLC (OPC UA)"] * 2]


def test_an_edited_or_added_recipe_is_taken_up_and_a_bad_one_changes_nothing(tmp_path, caplog):
    def save(name, **settings):
        write(tmp_path / "recipes" / f"{name}.YML", yaml.dump({"line": "a", "product": name} | settings).encode())

    def after(name, **settings):
        caplog.clear()
        save(name, **settings)
        for _ in range(3):
            station._reloader.look()
        with backend.database.reading() as connection:
            return station.lines["a"].recipe.deadline_seconds, changeovers.describe(connection, "a")["products"]

    save("flange")
    with station_backend(tmp_path / "state") as backend:
        station = Station(backend, read_recipes([tmp_path / "recipes"]))
        assert after("flange", deadline_seconds=2) == (2, ["flange"])
        assert after("nut") == (2, ["flange", "nut"])
        for edit, cause in (
            ({"dedline_seconds": 3}, "line 1: dedline_seconds: not a setting"),
            ({"model": "gone"}, "is not a model"),
            ({"product": "flnge"}, "runs flange"),
            ({"line": "b"}, "needs a restart"),
        ):
            assert after("flange", **edit) == (2, ["flange", "nut"])
            assert caplog.text.count(cause) == 1
        assert after("flange") == (60, ["flange", "nut"])
