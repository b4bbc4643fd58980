"""Frames over HTTP: from a line's cameras, and single cases from people."""

import asyncio
import contextlib
import hashlib
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response

from sightgate.adapters import changeovers
from sightgate.adapters.catalogue import Release
from sightgate.adapters.web import NO_ZERO_BYTE, Anyone, Id, Product, Reviewer, Sender, change_product
from sightgate.rules.access import Identity
from sightgate_ingest.cameras.rig import Rig
from sightgate_ingest.intake import Arrival, Intake, KeyReusedError, OverloadedError, Receipt
from sightgate_ingest.spool import Spool

MAX_UPLOAD_BYTES = 1_000_000_000
_METADATA_PREFIX = "meta."

_Name = Annotated[str | None, Query(max_length=200, pattern=NO_ZERO_BYTE)]


async def _announced(
    line: str,
    request: Request,
    part: _Name = None,
    view: _Name = None,
    product: _Name = None,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=200)] = None,
) -> Arrival:
    """All but the content."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the file itself as the body, as `curl --data-binary @FILE` does.")
    declared = {name: value for name, value in request.query_params.items() if name.startswith(_METADATA_PREFIX)}
    return Arrival(
        line=line,
        part=part or "",
        view=view,
        product=product,
        content=b"",
        captured_at=time.time(),
        key=idempotency_key or uuid.uuid4().hex,
        metadata={name.removeprefix(_METADATA_PREFIX): value for name, value in declared.items()},
    )


_Announced = Annotated[Arrival, Depends(_announced)]


def camera_routes(intake: Intake, spool: Spool, rigs: Mapping[str, Rig]) -> APIRouter:
    routes = APIRouter()

    @routes.post("/lines/{line}/frames", status_code=202)
    async def upload(who: Sender, arrival: _Announced, request: Request, response: Response) -> Receipt:
        """The body is the image file. 202 means that it is durable and will be decided."""
        _check_line(who, arrival.line)
        return _located(await _accept(intake, arrival, request, spool.accept), response)

    @routes.post("/lines/{line}/triggers", status_code=202)
    async def trigger(who: Sender, line: str, response: Response, part: _Name = None) -> Receipt:
        """Fire the line's cameras now. 202 means that what they gave is durable and will be decided."""
        _check_line(who, line)
        if line not in rigs:
            raise HTTPException(404, f"There is no line {line!r} with cameras.")
        with _refusals():
            return _located(await asyncio.wrap_future(rigs[line].fire(part or "")), response)

    @routes.get("/lines/{line}/product")
    def product_in_force(who: Anyone, line: Id) -> dict[str, Any]:
        _check_line(who, line)
        with intake.database.reading() as connection:
            return changeovers.describe(connection, line)

    @routes.put("/lines/{line}/product")
    async def change_over(who: Sender, line: Id, product: Product, response: Response) -> dict[str, Any]:
        """200 means that every frame sent from now on is judged as this product. 202 means that it is still loading."""
        _check_line(who, line)
        return await change_product(intake.database, line, product, who, response)

    return routes


def _check_line(who: Identity, line: str) -> None:
    if not who.serves(line):
        raise HTTPException(403, f"This token is for the line {who.line} only.")


def _located(receipt: Receipt, response: Response) -> Receipt:
    response.headers["Location"] = f"/inspections/{receipt.inspection}"
    return receipt


def case_routes(current_intake: Callable[[], Intake]) -> APIRouter:
    routes = APIRouter()

    @routes.post("/api/lines/{line}/cases", status_code=202)
    async def upload_case(who: Reviewer, arrival: _Announced, request: Request) -> Receipt:
        """One view of a case that a person will decide. Send each view with the same Idempotency-Key."""
        case = hashlib.sha256(f"{who.name}\0{arrival.line}\0{arrival.key}".encode()).hexdigest()[:32]
        own = replace(arrival, case=case, key=f"{case}/{arrival.view}")
        intake = await asyncio.to_thread(current_intake)
        return await _accept(intake, own, request, intake.accept)

    return routes


async def _accept(intake: Intake, arrival: Arrival, request: Request, take: Callable[[Arrival], Receipt]) -> Receipt:
    if arrival.line not in intake.lines:
        raise HTTPException(404, f"There is no line {arrival.line!r}. The lines are: {', '.join(intake.lines)}.")
    if not _fits(arrival, release := intake.lines[arrival.line]) and not arrival.case:
        _, release = await asyncio.to_thread(intake.stamps.of, arrival.line, refresh=True)
    if not _fits(arrival, release):
        raise HTTPException(422, f"Give ?part=ID&view=NAME, with one of the views {', '.join(release.views)}.")
    part = arrival.part or hashlib.sha256(arrival.key.encode()).hexdigest()[:12]
    content = await _read_body(request)
    whole = replace(arrival, part=part, is_named=bool(arrival.part), key=f"upload:{arrival.key}", content=content)
    with _refusals():
        return await asyncio.to_thread(take, whole)


def _fits(arrival: Arrival, release: Release) -> bool:
    return len(release.views) == 1 or (bool(arrival.part) and arrival.view in release.views)


@contextlib.contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except KeyReusedError as error:
        raise HTTPException(409, str(error)) from error
    except OverloadedError as error:
        raise HTTPException(429, str(error), {"Retry-After": "1"}) from error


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
