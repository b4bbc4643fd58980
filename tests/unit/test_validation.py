from pathlib import Path

import numpy as np

from sightgate.evaluation.cases import Case
from sightgate.evaluation.validation import Frame, compare_groups, count_flags, find_shared_traits
from sightgate.inspection import Result
from sightgate.rules.domain import CHECKS, FrameStats
from sightgate.rules.verdict import Outcome, Reason, Verdict, hold


def frame(part, rng, *, codes=(), truth="good", metadata=None, **added):
    verdict = hold(*(Reason(code, "") for code in codes)) if codes else Verdict(Outcome.PASS)
    values = {name: c.unscaled(3 + rng.normal(0, 2 * c.unit) + added.get(name, 0)) for name, c in CHECKS.items()}
    stats = FrameStats(width=1, height=1, chroma=0, **values)
    result = Result(path=Path(), stats=stats, metadata=metadata or {}, frame_verdict=verdict, **vars(verdict))
    return Frame(case=Case(part=str(part), truth=truth, results=[result]), result=result, mistaken=False)


def test_holds_are_counted_by_class_and_mechanism():
    rng = np.random.default_rng(0)
    frames = [
        frame(0, rng),
        frame(1, rng, codes=["novel", "blur", "blur"]),
        frame(2, rng, codes=["novel"], truth="pit"),
    ]
    assert count_flags([f.case for f in frames]) == {"good": {"blur": 1, "novel": 1}, "pit": {"blur": 0, "novel": 1}}


def test_light_that_falls_either_way_is_found_as_what_held_frames_share():
    rng = np.random.default_rng(0)
    held = [frame(n, rng, codes=["novel"], light_across=0.6 * (-1) ** n) for n in range(16)]
    (trait,) = find_shared_traits(held + [frame(n, rng) for n in range(16, 100)])
    assert (trait.text, trait.augmentation) == ("unevenly lit", "uneven_light")


def test_a_dark_class_that_is_often_held_is_not_blamed_on_the_light():
    rng = np.random.default_rng(0)
    dark = [frame(n, rng, truth="pit", codes=["novel"] * (n < 30), brightness=-1) for n in range(40)]
    assert find_shared_traits(dark + [frame(n, rng, codes=["novel"] * (n < 43)) for n in range(40, 140)]) == []


def test_chance_alone_rarely_gives_a_finding():
    findings = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        frames = [
            frame(n, rng, codes=["novel"] * (rng.random() < 0.2), metadata={"shift": "abc"[n % 3]}) for n in range(90)
        ]
        findings += bool(find_shared_traits(frames)) + any(group.worse for group in compare_groups(frames))
    assert findings <= 3


def test_a_worse_camera_is_named_unless_its_frames_are_shots_of_few_parts():
    rng = np.random.default_rng(0)

    def worse(shots):
        frames = [
            frame(n // shots, rng, codes=["blur"] * (n < 20), metadata={"camera": "ab"[n >= 40], "time": str(n)})
            for n in range(80)
        ]
        return {(group.field, group.value): group.worse for group in compare_groups(frames)}

    assert worse(shots=1) == {("camera", "a"): ("held",), ("camera", "b"): ()}
    assert worse(shots=20) == {("camera", "a"): (), ("camera", "b"): ()}
