"""One inspection's record: takes in events, and asks the controller what follows."""

from collections.abc import Mapping
from copy import deepcopy

from google.protobuf.message import Message

from sightgate.adapters.catalogue import Catalogue, Release
from sightgate.errors import ModelError
from sightgate.events import convert
from sightgate.rules.controller import Inspection, Report, Revision, advance, apply_review, awaits_person, needs_recall
from sightgate.rules.judge import judge_frame
from sightgate.rules.verdict import Reason, Verdict, hold
from sightgate.v1 import events_pb2 as pb


class Record:
    """`state` is the standing decision with all that is known now. Its revision is 0 until there is one."""

    def __init__(self, state: pb.Decision, catalogue: Catalogue, stopped_lines: Mapping[str, str]) -> None:
        self.state = state
        self._stopped_lines = stopped_lines
        self.changed = False
        self.events: list[Message] = []
        self._catalogue = catalogue
        self._fresh: list[Verdict] = []
        self.awaits_earlier = False

    @property
    def earlier(self) -> list[str]:
        """The part's inspections before this one, newest first."""
        return list(dict.fromkeys(name for result in self.state.frames for name in result.frame.earlier_inspections))

    def look_back(self, *, barred_by: str, awaits_earlier: bool) -> None:
        """The bar stays with the frames, so that a replay finds it."""
        self.awaits_earlier = awaits_earlier
        for result in self.state.frames:
            result.frame.barred_by = barred_by

    def add_frame(self, frame: pb.Frame) -> pb.FrameResult:
        state = self.state
        if known := next((result for result in state.frames if result.frame.id == frame.id), None):
            return known
        # The earliest frame sets the clock, in whatever order they come.
        if not state.frames or convert.seconds(frame.deadline) < convert.seconds(state.deadline):
            state.line, state.product, state.part, state.recipe = frame.line, frame.product, frame.part, frame.recipe
            state.captured_at.CopyFrom(frame.captured_at)
            state.deadline.CopyFrom(frame.deadline)
        self.changed = True
        return state.frames.add(frame=frame)

    def add_score(self, scored: pb.FrameScored) -> None:
        result = self.add_frame(scored.verified.frame)
        # The first result stands, unless it was a failure and this is a replay that worked.
        if result.outcome and (result.HasField("evidence") or not scored.HasField("evidence")):
            return
        result.ClearField("reasons")
        self._fresh.append(self._judge(scored))
        result.MergeFrom(pb.FrameResult(**convert.verdict_to_wire(self._fresh[-1])))
        for name, source in (("stats", scored.verified), ("evidence", scored), ("heat", scored)):
            if source.HasField(name):
                getattr(result, name).CopyFrom(getattr(source, name))
        result.signature = scored.signature
        self.changed = True

    def add_review(self, review: pb.ReviewSubmitted, now: float) -> None:
        # The person must have seen what any evidence in the same batch leads to.
        self.advance(now)
        if standing := self._standing():
            answer = apply_review(
                standing,
                saw=review.revision,
                reviewer=review.reviewer,
                outcome=convert.outcome_from_wire(review.outcome),
                label=review.label or None,
                seconded_by=review.seconded_by,
                reinspect=review.reinspect,
            )
            self._revise(answer, now, review.id)

    def advance(self, now: float) -> None:
        release = self._release(self.state.recipe)
        inspection = Inspection(
            views=release.views if release else [],
            policy=release.policy if release else None,
            deadline=convert.seconds(self.state.deadline),
            reports=[
                Report(
                    view=result.frame.view,
                    recipe=result.frame.recipe,
                    verdict=convert.verdict_from_wire(result) if result.outcome else None,
                )
                for result in self.state.frames
            ],
            standing=self._standing(),
            stop_note=self._stopped_lines.get(self.state.line),
            is_case=any(result.frame.is_case for result in self.state.frames),
            barred_by=max((result.frame.barred_by for result in self.state.frames), default=""),
            awaits_earlier=self.awaits_earlier,
        )
        self.state.model = (release and release.recipe.model) or ""
        self._revise(advance(inspection, now, self._fresh), now)
        self._fresh = []

    def _judge(self, scored: pb.FrameScored) -> Verdict:
        frame = scored.verified.frame
        doubts = convert.reasons_from_wire([*scored.verified.doubts, *scored.doubts])
        release = self._release(frame.recipe)
        if release is None or release.card is None or frame.view not in release.views:
            return hold(*doubts or [Reason("error", "the frame's recipe or view is unknown.")])
        if not doubts and not (scored.verified.in_domain and scored.model == release.recipe.model):
            doubts = (Reason("error", "the frame was not checked and scored as its recipe says."),)
        evidence = convert.evidence_from_wire(scored.evidence) if scored.HasField("evidence") else None
        signature = convert.signature_from_wire(scored.signature)
        limits, brightness = release.view(frame.view).limits, scored.verified.stats.brightness
        return judge_frame(evidence if signature.size else None, limits, doubts, brightness, signature)

    def _release(self, version: str) -> Release | None:
        try:
            return self._catalogue.release(version)
        except ModelError:
            return None

    def _standing(self) -> Revision | None:
        state = self.state
        if not state.revision:
            return None
        verdict = convert.verdict_from_wire(state)
        return Revision(number=state.revision, verdict=verdict, decided_by=state.decided_by or None)

    def _revise(self, revision: Revision | None, now: float, review: str = "") -> None:
        if revision is None:
            return
        state, recall = self.state, needs_recall(self._standing(), revision)
        for name in ("label", "reasons"):
            state.ClearField(name)
        state.MergeFrom(pb.Decision(revision=revision.number, **convert.verdict_to_wire(revision.verdict)))
        state.drives_gate, state.decided_by = revision.drives_gate, revision.decided_by or ""
        state.awaits_person, state.review = awaits_person(revision.verdict), review
        state.decided_at.CopyFrom(convert.timestamp(now))
        self.changed = True
        self.events.append(deepcopy(state))
        if recall:
            self.events.append(
                pb.AlertRaised(
                    id=f"recall-{state.inspection}-{state.revision}",
                    kind="recall",
                    line=state.line,
                    product=state.product,
                    inspection=state.inspection,
                    text=f"Part {state.part} passed, but its outcome is now {revision.verdict.outcome}. Fetch it back.",
                    raised_at=state.decided_at,
                )
            )
