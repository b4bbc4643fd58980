"""The Models page's requests. They only touch the ledger and the store, so any process can serve them."""

from typing import Annotated, Any

from fastapi import APIRouter, Body
from fastapi.responses import HTMLResponse

from sightgate.adapters.web import Engineer, Id, Note, Viewer
from sightgate.errors import NotFoundError
from sightgate.training.sources import Strategy
from sightgate_retraining import jobs, releasing
from sightgate_retraining.order import report_key
from sightgate_retraining.status import status_of
from sightgate_retraining.workshop import Workshop

_Named = Annotated[Id, Body(embed=True)]
_Note = Annotated[Note, Body(embed=True)]
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"


def model_routes(workshop: Workshop) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.get("/models")
    def every_line(_: Viewer) -> list[dict[str, Any]]:
        return [status_of(workshop, line) for line in workshop.lines()]

    @routes.get("/reports/{job}")
    def report(_: Viewer, job: Id) -> HTMLResponse:
        try:
            return HTMLResponse(
                workshop.store.get(report_key(job)), headers={"Content-Security-Policy": _REPORT_POLICY}
            )
        except FileNotFoundError as error:
            raise NotFoundError("There is no such report. A job makes one only if the gate set has parts.") from error

    @routes.post("/lines/{line}/training", status_code=202)
    def train(who: Engineer, line: Id, strategy: Annotated[Strategy | None, Body(embed=True)] = None) -> dict[str, str]:
        return {"job": jobs.request(workshop, line, who.name, strategy)}

    @routes.delete("/lines/{line}/training", status_code=204)
    def cancel(who: Engineer, line: Id) -> None:
        jobs.cancel(workshop, line, who.name)

    @routes.post("/lines/{line}/approval", status_code=204)
    def approve(who: Engineer, line: Id, model: _Named, note: _Note = "") -> None:
        releasing.approve(workshop, line, model, who.name, note)

    @routes.post("/lines/{line}/dismissal", status_code=204)
    def dismiss(who: Engineer, line: Id, model: _Named) -> None:
        releasing.dismiss(workshop, line, model, who.name)

    @routes.post("/lines/{line}/waivers", status_code=204)
    def waive(who: Engineer, line: Id, part: _Named, note: _Note) -> None:
        releasing.waive(workshop, line, part, who.name, note)

    @routes.post("/lines/{line}/rollback", status_code=204)
    def roll_back(who: Engineer, line: Id, model: _Named, note: _Note) -> None:
        releasing.roll_back(workshop, line, model, who.name, note)

    return routes
