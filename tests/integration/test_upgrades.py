"""A release must keep running on the ledger of the next one, or a rolling upgrade and a rollback would fail."""

from contextlib import closing

import pytest
import sqlalchemy as sql
from alembic import command
from alembic.script import ScriptDirectory

from sightgate.adapters.database import Database, _alembic, breaking_changes
from sightgate.errors import SightgateError

# Earlier formats were never run beside a later one.
FIRST_WITH_ROLLBACK = 3


@pytest.fixture
def database(plant_environment):
    with closing(Database.postgres(plant_environment["SIGHTGATE_DATABASE_URL"])) as database:
        yield database


def test_each_migration_only_adds(database):
    with database.transaction() as connection:
        config = _alembic(connection)
        latest = int(ScriptDirectory.from_config(config).get_current_head())
        for format in range(FIRST_WITH_ROLLBACK, latest):
            command.upgrade(config, str(format))
            before = sql.MetaData()
            before.reflect(connection)
            command.upgrade(config, "+1")
            assert list(breaking_changes(before, connection)) == []


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("ALTER TABLE journal ADD shift text, ADD lot text NOT NULL DEFAULT ''; CREATE TABLE lots (id int)", None),
        ("DROP TABLE bookmarks", "the table bookmarks is gone"),
        ("ALTER TABLE journal RENAME digest TO sha", "journal.digest is gone"),
        ("ALTER TABLE journal ALTER deadline TYPE text", "journal.deadline is gone or has another type"),
        ("ALTER TABLE journal ADD lot text NOT NULL", "journal.lot needs a value"),
        ("CREATE UNIQUE INDEX ON journal (part)", "journal has other keys"),
    ],
)
def test_a_later_ledger_is_used_only_if_it_added(database, change, complaint):
    database.migrate()
    with database.transaction() as connection:
        connection.exec_driver_sql(f"{change}; UPDATE alembic_version SET version_num = '99'")
    for use in (database.check, database.migrate):
        if complaint:
            with pytest.raises(SightgateError, match=f"has format 99.*{complaint}"):
                use()
        else:
            use()
    with database.reading() as connection:
        assert connection.exec_driver_sql("SELECT * FROM alembic_version").scalar_one() == "99"
