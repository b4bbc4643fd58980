"""A station or a plant inside the test's own process, which starts far sooner than `sightgate serve`."""

import contextlib

from anyio.from_thread import start_blocking_portal

from sightgate_station.backends import plant_backend, station_backend
from sightgate_station.plant_commands import run_setup
from sightgate_station.station import Station


@contextlib.contextmanager
def entered(asynchronous):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(asynchronous):
        yield


def backend_for(way, request, state):
    if way == "station":
        return station_backend(state)
    for name, value in request.getfixturevalue("plant_environment").items():
        request.getfixturevalue("monkeypatch").setenv(name, value)
    run_setup(1, None)
    return plant_backend()


@contextlib.contextmanager
def running(backend, recipe, *more_services, **options):
    """`recipe` may be a list of them."""
    recipes = recipe if isinstance(recipe, list) else [recipe]
    station = Station(backend, recipes, services=("ingest", "odd", "inference", "decision", *more_services), **options)
    with entered(station.running()):
        yield station
