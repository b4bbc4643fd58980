"""A decision as the station shows it to programs, over HTTP and on standard output."""

from typing import Any

from sightgate.events.convert import verdict_from_wire
from sightgate.v1 import events_pb2 as pb


def overlay_key(frame: pb.Frame, method: str = "") -> str:
    """With no method, that of the model's own heat map."""
    return f"overlays/{_name(frame, method)}.jpg"


def mask_key(frame: pb.Frame, method: str = "") -> str:
    return f"masks/{_name(frame, method)}.png"


def _name(frame: pb.Frame, method: str) -> str:
    return f"{frame.id[:2]}/{frame.id}{method and '.'}{method}"


def is_explained(decision: pb.Decision, result: pb.FrameResult) -> bool:
    return decision.outcome != pb.OUTCOME_PASS and result.HasField("heat")


def decision_json(decision: pb.Decision) -> dict[str, Any]:
    verdict = verdict_from_wire(decision)
    scores = [result.evidence.defect_score for result in decision.frames if result.HasField("evidence")]
    return {
        "inspection": decision.inspection,
        "revision": decision.revision,
        "line": decision.line,
        "product": decision.product or None,
        "part": decision.part,
        "first_inspection": next(filter(None, (result.frame.first_inspection for result in decision.frames)), None),
        "outcome": verdict.outcome.value,
        "label": verdict.label,
        "defect_score": max(scores, default=None),
        "reasons": [str(reason) for reason in verdict.reasons],
        "drives_gate": decision.drives_gate,
        "awaits_person": decision.awaits_person,
        "decided_by": decision.decided_by or None,
        "recipe": decision.recipe,
        "model": decision.model,
        "captured_at": decision.captured_at.ToJsonString(),
        "deadline": decision.deadline.ToJsonString(),
        "decided_at": decision.decided_at.ToJsonString(),
        "frames": [_frame_json(decision, result) for result in decision.frames],
    }


def _frame_json(decision: pb.Decision, result: pb.FrameResult) -> dict[str, Any]:
    frame, explained = result.frame, is_explained(decision, result)
    return {
        "view": frame.view,
        "image": f"/objects/{frame.key}" if frame.key else None,
        "overlay": f"/objects/{overlay_key(frame)}" if explained else None,
        "mask": f"/objects/{mask_key(frame)}" if explained else None,
    }
