from sightgate import Aim
from sightgate.evaluation.metrics import rate
from tests.benchmarks.common import report
from tests.bound_simulation import coverage

TRIALS = 4000


def simulate(*_):
    for aim, shape in [
        (Aim(), {"parts": 12}),
        (Aim(), {"parts": 300}),
        (Aim(recall=0.8), {"parts": 40, "shots": 3}),
        (Aim(recall=0.8), {"parts": 40, "views": 2}),
        (Aim(cost_ratio=3), {"parts": 60}),
        (Aim(fence=True), {"parts": 60}),
    ]:
        share, bound, truth = coverage(aim, trials=TRIALS, **shape)
        covered = rate([trial < round(share * TRIALS) for trial in range(TRIALS)])
        found = f"covered in {covered}; mean bound {bound:.1%}, mean true rate {truth:.1%}"
        report(f"{aim}, {shape}", found, "95% within the interval or below it", covered.high >= 0.95)
