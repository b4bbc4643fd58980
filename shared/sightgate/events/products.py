"""Which product an event is about."""

from sightgate.rules.products import DOUBTS, scope_of
from sightgate.v1 import events_pb2 as pb


def scope(about: pb.Decision | pb.Frame | pb.AlertRaised) -> str:
    return scope_of(about.line, about.product)


def is_product_known(part: pb.Decision) -> bool:
    """If not, nothing may learn from the part."""
    return not any(reason.code in DOUBTS for result in part.frames for reason in result.reasons)
