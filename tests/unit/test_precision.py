import pytest

from sightgate.rules.aim import EscapeBound
from sightgate.rules.judge import Limits
from sightgate.training.assessment import Assessment
from sightgate.training.precision import verdicts_hold
from sightgate.training.thresholds import Observation
from tests.helpers import evidence

LIMITS = Limits(pass_below=-2.0, reject_from=1.0, max_novelty=3.0, max_entropy=0.4)


def assessment(good, defective):
    """Many plain frames, and these."""
    scores = [("good", s) for s in [-5] * 90 + good] + [("pit", s) for s in [5] * 90 + defective]
    seen = [Observation(part="", view="main", label=label, evidence=evidence(score)) for label, score in scores]
    return Assessment(fusion={}, limits={"main": LIMITS}, bound=EscapeBound(upper=None), observations=seen)


@pytest.mark.parametrize(
    ("good", "defective", "hold"),
    [([-4, -1], [3], True), ([-1, -1], [3], False), ([-4, 2], [3], False), ([-4, -4], [-3], False)],
    ids=["one more hold", "two more holds", "a false reject", "an escape"],
)
def test_reduced_precision_is_kept_only_where_the_verdicts_hold(good, defective, hold):
    assert verdicts_hold(assessment([-4, -4], [3]), assessment(good, defective)) == hold
