"""Draws the model's own heat maps, off the decision's path. A failure here changes no outcome."""

import logging
from collections.abc import Sequence

import cv2

from sightgate.adapters.frames import FrameReader
from sightgate.adapters.store import Store
from sightgate.errors import SightgateError
from sightgate.events.public import is_explained
from sightgate.events.topics import Subscription
from sightgate.telemetry import stage
from sightgate.v1 import events_pb2 as pb
from sightgate_explanation.drawing import draw

_log = logging.getLogger(__name__)


def subscription(store: Store, frames: FrameReader) -> Subscription:
    def explain(decisions: Sequence[pb.Decision]) -> list[pb.FrameExplained]:
        explained = []
        for result in (result for d in decisions for result in d.frames if is_explained(d, result)):
            try:
                with stage("explanation", result.frame):
                    pixels = frames.pixels(result.frame)
                    explained.append(draw(store, result.frame, pixels, frames.heat(result, pixels)))
            except (SightgateError, ValueError, cv2.error) as error:
                _log.warning("Frame %s gets no overlay: %s", result.frame.id, error)
        return explained

    return Subscription(name="explanation", events=(pb.Decision,), handle=explain, batch=8, rest_seconds=0.1)
