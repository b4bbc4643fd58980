from types import SimpleNamespace

import pytest

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.s3 import S3Store
from sightgate.adapters.store import FolderStore
from sightgate.runtime.package import Package
from tests.helpers import settings_of
from tests.line import Line


@pytest.fixture(params=["folder and SQLite", "S3 and PostgreSQL"])
def plant(request, tmp_path):
    """Each pair of store and ledger in turn, with a clock that the test sets."""
    parts = SimpleNamespace(now=1000.0)
    if "S3" in request.param:
        settings = settings_of(request.getfixturevalue("plant_environment"))
        parts.store, parts.database = S3Store(settings), Database.postgres(settings.database_url.get_secret_value())
        parts.store.create_bucket()
    else:
        parts.store, parts.database = FolderStore(tmp_path / "store"), Database.sqlite(tmp_path / "ledger.sqlite")
    parts.database.migrate()
    parts.database.now = lambda _: parts.now
    parts.catalogue, parts.outbox = Catalogue(parts.store), Outbox(parts.database, "test")
    yield parts
    parts.database.close()


@pytest.fixture
def line(plant, two_views):
    return Line(plant, Package.read_folder(two_views[1]))
