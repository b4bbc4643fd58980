import numpy as np

from sightgate.training.texture_head import fit_locator, fit_texture_head


def test_marks_teach_where_a_class_shows_and_change_no_logit():
    rng = np.random.default_rng(0)

    def frame():
        marks = np.float32(rng.permutation(64) < 8)
        return rng.normal(size=(64, 4)) + rng.normal(size=4) * 9 + marks[:, None] * [0, 0, 6, 0], marks

    locator = np.stack([fit_locator([frame() for _ in range(10)], 4), fit_locator([], 4)], axis=1)
    lessons = rng.normal(size=(20, 8)), np.arange(20) % 2, np.ones((1, 8))
    features, marks = frame()
    (logits, shown), (plain_logits, plain) = (
        fit_texture_head(*lessons, own)(features) for own in (locator, 0 * locator)
    )
    assert shown[marks > 0, 0].min() > shown[marks == 0, 0].max()
    assert (logits == plain_logits).all()
    assert (shown[:, 1] == plain[:, 1]).all()
