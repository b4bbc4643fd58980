"""Decisions and alerts on the terminal, as they are made."""

from collections.abc import Sequence

from sightgate.events.convert import verdict_from_wire
from sightgate.events.products import scope
from sightgate.events.public import decision_json
from sightgate.events.topics import Subscription
from sightgate.v1 import events_pb2 as pb
from sightgate_station import terminal


def feed(*, jsonl: bool) -> Subscription:
    def show(events: Sequence[pb.Decision | pb.AlertRaised]) -> tuple[()]:
        for event in events:
            if isinstance(event, pb.AlertRaised):
                terminal.say(f"ALERT on {event.line}: {event.text}", "bold red")
            elif jsonl:
                terminal.print_json(decision_json(event))
            else:
                print_decision(event)
        return ()

    return Subscription(name="terminal", events=(pb.Decision, pb.AlertRaised), handle=show)


def print_decision(decision: pb.Decision, remark: str = "") -> None:
    revision = f" (revision {decision.revision})" if decision.revision > 1 else ""
    subject = f"{scope(decision)}: {decision.part}{revision}{remark}"
    terminal.print_verdict(subject, verdict_from_wire(decision), decision_json(decision)["defect_score"])
