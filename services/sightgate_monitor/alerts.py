"""From findings to alerts."""

import hashlib
from collections.abc import Iterable

from sightgate.events.convert import timestamp
from sightgate.rules.monitors.finding import Finding
from sightgate.rules.monitors.watch import Terms
from sightgate.v1 import events_pb2 as pb

_ACTIONS = {"alert": pb.ACTION_UNSPECIFIED, "audit": pb.ACTION_RAISE_AUDIT_RATE, "hold": pb.ACTION_HOLD}


def alerts_of(
    findings: Iterable[Finding | None], line: str, terms: Terms, *, captured_at: float, now: float
) -> list[pb.AlertRaised]:
    """`captured_at` is that of the last frame behind the findings. It makes the ids."""
    digest = hashlib.sha256(f"{line}\0{terms.view}\0{captured_at:.6f}".encode()).hexdigest()[:20]
    return [
        pb.AlertRaised(
            id=f"{found.kind}-{digest}",
            kind=found.kind,
            line=line,
            product=terms.product,
            view=terms.view,
            text=found.text,
            raised_at=timestamp(now),
            action=_ACTIONS[action],
            chart=pb.Chart(title=found.chart.title, values=found.chart.values, limits=found.chart.limits),
        )
        for found in findings
        if found and (action := getattr(terms.settings.actions, found.kind)) != "ignore"
    ]
