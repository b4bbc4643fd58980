"""Lines, their alerts, and history."""

from typing import Annotated, Any

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import StreamingResponse

from sightgate.adapters.web import Engineer, Id, Note, Product, Reviewer, Viewer, change_product
from sightgate.errors import SightgateError
from sightgate_review import alerts, history, overview, parts
from sightgate_review.desk import Desk
from sightgate_review.pictures import Pictures

_Note = Annotated[Note, Body(embed=True)]
_Search = Annotated[history.Search, Query()]


def watch_routes(desk: Desk, pictures: Pictures) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/lines")
    def lines(_: Viewer) -> list[dict[str, Any]]:
        return overview.all_lines(desk)

    @routes.get("/queues")
    def queues(_: Viewer) -> list[dict[str, Any]]:
        return overview.queues(desk)

    @routes.post("/lines/{line}/stop", status_code=204)
    def stop(who: Reviewer, line: Id, note: _Note = "") -> None:
        """Every part that is decided after this returns is held."""
        overview.switch_line(desk, who, line, note, stop=True)

    @routes.post("/lines/{line}/resume", status_code=204)
    def resume(who: Engineer, line: Id, note: _Note) -> None:
        if not note:
            raise SightgateError("Say why the line may run again. It goes on record.")
        overview.switch_line(desk, who, line, note, stop=False)

    @routes.post("/lines/{line}/changeover")
    async def change_over(who: Reviewer, line: Id, product: Product, response: Response) -> dict[str, Any]:
        return await change_product(desk.database, line, product, who, response)

    @routes.post("/lines/{line}/acknowledgements", status_code=204)
    def acknowledge(who: Reviewer, line: Id, alert: Annotated[Id, Body(embed=True)]) -> None:
        alerts.acknowledge(desk, who, line, alert)

    @routes.get("/history")
    def search(_: Viewer, wanted: _Search) -> list[dict[str, Any]]:
        return history.search(desk.database, wanted)

    @routes.get("/history.csv")
    def export(_: Viewer, wanted: _Search) -> StreamingResponse:
        headers = {"Content-Disposition": 'attachment; filename="sightgate-history.csv"'}
        return StreamingResponse(history.export(desk.database, wanted), headers=headers, media_type="text/csv")

    @routes.get("/parts/{inspection}")
    def story(_: Viewer, inspection: Id) -> dict[str, Any]:
        return parts.story(desk, pictures, inspection)

    return routes
