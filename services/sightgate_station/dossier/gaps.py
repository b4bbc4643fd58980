"""What a reader would look for in the dossier and not find, by the article that asks for it."""

from collections.abc import Iterator
from typing import NamedTuple

from sightgate.evaluation.evaluate import Evaluation
from sightgate.runtime.card import ModelCard
from sightgate_station.dossier.operation import Operation
from sightgate_station.dossier.statement import Statement


class Gap(NamedTuple):
    article: int
    text: str


def find_gaps(
    card: ModelCard, statement: Statement, evaluation: Evaluation | None, operation: Operation | None
) -> list[Gap]:
    unstated = [
        Gap(int(field.description or 0), f"Nobody has stated {field.title}. Give {name} in --statement.")
        for name, field in Statement.model_fields.items()
        if not getattr(statement, name)
    ]
    return sorted(
        [*unstated, *_of_model(card), *_of_tests(evaluation), *_of_operation(operation)], key=lambda gap: gap.article
    )


def _of_model(card: ModelCard) -> Iterator[Gap]:
    if card.bound.upper is None:
        yield Gap(9, f"The escape rate is unknown. The aim needs {card.aim.parts_needed} defective parts in training.")
    elif not card.bound.meets(card.aim.max_escape_rate):
        yield Gap(9, f"The escape rate is not shown to be {card.aim.max_escape_rate:.1%} or less: it is {card.bound}.")
    if not card.metadata:
        yield Gap(10, "The model declares no camera, product or population for which it was verified.")


def _of_tests(evaluation: Evaluation | None) -> Iterator[Gap]:
    if evaluation is None:
        yield Gap(15, "No test set was measured, so there are no metrics and no reliability diagram. Give --data.")
    else:
        yield from (Gap(15, warning) for warning in evaluation.warnings)
        if evaluation.escapes is None:
            yield Gap(15, "The test set has no defective part.")
        if not evaluation.reliability:
            yield Gap(15, "The model states no probabilities, so their calibration is not measured.")
    if evaluation is None or not evaluation.groups:
        yield Gap(10, "Errors were not compared by camera, shift or population. Give --data with a --manifest.")


def _of_operation(operation: Operation | None) -> Iterator[Gap]:
    if operation is None:
        yield Gap(12, "No ledger was read, so there are no logs, releases, audits, alerts or incidents. Give --state.")
        return
    yield from (Gap(12, f"The record has been changed. {problem}") for problem in operation.record.problems[:10])
    if not operation.outcomes:
        yield Gap(12, "The ledger has no decision by this model in this period.")
        return
    if not operation.releases or not all(release.actor for release in operation.releases):
        yield Gap(14, "No person's approval of the model's release is on record.")
    for line in dict.fromkeys(release.recipe.scope for release in operation.recipes if not release.recipe.criteria):
        yield Gap(14, f"Reviewers on {line} had no written reject criteria.")
    if operation.escapes is None:
        yield Gap(72, "No automatic pass has been audited.")
    answered = sum(found["answered"] for found in (operation.escapes, operation.false_rejects) if found)
    if answered < operation.audits_drawn:
        yield Gap(72, f"{operation.audits_drawn - answered} of {operation.audits_drawn} audits have no answer.")
    if not operation.was_monitored or any(alert.details["kind"] == "monitor_silent" for alert in operation.alerts):
        yield Gap(72, "The monitor did not run for all of the period.")
    for article, name, raised in ((72, "alert(s)", operation.alerts), (73, "incident(s)", operation.incidents)):
        if count := sum(alert.details["alert"] not in operation.acknowledged for alert in raised):
            yield Gap(article, f"Nobody has acknowledged {count} {name}.")
