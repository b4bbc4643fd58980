"""Is the frame one that the model was verified for? Answered with no network."""

from sightgate.adapters.catalogue import Catalogue
from sightgate.adapters.frames import FrameReader
from sightgate.events.convert import reasons_to_wire
from sightgate.events.faults import failure_as_doubt
from sightgate.events.topics import Subscription
from sightgate.rules.domain import check_domain, check_metadata
from sightgate.runtime.preprocess import measure
from sightgate.telemetry import stage
from sightgate.v1 import events_pb2 as pb


def subscription(catalogue: Catalogue, frames: FrameReader, workers: int) -> Subscription:
    def verify(captured: pb.FrameCaptured) -> pb.FrameVerified:
        frame = captured.frame
        verified = pb.FrameVerified(frame=frame, doubts=captured.doubts)
        if not captured.doubts:
            with stage("odd", frame), failure_as_doubt("the domain check", verified.doubts):
                prepared = frames.prepared(frame)
                stats = measure(prepared.pixels, prepared.original)
                release = catalogue.release(frame.recipe)
                doubts = check_metadata(frame.metadata, release.card.metadata if release.card else {})
                doubts += check_domain(stats, release.view(frame.view).domain) + prepared.doubts
                verified.MergeFrom(
                    pb.FrameVerified(
                        stats=pb.FrameStats(**vars(stats)), doubts=reasons_to_wire(doubts), in_domain=not doubts
                    )
                )
        return verified

    return Subscription(
        name="odd", events=(pb.FrameCaptured,), handle=lambda batch: list(map(verify, batch)), batch=8, workers=workers
    )
