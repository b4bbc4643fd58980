from types import SimpleNamespace

import pytest

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import FolderStore


@pytest.fixture
def plant(tmp_path):
    """The station's adapters, with a clock that the test sets."""
    parts = SimpleNamespace(now=1000.0, store=FolderStore(tmp_path / "store"))
    parts.database = Database(tmp_path / "ledger.sqlite", clock=lambda: parts.now)
    parts.catalogue, parts.outbox = Catalogue(parts.store), Outbox(parts.database, "test")
    yield parts
    parts.database.close()
