"""Approving, waiving and rolling back. Each goes on record in the same commit."""

from dataclasses import asdict

from sightgate.adapters import releases as in_force
from sightgate.adapters.tables.retraining import releases, waivers
from sightgate.errors import RefusedError, SightgateError
from sightgate.events.convert import timestamp
from sightgate.rules.gates import Status, may_release_alone
from sightgate.v1 import events_pb2 as pb
from sightgate_retraining import candidates
from sightgate_retraining.candidates import Candidate
from sightgate_retraining.workshop import Line, Work, Workshop


def approve(workshop: Workshop, line: str, model: str, by: str, note: str) -> None:
    with workshop.writing(line) as work:
        candidate = _named(workshop, work, model)
        if candidate.state != candidates.READY:
            raise RefusedError(f"Model {model} cannot be released. {explain_state(candidate, work.line)}")
        if not note and (unknown := [gate.name for gate in candidate.gates if gate.status is Status.UNKNOWN]):
            raise SightgateError(f"Not measured: {', '.join(unknown)}. Say in a note why the model may be released.")
        _release(work, candidate, by, note)


def release_those_allowed(workshop: Workshop) -> None:
    for line in (line for line in workshop.lines() if line.settings.release_alone):
        with workshop.writing(line.name) as work:
            candidate = candidates.find(workshop, work.connection, work.line)
            if (
                candidate
                and candidate.state == candidates.READY
                and may_release_alone(candidate.gates, candidate.policy)
            ):
                _release(work, candidate, "", "")


def dismiss(workshop: Workshop, line: str, model: str, by: str) -> None:
    with workshop.writing(line) as work:
        _named(workshop, work, model)
        candidates.drop(work)
        work.log("dismissed", by, model=model)


def waive(workshop: Workshop, line: str, part: str, by: str, note: str) -> None:
    """`part` is the name or the inspection of a past escape. The waiver holds for later candidates too."""
    _need(note, "why this part may pass")
    with workshop.writing(line) as work:
        candidate = candidates.find(workshop, work.connection, work.line)
        if not (named := [t for t in (candidate.escaping if candidate else ()) if part in (t.id, t.part)]):
            raise RefusedError(f"{part!r} is not a past escape that the candidate of {line} passes.")
        work.connection.execute(waivers.insert(), [{"line": line, "example": trial.id} for trial in named])
        work.log("waiver", by, inspections=[trial.id for trial in named], part=named[0].part, note=note)


def roll_back(workshop: Workshop, line: str, model: str, by: str, note: str) -> str:
    """Take `model` out of use. Return the one that it had replaced, which is empty if there was none."""
    _need(note, "why the model is rolled back")
    with workshop.writing(line) as work:
        stack = in_force.standing(in_force.history(work.connection, line, work.line.base))
        if not stack or stack[-1].model != model:
            raise RefusedError(f"Model {model} is not a release that is in force on {line}. `model status` lists them.")
        _switch(work, earlier := str(stack[-1].replaces), by, is_rollback=True)
        work.log("rollback", by, model=earlier, replaces=model, note=note)
    return earlier


def explain_state(candidate: Candidate, line: Line) -> str:
    failed = " ".join(gate.text for gate in candidate.gates if gate.status is Status.FAILED)
    return {
        candidates.STALE: "It was compared with a model that is no longer in force. Train again.",
        candidates.REFUSED: f"It fails a gate. {failed}",
        candidates.SHADOW: f"It has run in shadow on {len(candidate.shadow)} of {line.settings.shadow_parts} parts.",
        candidates.READY: "It has run in shadow and fails no gate.",
    }[candidate.state]


def _need(note: str, what: str) -> None:
    if not note.strip():
        raise SightgateError(f"Say {what}. It goes on record.")


def _named(workshop: Workshop, work: Work, model: str) -> Candidate:
    """A person acts on the model that they looked at, not on one that has taken its place."""
    candidate = candidates.find(workshop, work.connection, work.line)
    if candidate is None or candidate.model != model:
        raise RefusedError(f"Model {model} is not the candidate of {work.line.name}. `model status` shows which is.")
    return candidate


def _release(work: Work, candidate: Candidate, by: str, note: str) -> None:
    _switch(work, candidate.model, by, is_rollback=False)
    candidates.drop(work)
    evidence = {
        "dataset": candidate.dataset,
        "gates": list(map(asdict, candidate.gates)),
        "shadow": len(candidate.shadow),
    }
    work.log("approval", by, model=candidate.model, replaces=work.line.model, note=note, **evidence)


def _switch(work: Work, model: str, by: str, *, is_rollback: bool) -> None:
    line = work.line
    row = {"line": line.name, "model": model, "replaces": line.model, "approved_by": by, "is_rollback": is_rollback}
    work.connection.execute(releases.insert(), {**row, "base": line.base, "released_at": work.now})
    work.events.append(
        pb.ModelReleased(
            **line.about,
            model=model,
            replaces=line.model,
            approved_by=by,
            is_rollback=is_rollback,
            released_at=timestamp(work.now),
        )
    )
