"""One part, as the pages show it."""

from dataclasses import asdict
from typing import Any

import sqlalchemy as sql

from sightgate.adapters import chain, queries
from sightgate.adapters.catalogue import Release
from sightgate.adapters.tables.record import records
from sightgate.attribution.methods import METHODS
from sightgate.events.convert import heat_from_wire, outcome_from_wire, timestamp
from sightgate.events.public import decision_json
from sightgate.v1 import events_pb2 as pb
from sightgate_review import items, labels, wording
from sightgate_review.desk import Desk, standing_of
from sightgate_review.heat import map_png, spots_of
from sightgate_review.items import Item
from sightgate_review.pictures import Pictures


def for_review(desk: Desk, pictures: Pictures, item: Item) -> dict[str, Any]:
    """A blind item has the frames, and nothing that tells or leads to the model's answer."""
    with desk.database.reading() as connection:
        part = standing_of(connection, item.inspection)
        release = desk.release_of(part)
        task = {
            "item": item.id,
            "revision": part.revision,
            "line": part.line,
            "is_blind": item.is_blind,
            "is_second": bool(item.first_by),
            "criteria": release.recipe.criteria,
            "classes": labels.defect_classes(connection, part.line, release),
            "due": timestamp(item.due).ToJsonString(),
        }
        # Reviewers answer apart; an engineer sees what they said.
        task["events"] = _events(connection, item.inspection, "answer") if item.pile == items.ENGINEER else []
        similar = [] if item.is_blind else labels.similar(connection, part)
    if item.is_blind:
        return task | {
            "ref": item.id,
            "first_frame": 0,
            "aligned": release.recipe.aligned,
            "frames": [_picture(pictures, result) for result in part.frames],
        }
    return task | _evidence(pictures, part, release) | {"similar": similar}


def story(desk: Desk, pictures: Pictures, inspection: str) -> dict[str, Any]:
    with desk.database.reading() as connection:
        part = standing_of(connection, inspection)
        told = {"events": _events(connection, inspection), "label": labels.of_part(connection, inspection)}
    revisions = [
        decision_json(revision) | {"reasons": list(map(wording.describe, revision.reasons))}
        for revision in queries.revisions(desk.database, inspection)
    ]
    return _evidence(pictures, part, desk.release_of(part)) | told | {"line": part.line, "revisions": revisions}


def _events(connection: sql.Connection, inspection: str, kind: str | None = None) -> list[dict[str, Any]]:
    rows = connection.execute(records.select().where(records.c.inspection == inspection).order_by(records.c.sequence))
    return [
        {**entry.details, "kind": entry.kind, "actor": entry.actor, "at": timestamp(entry.at).ToJsonString()}
        for entry in map(chain.Entry.of, rows)
        if kind in (None, entry.kind)
    ]


def _evidence(pictures: Pictures, part: pb.Decision, release: Release) -> dict[str, Any]:
    # After a person's revision, what the model found is still worth reading.
    found = [reason for result in part.frames for reason in result.reasons] if part.decided_by else []
    return {
        "ref": part.inspection,
        "methods": {name: asdict(method) for name, method in METHODS.items()},
        "decision": decision_json(part),
        "reasons": list(map(wording.describe, [*part.reasons, *found])),
        "first_frame": labels.most_suspect(part),
        "aligned": release.recipe.aligned,
        "frames": [_picture(pictures, result) | _findings(pictures, result, release) for result in part.frames],
    }


def _picture(pictures: Pictures, result: pb.FrameResult) -> dict[str, Any]:
    return {"view": result.frame.view, **pictures.describe(result.frame)}


def _findings(pictures: Pictures, result: pb.FrameResult, release: Release) -> dict[str, Any]:
    found: dict[str, Any] = {
        "id": result.frame.id,
        "outcome": outcome_from_wire(result.outcome),
        "metadata": dict(result.frame.metadata),
    }
    if result.HasField("heat"):
        found["heat"] = map_png(pictures.heat(result))
        found["spots"] = [] if result.outcome == pb.OUTCOME_PASS else spots_of(heat_from_wire(result.heat))
    if result.HasField("evidence") and release.card and result.frame.view in release.views:
        evidence, limits = result.evidence, release.view(result.frame.view).limits
        found["evidence"] = {
            name: getattr(evidence, name)
            for name in ("label", "defect_label", "defect_score", "novelty", "layout", "entropy")
        } | {
            "members": [
                {name: getattr(member, name) for name in ("name", "label", "confidence", "entropy")}
                for member in evidence.members
            ],
            "limits": {
                name: getattr(limits, name)
                for name in ("pass_below", "reject_from", "max_novelty", "max_layout", "max_entropy")
            },
        }
    return found
