"""Each part's standing label, a product's classes, and the labelled parts that look most like another."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import sqlalchemy as sql

from sightgate.adapters import queries
from sightgate.adapters.catalogue import Release
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.review import labels
from sightgate.events.convert import signature_from_wire
from sightgate.events.products import is_product_known, scope
from sightgate.rules.products import scope_of
from sightgate.rules.verdict import GOOD
from sightgate.v1 import events_pb2 as pb
from sightgate_review import tallies

# A person chose it, agreed with a suggestion, or did nothing about the suggestion.
Provenance = Literal["given", "confirmed", "stood"]
SIMILAR = 4
_COMPARED_PER_CLASS = 50


@dataclass(frozen=True, kw_only=True)
class Label:
    name: str
    provenance: Provenance
    by: str
    marks: Mapping[str, Any] = field(default_factory=dict)


def put(work: Work, part: pb.Decision, label: Label | None) -> None:
    connection, classes, provenances = work.connection, Counter[str](), Counter[str]()
    gone = labels.delete().where(labels.c.inspection == part.inspection).returning(labels.c.label, labels.c.provenance)
    for name, provenance in connection.execute(gone):
        classes[name], provenances[provenance] = -1, -1
    if label and is_product_known(part):
        number = most_suspect(part)
        row = {"inspection": part.inspection, "line": scope(part), "label": label.name, "provenance": label.provenance}
        frame = {"frame": number, "view": part.frames[number].frame.view, "signature": part.frames[number].signature}
        given = {"labelled_by": label.by, "labelled_at": work.now, "marks": json.dumps(label.marks)}
        connection.execute(labels.insert(), {**row, **frame, **given, "model": part.model})
        classes[label.name] += 1
        provenances[label.provenance] += 1
    tallies.add(connection, "class", scope(part), classes)
    tallies.add(connection, "provenance", scope(part), provenances)


def of_part(connection: sql.Connection, inspection: str) -> dict[str, Any] | None:
    row = connection.execute(labels.select().where(labels.c.inspection == inspection)).first()
    if row is None:
        return None
    return {"label": row.label, "provenance": row.provenance, "by": row.labelled_by, "marks": json.loads(row.marks)}


def most_suspect(part: pb.Decision) -> int:
    """The frame that a person should see first."""
    order = [(result.outcome != pb.OUTCOME_PASS, result.evidence.defect_score) for result in part.frames]
    return order.index(max(order))


def counts(connection: sql.Connection, of: str) -> dict[str, float]:
    """By class, for a scope."""
    return queries.tallied(connection, "class", of)


def defect_classes(connection: sql.Connection, line: str, release: Release) -> list[str]:
    """The model's first, so that a new class does not change their keys."""
    known = sorted(
        {name for view in release.card.views.values() for name in view.fusion.classes} if release.card else ()
    )
    given = counts(connection, scope_of(line, release.recipe.product))
    return [name for name in dict.fromkeys([*known, *sorted(given)]) if name != GOOD]


def spelled_as_known(name: str, classes: list[str]) -> str:
    """ "Rust" must not become a second class beside "rust"."""
    return next((known for known in (GOOD, *classes) if known.casefold() == name.casefold()), name)


def similar(connection: sql.Connection, part: pb.Decision) -> list[dict[str, Any]]:
    """By the features of their most suspect patches, among the newest labels of each class."""
    result = part.frames[most_suspect(part)]
    if not result.signature:
        return []
    candidates: list[sql.Row[Any]] = []
    for name in counts(connection, scope(part)):
        columns = labels.c["inspection", "label", "provenance", "frame", "view", "signature", "model"]
        query = sql.select(*columns).where(labels.c.line == scope(part), labels.c.label == name)
        candidates += [
            row
            for row in connection.execute(query.order_by(labels.c.labelled_at.desc()).limit(_COMPARED_PER_CLASS))
            if (row.model, row.view, len(row.signature)) == (part.model, result.frame.view, len(result.signature))
            and row.inspection != part.inspection
            and row.provenance != "stood"
        ]
    if not candidates:
        return []
    spots = np.stack([signature_from_wire(row.signature)[1] for row in candidates])
    nearest = np.argsort(np.linalg.norm(spots - signature_from_wire(result.signature)[1], axis=1))[:SIMILAR]
    return [{name: getattr(candidates[n], name) for name in ("inspection", "frame", "label")} for n in nearest]
