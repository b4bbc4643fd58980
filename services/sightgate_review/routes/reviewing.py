"""Claiming and answering parts."""

import asyncio
import time
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, HTTPException

from sightgate.adapters.web import NO_ZERO_BYTE, Id, Reviewer
from sightgate.errors import RefusedError
from sightgate.events.public import decision_json
from sightgate.rules.access import Role
from sightgate.rules.review import Step
from sightgate_review import answers, claims, collect, items, parts
from sightgate_review.desk import Desk, standing_of
from sightgate_review.pictures import Pictures

_CONFIRM_SECONDS, _POLL_SECONDS = 3.0, 0.02
_Ids = Annotated[list[Id], Body(max_length=1000)]


def review_routes(desk: Desk, pictures: Pictures) -> APIRouter:
    routes = APIRouter(prefix="/api")

    @routes.post("/claims")
    def claim_next(
        who: Reviewer,
        pile: Annotated[str, Body(pattern=rf"^({items.HOLD}|{items.AUDIT}|{items.ENGINEER}|{items.CAUSE}[^\x00]+)$")],
        skip: _Ids,
        line: Annotated[str | None, Body(pattern=NO_ZERO_BYTE)] = None,
    ) -> dict[str, Any] | None:
        """The most urgent part that is free, or null."""
        if pile == items.ENGINEER and not who.is_at_least(Role.ENGINEER):
            raise HTTPException(403, "This queue is for engineers.")
        item = claims.claim_next(desk, who, pile, line, skip)
        return parts.for_review(desk, pictures, item) if item else None

    @routes.post("/parts/{inspection}/claim")
    def claim_part(who: Reviewer, inspection: Id) -> dict[str, Any]:
        return parts.for_review(desk, pictures, claims.claim_part(desk, who, inspection))

    @routes.post("/claims/keep")
    def keep_claims(who: Reviewer, renew: _Ids, release: _Ids) -> list[str]:
        return claims.keep(desk, who, renew, release)

    async def confirmed(taken: answers.Taken) -> dict[str, Any]:
        """`is_applied` is false while the decision service is behind. The answer is durable either way."""

        def standing() -> Any:
            with desk.database.reading() as connection:
                return standing_of(connection, taken.part.inspection)

        told, give_up = (
            {"answer": taken.id, "step": taken.step, "is_applied": False},
            time.monotonic() + _CONFIRM_SECONDS,
        )
        if taken.step is not Step.DECIDED:
            return told
        while (now := await asyncio.to_thread(standing)).revision == taken.part.revision and time.monotonic() < give_up:  # noqa: ASYNC110
            await asyncio.sleep(_POLL_SECONDS)
        if now.revision != taken.part.revision and now.review != taken.id:
            raise RefusedError("New evidence changed the part's decision first. Your answer was not used.")
        return told | {"is_applied": now.review == taken.id, "before": decision_json(taken.part)}

    @routes.post("/items/{item}/answer")
    async def answer(who: Reviewer, item: Id, given: answers.Answer) -> dict[str, Any]:
        """Once the part is decided, `before` tells what stood, which a blind reviewer may now see."""
        return await confirmed(await asyncio.to_thread(answers.answer, desk, who, item, given))

    @routes.post("/answers/{answer}/undo")
    async def undo(who: Reviewer, answer: Id) -> dict[str, Any]:
        return await confirmed(await asyncio.to_thread(answers.undo, desk, who, answer))

    @routes.post("/lines/{line}/causes")
    def clear_cause(
        who: Reviewer,
        line: Id,
        pile: Annotated[str, Body(pattern=rf"^{items.CAUSE}[^\x00]+$")],
        action: Annotated[Literal["reject", "reinspect"], Body()],
        seen_at: Annotated[float, Body()],
    ) -> dict[str, int]:
        return {"parts": answers.clear_cause(desk, who, line, pile, seen_at, reinspect=action == "reinspect")}

    @routes.post("/lines/{line}/sheet")
    def claim_sheet(who: Reviewer, line: Id) -> dict[str, Any]:
        return collect.claim_sheet(desk, who, line)

    @routes.get("/lines/{line}/proposals")
    def proposals(who: Reviewer, line: Id) -> dict[str, str]:
        return collect.proposals_for(desk, who, line)

    @routes.post("/lines/{line}/labels")
    def save_sheet(
        who: Reviewer, line: Id, choices: Annotated[list[collect.Choice], Body(max_length=1000)]
    ) -> dict[str, int]:
        return {"saved": collect.save_sheet(desk, who, line, choices)}

    return routes
