"""A part's pictures. `ref` is its inspection's id, or for a blind review the item's."""

import base64
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response

from sightgate.adapters import queries
from sightgate.adapters.web import Id, Reviewer, Viewer
from sightgate.attribution.methods import ON_REQUEST
from sightgate.attribution.stored import read_explanation, result_key
from sightgate.errors import NotFoundError
from sightgate.imaging.overlay import encode_png
from sightgate.imaging.regions import boxes_of, mask_of
from sightgate.v1 import events_pb2 as pb
from sightgate_review import items
from sightgate_review.desk import Desk, standing_of
from sightgate_review.heat import map_png
from sightgate_review.pictures import Pictures

_Index = Annotated[int, Path(ge=0, le=10_000)]
# A frame never changes, but is for this person's browser only.
_CACHED = {"Cache-Control": "private, max-age=3600"}


def frame_routes(desk: Desk, pictures: Pictures) -> APIRouter:
    routes = APIRouter(prefix="/api/frames/{ref}/{number}")

    def find(ref: str, number: int, *, may_be_blind: bool = False) -> pb.FrameResult:
        with desk.database.reading() as connection:
            is_item = may_be_blind and not queries.standing(connection, [ref])
            frames = standing_of(connection, items.find(connection, ref).inspection if is_item else ref).frames
        if number >= len(frames):
            raise NotFoundError("The part has no such frame.")
        return frames[number]

    @routes.get("/thumbnail")
    def thumbnail(_: Viewer, ref: Id, number: _Index) -> Response:
        return Response(pictures.thumbnail(find(ref, number, may_be_blind=True).frame), 200, _CACHED, "image/jpeg")

    @routes.get("/tiles/{level}/{column}/{row}")
    def tile(
        _: Viewer, ref: Id, number: _Index, level: Annotated[int, Path(ge=0, le=20)], column: _Index, row: _Index
    ) -> Response:
        frame = find(ref, number, may_be_blind=True).frame
        return Response(pictures.tile(frame, level, column, row), 200, _CACHED, "image/png")

    @routes.get("/proposal")
    def proposal(_: Viewer, ref: Id, number: _Index) -> dict[str, Any]:
        """Marks to start from, in the form that an answer takes."""
        if not (result := find(ref, number)).HasField("heat"):
            raise NotFoundError("The model proposes nothing for this frame.")
        size = pictures.size(result.frame)
        mask = mask_of(pictures.heat(result), size)
        return {"boxes": boxes_of(mask, size), "mask": base64.b64encode(encode_png(mask)).decode()}

    def explainable(ref: str, number: int, method: str) -> pb.Frame:
        if method not in ON_REQUEST:
            raise NotFoundError(f"The methods are {', '.join(ON_REQUEST)}.")
        return find(ref, number).frame

    @routes.post("/explanations/{method}", status_code=202)
    def request_explanation(_: Reviewer, ref: Id, number: _Index, method: str) -> None:
        frame = explainable(ref, number, method)
        if (known := read_explanation(desk.store, frame, method)) and known.error:
            desk.store.delete(result_key(frame, method))  # or it would be taken for this request's answer
        with desk.outbox.transaction() as (_connection, events):
            events.append(pb.ExplanationRequested(frame=frame, method=method))

    @routes.get("/explanations/{method}")
    def explanation(_: Viewer, ref: Id, number: _Index, method: str) -> dict[str, Any] | None:
        """A map, a picture's address or an error. Null while it is being worked out."""
        frame = explainable(ref, number, method)
        if (found := read_explanation(desk.store, frame, method)) is None:
            return None
        if found.heat is not None:
            return {"heat": map_png(found.heat)}
        return {"error": found.error} if found.error else {"picture": f"/objects/{result_key(frame, method)}"}

    return routes
