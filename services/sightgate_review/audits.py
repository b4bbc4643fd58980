"""Draws automatic decisions for blind audits, and estimates error rates from the answers."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sql
from scipy.special import betaincinv

from sightgate.adapters.catalogue import Release
from sightgate.adapters.resources import Work
from sightgate.adapters.tables.review import audits
from sightgate.events.convert import outcome_from_wire, seconds
from sightgate.events.products import scope
from sightgate.rules.review import audit_chance, audit_draw
from sightgate.rules.verdict import Outcome
from sightgate.v1 import events_pb2 as pb
from sightgate_review import alerts, items, tallies


class Sampler:
    def __init__(self) -> None:
        # By scope, a shift that is known to have its minimum.
        self._filled: dict[str, str] = {}

    def may_draw(self, decision: pb.Decision, release: Release) -> bool:
        """Most decisions are ruled out with no query."""
        is_filled = not release.recipe.audit_minimum or self._filled.get(scope(decision)) == _shift(decision, release)
        most = audit_chance(release.recipe.audit_rate, is_raised=True, is_below_minimum=not is_filled)
        return audit_draw(decision.inspection) < most

    def draw(self, work: Work, decision: pb.Decision, release: Release) -> None:
        connection, own, shift = work.connection, scope(decision), _shift(decision, release)
        is_short = tallies.one(connection, "shift", own, shift) < release.recipe.audit_minimum
        if not is_short:
            self._filled[own] = shift
        is_raised = alerts.raises_audit_rate(connection, decision.line, decision.product)
        chance = audit_chance(release.recipe.audit_rate, is_raised=is_raised, is_below_minimum=is_short)
        if audit_draw(decision.inspection) < chance:
            row = {"inspection": decision.inspection, "model": decision.model, "weight": 1 / chance}
            connection.execute(audits.insert(), row | {"outcome": outcome_from_wire(decision.outcome).value})
            tallies.add(connection, "shift", own, {shift: 1})
            items.open_item(work, decision, release, items.AUDIT, seconds(decision.decided_at))


def _shift(decision: pb.Decision, release: Release) -> str:
    return release.recipe.shifts.start_of(seconds(decision.decided_at)).isoformat()


def count_answer(work: Work, standing: pb.Decision) -> None:
    """However the person came to the part: leaving out overrides would leave out the errors."""
    audited = audits.c.inspection == standing.inspection
    if (audit := work.connection.execute(audits.select().where(audited)).first()) is None:
        return
    answer = outcome_from_wire(standing.outcome)
    is_wrong = answer != audit.outcome if standing.decided_by and answer is not Outcome.REVIEW else None
    before = sums_of(audit, audit.is_wrong)
    changes = {name: value - before[name] for name, value in sums_of(audit, is_wrong).items()}
    tallies.add(work.connection, "audit", scope(standing), changes)
    work.connection.execute(audits.update().where(audited).values(is_wrong=is_wrong))


def sums_of(audit: sql.Row[Any], is_wrong: bool | None) -> dict[str, float]:
    """What one audit adds to the sums that `estimate` reads."""
    answered, wrong = is_wrong is not None, bool(is_wrong)
    sums = {"answered": answered, "weight": answered * audit.weight, "squares": answered * audit.weight**2}
    sums |= {"wrong": wrong, "wrong weight": wrong * audit.weight}
    return {f"{audit.model}/{audit.outcome}/{name}": float(value) for name, value in sums.items()}


def estimate(sums: Mapping[str, float], model: str, outcome: Outcome) -> dict[str, Any] | None:
    """The weighted share of `outcome` that people overruled, with Clopper-Pearson's 95% at Kish's sample size."""

    def total(name: str) -> float:
        return sums.get(f"{model}/{outcome}/{name}", 0)

    if not (answered := round(total("answered"))):
        return None
    wrong, size = round(total("wrong")), total("weight") ** 2 / total("squares")
    share = total("wrong weight") / total("weight") if 0 < wrong < answered else wrong / answered
    low = betaincinv(share * size, size - share * size + 1, 0.025) if wrong else 0
    high = betaincinv(share * size + 1, size - share * size, 0.975) if wrong < answered else 1
    return {"answered": answered, "wrong": wrong, "share": share, "low": float(low), "high": float(high)}


def estimates(connection: sql.Connection, models: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    """`models` are by scope, and so is the result."""
    sums = tallies.by_line(connection, "audit")
    return {
        own: {
            "escapes": estimate(sums[own], model, Outcome.PASS),
            "false_rejects": estimate(sums[own], model, Outcome.REJECT),
        }
        for own, model in models.items()
    }
