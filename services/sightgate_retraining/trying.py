"""Trains a candidate, and tries it beside the model in use on the gate set and on past escapes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sightgate.data.duplicates import Seen
from sightgate.evaluation.cases import Case
from sightgate.evaluation.evaluate import Evaluation
from sightgate.inspection import inspect_cases
from sightgate.progress import Progress
from sightgate.rules.aim import Aim
from sightgate.rules.gates import Answer, Showing, Trial
from sightgate.rules.judge import judge_part
from sightgate.runtime.model import Model
from sightgate.training.cache import FeatureCache
from sightgate.training.retrain import retrain
from sightgate_retraining.datasets.files import flat
from sightgate_retraining.datasets.version import Example
from sightgate_retraining.order import Order, Trained


def train_and_report(order: Order, progress: Progress) -> Trained:
    from sightgate.evaluation.report import write_report  # matplotlib is slow to import

    trained, evaluation = train_and_try(order, progress)
    if not evaluation.cases:
        return trained
    write_report(evaluation, report := order.folder / "report.html", progress)
    return replace(trained, report=report.read_bytes())


def train_and_try(order: Order, progress: Progress) -> tuple[Trained, Evaluation]:
    version, cache = order.version, FeatureCache(order.folder / "features")
    package, doubted = retrain(
        flat(order.items, version.training),
        start=order.start,
        strategy=order.strategy,
        aim=_aim(order),
        bit_depth=order.recipe.bit_depth,
        regions=order.recipe.regions,
        cache=cache,
        scratch=order.folder,
        progress=progress,
    )
    escapes = [example for example in version.examples if example.is_escape]
    tried = list({example.id: example for example in (*version.gate_set, *escapes)}.values())
    candidate, current = (Model(own, cache.exact) if own else None for own in (package, order.current))
    assert candidate
    new, old = (_inspect(model, tried, order, progress) if model else {} for model in (candidate, current))
    gate_set = _unlearnt(version.gate_set, new, Seen.unpack(package), progress)
    cache.forget_unused()

    def trials(examples: Sequence[Example]) -> list[Trial]:
        views = list(candidate.card.views)
        return [
            Trial(
                **e.model_dump(include={"id", "part", "label", "weight"}),
                current=_answer(old[e.id], views) if current else None,
                candidate=_answer(new[e.id], views),
            )
            for e in examples
        ]

    def evaluation(model: Model, cases: dict[str, Case]) -> Evaluation:
        own, data = [cases[example.id] for example in gate_set], Path(f"the gate set of data set {version.id}")
        warnings = ["These figures are not weighted, and the gate set has more held parts than the line does."]
        return Evaluation(model=model, data=data, bit_depth=model.card.bit_depth, cases=own, warnings=warnings)

    untaught = sorted(set(current.card.training.frames) - set(candidate.card.training.frames)) if current else []
    showing = Showing(
        gate_set=trials(gate_set), past_escapes=trials(escapes), untaught=untaught, knows_good=candidate.card.knows_good
    )
    compared = replace(evaluation(candidate, new), before=evaluation(current, old) if current else None)
    return Trained(package=package, showing=showing, doubted=doubted), compared


def _aim(order: Order) -> Aim:
    """What the recipe states, or else what the model in use aimed at."""
    recipe, aim = order.recipe, order.current.card.aim if order.current else Aim()
    if recipe.max_escape_rate:
        return Aim(risk=recipe.risk or aim.risk, recall=1 - recipe.max_escape_rate)
    return aim if recipe.risk in (None, aim.risk) else Aim(risk=recipe.risk or aim.risk)


def _inspect(model: Model, examples: Sequence[Example], order: Order, progress: Progress) -> dict[str, Case]:
    samples = [(sample, example.id) for example in examples for sample, _ in order.items[example.id]]
    frames, declared = [(s.path, s.view, id) for s, id in samples], {s.path: s.metadata for s, _ in samples}
    results = {
        result.path: result for result in inspect_cases(model, frames, order.recipe.bit_depth, progress, declared)
    }
    return {
        e.id: Case(part=e.part, truth=e.label, results=[results[sample.path] for sample, _ in order.items[e.id]])
        for e in examples
    }


def _answer(case: Case, views: Sequence[str]) -> Answer:
    """Before the risk level has its say."""
    verdict = judge_part([(result.view or "", result.frame_verdict) for result in case.results], views)
    return Answer(verdict.outcome, verdict.label)


def _unlearnt(gate_set: Sequence[Example], cases: dict[str, Case], seen: Seen, progress: Progress) -> list[Example]:
    """One picture under two names may have fallen on both sides of the split."""
    frames = [(cases[e.id], r.thumbnail) for e in gate_set for r in cases[e.id].results if r.thumbnail is not None]
    if not frames:
        return list(gate_set)
    copies = seen.contains(np.stack([small for _, small in frames]), np.array([case.defective for case, _ in frames]))
    if leaked := {case.part for (case, _), is_copy in zip(frames, copies, strict=True) if is_copy}:
        progress.note(f"{len(leaked)} part(s) of the gate set are copies of training frames, and are left out.")
    return [example for example in gate_set if example.part not in leaked]
