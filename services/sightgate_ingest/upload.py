"""Frames over HTTP."""

import asyncio
import hashlib
import time
import uuid
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response

from sightgate_ingest.intake import Arrival, Intake, KeyReusedError, OverloadedError, Receipt

MAX_UPLOAD_BYTES = 1_000_000_000


def router(intake: Intake) -> APIRouter:
    routes = APIRouter()

    @routes.post("/lines/{line}/frames", status_code=202)
    async def upload(
        line: str,
        request: Request,
        response: Response,
        part: Annotated[str | None, Query(max_length=200, pattern=r"^[^\x00]+$")] = None,
        view: Annotated[str | None, Query(max_length=200)] = None,
        idempotency_key: Annotated[str | None, Header(min_length=1, max_length=200)] = None,
    ) -> Receipt:
        """The body is the image file. 202 means that it is durable and will be decided."""
        captured_at, key = time.time(), idempotency_key or uuid.uuid4().hex
        if line not in intake.lines:
            raise HTTPException(404, f"There is no line {line!r}. The lines are: {', '.join(intake.lines)}.")
        views = intake.lines[line].card.views
        if len(views) > 1 and (part is None or view not in views):
            raise HTTPException(422, f"Give ?part=ID&view=NAME, with one of the views {', '.join(views)}.")
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "Send the file itself as the body, as `curl --data-binary @FILE` does.")
        arrival = Arrival(
            line=line,
            part=part or hashlib.sha256(key.encode()).hexdigest()[:12],
            view=view,
            content=await _read_body(request),
            captured_at=captured_at,
            key=f"upload:{key}",
        )
        try:
            receipt = await asyncio.to_thread(intake.accept, arrival)
        except KeyReusedError as error:
            raise HTTPException(409, str(error)) from error
        except OverloadedError as error:
            raise HTTPException(429, str(error), {"Retry-After": "1"}) from error
        response.headers["Location"] = f"/inspections/{receipt.inspection}"
        return receipt

    return routes


async def _read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The file is over the limit of {MAX_UPLOAD_BYTES // 10**6} MB. Hold the part.")
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_UPLOAD_BYTES:
            raise too_large
    return b"".join(chunks)
