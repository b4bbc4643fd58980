"""Scores every readable frame. One outside the domain is scored too, for the person who will see it."""

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.adapters.inference import Inference
from sightgate.events.convert import evidence_to_wire, heat_to_wire, signature_to_wire
from sightgate.events.faults import failure_as_doubt
from sightgate.events.topics import Subscription
from sightgate.telemetry import stage
from sightgate.v1 import events_pb2 as pb


def subscription(catalogue: Catalogue, frames: FrameReader, inference: Inference) -> Subscription:
    def score(verified: pb.FrameVerified) -> pb.FrameScored:
        frame, event = verified.frame, pb.FrameScored(verified=verified)
        if verified.HasField("stats"):
            with stage("inference", frame), failure_as_doubt("scoring", event.doubts):
                event.model = catalogue.release(frame.recipe).recipe.model or ""
                prepared = frames.prepared(frame)
                scored = inference.score(event.model, frame.view, prepared.pixels)
                if scored.evidence.is_finite:
                    event.evidence.CopyFrom(evidence_to_wire(scored.evidence))
                    event.heat.CopyFrom(heat_to_wire(prepared.over_frame(scored.heat)))
                    event.signature = signature_to_wire(scored.signature)
        return event

    return Subscription(
        name="inference",
        events=(pb.FrameVerified,),
        handle=lambda batch: list(map(score, batch)),
        batch=4,
        workers=inference.workers,
    )
