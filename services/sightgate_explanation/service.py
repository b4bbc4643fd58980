"""Draws overlays, off the decision's path. A failure here changes no outcome."""

import logging
from collections.abc import Sequence

from sightgate.adapters.frames import FrameReader
from sightgate.adapters.store import Store
from sightgate.errors import SightgateError
from sightgate.events.convert import heat_from_wire
from sightgate.events.public import is_explained, overlay_key
from sightgate.events.topics import Subscription
from sightgate.imaging.overlay import draw_overlay, encode_jpeg
from sightgate.telemetry import stage
from sightgate.v1 import events_pb2 as pb

_log = logging.getLogger(__name__)


def subscription(store: Store, frames: FrameReader) -> Subscription:
    def explain(decisions: Sequence[pb.Decision]) -> list[pb.FrameExplained]:
        explained = []
        for result in (result for d in decisions for result in d.frames if is_explained(d, result)):
            try:
                with stage("explanation", result.frame):
                    overlay = draw_overlay(frames.pixels(result.frame), heat_from_wire(result.heat))
                    store.put(overlay_key(result.frame), encode_jpeg(overlay))
            except (SightgateError, ValueError) as error:
                _log.warning("Frame %s gets no overlay: %s", result.frame.id, error)
                continue
            explained.append(pb.FrameExplained(frame=result.frame, overlay_key=overlay_key(result.frame)))
        return explained

    return Subscription(name="explanation", events=(pb.Decision,), handle=explain, batch=8)
