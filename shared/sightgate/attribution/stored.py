"""Requested explanations in the store: a grey PNG for a map, a colour PNG for a picture, or an error's text."""

import imagecodecs
import numpy as np

from sightgate.adapters.store import Store
from sightgate.attribution.methods import ON_REQUEST, Explanation
from sightgate.events.public import mask_key, overlay_key
from sightgate.imaging.overlay import encode_png
from sightgate.v1 import events_pb2 as pb

# Beside a frame's results, so that retention need not try every method's keys on every frame.
_MARKER = "requested"


def result_key(frame: pb.Frame, method: str) -> str:
    return f"explanations/{frame.id[:2]}/{frame.id}.{method}"


def read_explanation(store: Store, frame: pb.Frame, method: str) -> Explanation | None:
    """None until a request has been answered."""
    try:
        content = store.get(result_key(frame, method))
    except FileNotFoundError:
        return None
    if not imagecodecs.png_check(content):
        return Explanation(error=content.decode(errors="replace"))
    pixels = imagecodecs.png_decode(content)
    return Explanation(picture=pixels) if pixels.ndim == 3 else Explanation(heat=pixels / 255)


def write_explanation(store: Store, frame: pb.Frame, method: str, explanation: Explanation) -> None:
    """Before the method's overlay and mask, or `derived_keys` may miss them."""
    if explanation.heat is not None:
        content = encode_png(np.rint(255 * explanation.heat).astype(np.uint8))
    elif explanation.picture is not None:
        content = encode_png(explanation.picture)
    else:
        content = str(explanation.error).encode(errors="replace")
    store.put(result_key(frame, _MARKER), b"")
    store.put(result_key(frame, method), content)


def derived_keys(store: Store, frame: pb.Frame) -> list[str]:
    """Every key that may hold something made from the frame. Delete them in this order, to be able to start again."""
    own, marker = [overlay_key(frame), mask_key(frame)], result_key(frame, _MARKER)
    try:
        store.get(marker)
    except FileNotFoundError:
        return own
    return [*own, *(key(frame, name) for name in ON_REQUEST for key in (overlay_key, mask_key, result_key)), marker]
