"""Each page's queries on a ledger of 10,000 decisions with 100 open reviews, and on one with 100 times as much."""

import itertools
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psycopg
import sqlalchemy as sql

import sightgate
from deploy.local.servers import running_servers
from sightgate.adapters import tables
from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.database import Database
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.outbox import Outbox
from sightgate.adapters.store import FolderStore
from sightgate.rules.access import Identity, Role
from sightgate_review import answers, claims, collect, history, overview, parts, service
from sightgate_review.pictures import Pictures
from tests.benchmarks.common import report
from tests.helpers import write_view_set
from tests.line import Line

DECISIONS, ANSWERED, OPEN, GROWTH = 10_000, 500, 100, 100
START, ROUNDS = 1.8e9, 25
WHO = Identity(name="reviewer-1", role=Role.ENGINEER, is_person=True)


def scaling(_, scratch):
    write_view_set(scratch / "pages-data")
    package = sightgate.train(
        scratch / "pages-data", scratch / "pages-model", pattern="{part}_{view}", input_size=96
    ).package
    _compare("SQLite", [Database.sqlite(scratch / f"{size}.sqlite") for size in ("small", "large")], package, scratch)
    with tempfile.TemporaryDirectory() as folder, running_servers(Path(folder)) as servers:
        url = servers.settings["SIGHTGATE_DATABASE_URL"]
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CREATE DATABASE large")
        _compare(
            "PostgreSQL",
            [Database.postgres(url), Database.postgres(url.rpartition("/")[0] + "/large")],
            package,
            scratch,
        )


def _compare(name, databases, package, scratch):
    small, large = (_fill(database, package, scratch) for database in databases)
    _grow(large)
    for lines in (small, large):
        if name == "PostgreSQL":  # autovacuum would have, long before
            with lines[0].plant.database.transaction() as connection:
                connection.exec_driver_sql("ANALYZE")
        print(
            f"{name}: {lines[0].count(tables.ledger.decisions)} decisions, {lines[0].count(tables.review.items)} open"
        )
    for (page, one), other in zip(_pages(small).items(), _pages(large).values(), strict=True):
        before, after = 1000 * np.min([[_seconds(one), _seconds(other)] for _ in range(ROUNDS)], axis=0)
        report(
            f"  {page}", f"{before:.1f} ms to {after:.1f} ms = {after / before:.2f}", "2 or less", after <= 2 * before
        )
    for database in databases:
        database.close()


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _pages(lines):
    desk, line = lines[0].desk, lines[0].name
    pictures = Pictures(FrameReader(desk.store, desk.catalogue))
    recently = datetime.fromtimestamp(START + 5, UTC)

    def review(pile, line=None):
        return parts.for_review(desk, pictures, claims.claim_next(desk, WHO, pile, line, []))

    def answer():
        item = claims.claim_next(desk, WHO, "hold", None, [])
        answers.answer(desk, WHO, item.id, answers.Answer(revision=1, outcome="reject", label="pit"))

    def search(**wanted):
        return lambda: history.search(desk.database, history.Search(**wanted))

    return {
        "Lines": lambda: overview.all_lines(desk),
        "queue sizes, on every page": lambda: overview.queues(desk),
        "Review": lambda: review("hold"),
        "Review, one line": lambda: review("hold", line),
        "Review, an answer": answer,
        "Audit": lambda: review("audit"),
        "Collect": lambda: collect.claim_sheet(desk, WHO, lines[-1].name),
        "overdue sweep": lambda: service.tidy(desk),
        "a part's story": lambda: parts.story(desk, pictures, f"{line}1"),
        "History": search(),
        "History, older": search(after=f"{START + 3}_1"),
        "History by part": search(part=f"part-{line}7"),
        "History by part and line": search(part=f"part-{line}7", line=line),
        "History by line": search(line=line),
        "History by outcome": search(outcome="reject"),
        "History by time": search(until=recently),
        "History by line, outcome and time": search(line=line, outcome="review", until=recently),
        "History by reviewer": search(reviewer=WHO.name),
        "History by reviewer, line and outcome": search(reviewer=WHO.name, line=line, outcome="reject"),
        "History by reviewer and part": search(reviewer=WHO.name, part=f"part-{line}7"),
        "History by reviewer and line, no match": search(reviewer=WHO.name, line=lines[-1].name),
        "History by reviewer and outcome, no match": search(reviewer=WHO.name, outcome="review"),
        "History, no match": search(line=lines[-1].name, outcome="pass"),
    }


def _fill(database, package, scratch):
    """Through the real handlers. The last line has no model."""
    database.migrate()
    store = FolderStore(scratch / "pages-store")
    plant = SimpleNamespace(
        now=START, database=database, store=store, catalogue=Catalogue(store), outbox=Outbox(database, "test")
    )
    database.now = lambda _: plant.now
    lines = [Line(plant, package, name) for name in "abcde"]
    lines[-1].package = None
    lines[-1].use(views=["top", "bottom"])
    plant.now = START
    _run(lines[:-1], ["novel"] * ANSWERED)
    for number in range(ANSWERED):
        plant.now += 0.001
        item = claims.claim_next(lines[0].desk, WHO, "hold", None, [])
        said = answers.Answer(revision=1, outcome=["reject", "pass", "reject"][number % 3], label=f"class-{number % 3}")
        answers.answer(lines[0].desk, WHO, item.id, said)
    lines[0].pump()
    _run(lines[:-1], ["pass" if number % 49 else "reject" for number in range(DECISIONS - 2 * ANSWERED - OPEN)])
    _open_reviews(lines, 1)
    return lines


def _open_reviews(lines, hundreds):
    _run(lines[:-1], ["novel"] * 40 * hundreds + ["blur"] * 4 * hundreds)
    _run(lines[-1:], ["pass"] * 48 * hundreds)
    for line in lines[:-1]:
        line.use(audit_rate=1)
    _run(lines[:-1], ["pass"] * 8 * hundreds)


def _run(lines, results):
    turns, plant = itertools.cycle(lines), lines[0].plant
    for start in range(0, len(results), 50):
        events, now = [], plant.now + 0.05
        for number, result in enumerate(results[start : start + 50]):
            (line := next(turns)).next_part(now)
            events += line.scores(result, looks_like=number)
        lines[0].deliver(events)
        lines[0].pump()
        lines[0].delivered.clear()


def _grow(lines):
    """Older copies of every closed part's rows, and more open reviews through the handlers."""
    ledger, items = tables.ledger, tables.review.items
    with lines[0].plant.database.transaction() as connection:
        for table in (ledger.decisions, ledger.inspections, tables.record.records, tables.review.labels):
            columns = [column for column in table.c if column.name != "sequence"]
            closed = table.select().where(
                table.c.inspection != "", table.c.inspection.not_in(sql.select(items.c.inspection))
            )
            originals = closed.into("originals", temporary=True)
            connection.execute(originals)
            for copy in range(1, GROWTH):
                changes = dict.fromkeys(("inspection", "part", "id"), f"/{copy}") | {"position": copy * 10**6}
                changes |= dict.fromkeys(("decided_at", "at", "labelled_at"), -copy * 86_400)
                values = [
                    originals.table.c[c.name] + changes[c.name] if c.name in changes else originals.table.c[c.name]
                    for c in columns
                ]
                connection.execute(table.insert().from_select(columns, sql.select(*values)))
            connection.exec_driver_sql("DROP TABLE originals")
    _open_reviews(lines, GROWTH - 1)
