import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sightgate.training.layout import fit_layout

FEATURES = 40


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from([5, 7]))
def test_one_patch_more_or_fewer_stands_out_from_changes_of_light_that_move_the_mean_more(seed, holes):
    rng = np.random.default_rng(seed)
    (metal, hole, light), scale = rng.normal(size=(3, FEATURES)), np.exp(rng.normal(0, 2, FEATURES))

    def frame(holes=6):
        patches = rng.permutation(np.array([hole] * holes + [metal] * (64 - holes)))
        return scale * (patches + rng.normal(0, 0.05) * light + rng.normal(0, 0.02, patches.shape))

    good = np.stack([frame() for _ in range(100)])
    head = fit_layout(good.mean(axis=1), np.cov(good.reshape(-1, FEATURES), rowvar=False))
    assert max(head(frame()) for _ in range(10)) < min(head(frame(holes)) for _ in range(10))


def test_frames_that_never_vary_give_a_finite_distance():
    head = fit_layout(np.ones((5, FEATURES)), np.zeros((FEATURES, FEATURES)))
    assert head(np.ones((64, FEATURES))) == 0 < head(np.zeros((64, FEATURES))) < np.inf
