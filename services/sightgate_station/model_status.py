"""`sightgate model status`, for people."""

from collections.abc import Iterator, Mapping
from typing import Any

from sightgate_station.terminal import print_facts

_Facts = Iterator[tuple[str, object]]


def print_status(status: Mapping[str, Any]) -> None:
    print_facts(list(_facts(status)))


def _facts(status: Mapping[str, Any]) -> _Facts:
    yield "In force", _model(status["model"]) + (" (not yet taken up by ingest)" if status["is_loading"] else "")
    yield "Labels", _counts(status["labels"]) or "none"
    if job := status["job"]:
        share = f" {job['share']:.0%}" if job["state"] == "running" else ""
        yield "Job", f"{job['state']} ({job['strategy']}; {job['cause']}). {job['message']}{share}"
    if candidate := status["candidate"]:
        yield from _candidate(candidate)
    for version in status["datasets"]:
        yield (
            "Data set",
            f"{version['id']}: train {_counts(version['train'])}; gate {_counts(version['gate']) or 'none'}",
        )
    for release in status["releases"]:
        what = "Rollback" if release["is_rollback"] else "Release"
        by = f"by {release['approved_by']}" if release["approved_by"] else "automatic"
        yield what, f"{release['released_at'][:19]} UTC to {release['model'] or 'no model'}, {by}"


def _candidate(candidate: Mapping[str, Any]) -> _Facts:
    yield "Candidate", _model(candidate)
    yield f"  {candidate['state']}", candidate["explanation"]
    for gate in candidate["gates"]:
        yield f"  {gate['name']}", f"{gate['status'].upper()}. {gate['text']}"
    for trial in candidate["escaping"]:
        yield "  passes again", f"{trial['part']} ({trial['label']})"
    for trial in candidate["shadow"]["disagreements"]:
        others = [f"in use {trial['current']['outcome']}"] if trial["current"] else []
        others += [f"a person {trial['label']}"] if trial["label"] else []
        yield "  in shadow", f"{trial['part']}: candidate {trial['candidate']['outcome']}, {', '.join(others)}"


def _model(model: Mapping[str, Any] | None) -> str:
    return f"{model['id']}, from {_counts(model['frames'])}; escapes {model['bound']}" if model else "no model"


def _counts(counts: Mapping[str, float]) -> str:
    return ", ".join(f"{count:.0f} {name}" for name, count in sorted(counts.items()))
