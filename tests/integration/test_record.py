"""The hash chains, against someone who can write to the ledger."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sql

from sightgate.adapters import chain
from sightgate.adapters.tables.ledger import decisions, inspections
from sightgate.adapters.tables.record import chains, records
from sightgate.adapters.verification import export_heads, verify
from sightgate.rules.access import Identity, Role
from sightgate_decision import expiry
from sightgate_review import answers, claims

DAY = 86_400


def change(line, *statements):
    with line.plant.database.transaction() as connection:
        for statement in statements:
            connection.execute(statement)


def rows(line, table, *conditions):
    with line.plant.database.reading() as connection:
        return connection.execute(table.select().where(*conditions).order_by(*table.primary_key)).mappings().all()


def reject(line, part):
    who = Identity(name="reviewer-1", role=Role.REVIEWER, is_person=True)
    item = claims.claim_part(line.desk, who, part)
    answers.answer(line.desk, who, item.id, answers.Answer(revision=1, outcome="reject", label="pit"))
    line.pump()


@pytest.fixture
def busy(line):
    for result in ("pass", "reject", "pass", "novel"):
        line.part(result)
    reject(line, line.inspection)
    return line


@pytest.mark.parametrize("table", [decisions, records])
def test_an_edit_to_any_column_and_the_removal_of_any_row_are_found(busy, table):
    assert {row["kind"] for row in rows(busy, records)} == {"recipe", "release", "answer"}
    for row in rows(busy, table)[-3:]:
        this = table.c.sequence == row["sequence"]
        for name, value in list(row.items())[1:]:
            other = value + {str: "x", bytes: b"x"}.get(type(value), 100)
            change(busy, table.update().where(this).values({name: other}))
            assert verify(busy.plant.database).problems, name
            change(busy, table.update().where(this).values({name: value}))
        change(busy, table.delete().where(this))
        assert verify(busy.plant.database).problems
        change(busy, table.insert().values(dict(row)))
    assert verify(busy.plant.database).problems == []


def test_a_rewrite_with_fresh_hashes_is_found_only_by_an_exported_head(busy):
    database, before = busy.plant.database, rows(busy, decisions)
    exported = export_heads(database)
    busy.part("pass")
    assert verify(database, exported).problems == []
    change(busy, decisions.delete(), chains.delete().where(chains.c.name == "decisions/a"))
    assert verify(database, exported).problems == ["decisions/a: the chain is gone."]
    with database.transaction() as connection:
        forged = [
            {name: value for name, value in row.items() if name != "sequence"} | {"outcome": "pass"} for row in before
        ]
        chain.append(connection, chain.DECISIONS, forged)
    assert verify(database).problems == []
    assert verify(database, exported).problems == [
        "decisions/a: row 5 is not what it was when the heads were exported."
    ]


def test_rows_cannot_be_hidden_behind_a_checkpoint(busy):
    hidden = {"expired": 2, "checkpoint": rows(busy, decisions)[1]["hash"]}
    change(
        busy,
        decisions.delete().where(decisions.c.position <= 2),
        chains.update().where(chains.c.name == "decisions/a").values(hidden),
    )
    assert "no such expiry is on record" in verify(busy.plant.database).problems[0]


def test_writers_on_several_lines_at_once_leave_whole_chains(plant):
    def write(number):
        with plant.database.transaction() as connection:
            lines = "abc" if number % 2 else "cba"
            chain.log(
                connection, "test", *(chain.Entry(at=0.1 * number, kind="k", actor="ü", line=line) for line in lines)
            )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write, range(30)))
    findings = verify(plant.database)
    assert (findings.chains, findings.rows, findings.problems) == (3, 90, [])


def test_records_expire_in_whole_old_segments_that_nothing_needs(line, monkeypatch):
    monkeypatch.setattr(expiry, "SEGMENT", 3)
    database, labelled = line.plant.database, line.part("reject")
    reject(line, labelled)
    early = export_heads(database)
    parts = [line.part(result) for result in ("pass", "pass", "novel", "pass", "pass")]
    exported = export_heads(database)

    def left(days_later):
        line.plant.now = 1000 + days_later * DAY
        while expiry.expire(database, line.plant.store, 200):
            pass
        assert verify(database, exported).problems == []
        return [row["position"] for row in rows(line, decisions)]

    assert left(199) == [1, 2, 3, 4, 5, 6, 7]
    assert left(201) == [4, 5, 6, 7], "the second segment has an open review"
    assert verify(database, early).unchecked == ["decisions/a"]
    reject(line, parts[2])
    assert left(201) == [7, 8]
    assert {row["inspection"] for row in rows(line, inspections)} == {labelled, parts[2], parts[4]}
    change(line, sql.delete(records).where(records.c.kind == "expiry"))
    assert verify(database).problems
