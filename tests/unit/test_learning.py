import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sightgate.learning.active import Choice, rank
from sightgate.learning.curves import Curves
from sightgate.learning.describe import PATCH_ROWS, TEXTURE_ROWS, describe, support_size
from sightgate.learning.support import fit_support
from sightgate.rules.refresh import is_due
from sightgate.runtime.preprocess import PATCH, Size

FEATURES = 24
COUNTS = st.integers(0, 5000)


def frames(rng, count, texture=0.0, spot=0.0):
    """Patches of noise. `texture` shifts them all, and `spot` one of them in another direction."""
    patches = rng.normal(size=(count, 64, FEATURES)).astype(np.float32)
    patches[..., : FEATURES // 2] += texture
    patches[np.arange(count), rng.integers(64, size=count), -4:] += spot
    return np.stack([describe([lambda _, own=own: own], None) for own in patches])


@given(COUNTS, COUNTS, COUNTS)
def test_a_refresh_needs_new_labels_and_more_of_anything_never_puts_it_off(at_fit, since, corrections):
    corrections = min(corrections, since)
    due = is_due(labels_at_fit=at_fit, labels_since=since, corrections_since=corrections)
    assert since or not due
    assert is_due(labels_at_fit=at_fit, labels_since=since + 1, corrections_since=corrections) >= due
    assert is_due(labels_at_fit=at_fit, labels_since=since + 1, corrections_since=corrections + 1) >= due


def test_refreshes_are_frequent_while_the_model_errs_and_rare_once_it_does_not():
    def fits(errs):
        at_fit, made = 0, 0
        for labels in range(1, 1025):
            if is_due(labels_at_fit=at_fit, labels_since=labels - at_fit, corrections_since=errs * (labels - at_fit)):
                at_fit, made = labels, made + 1
        return made

    assert fits(errs=False) == 11
    assert fits(errs=True) > 400


@given(st.integers(1, 20_000), st.integers(1, 20_000))
def test_any_frame_has_a_size_of_whole_patches_and_bounded_cost(width, height):
    size = support_size(Size(width, height))
    assert size.width % PATCH == size.height % PATCH == 0
    assert min(size.grid) >= 3
    assert np.prod(size.grid) <= 4000


@pytest.mark.parametrize("patches", [np.zeros((9, FEATURES)), np.eye(9, FEATURES), np.eye(900, FEATURES)])
def test_a_description_has_one_shape_however_few_or_blank_the_patches(patches):
    described = describe([lambda _: patches.astype(np.float32)] * 2, None)
    assert described.shape == (TEXTURE_ROWS + PATCH_ROWS, 2 * FEATURES)
    assert np.isfinite(described).all()


@pytest.mark.parametrize("classes", [["rough", "smooth"], ["good", "stained"]])
def test_one_frame_a_class_tells_textures_apart(classes):
    rng = np.random.default_rng(0)
    known, asked = (np.concatenate([frames(rng, count), frames(rng, count, texture=1)]) for count in (1, 10))
    assert fit_support(known, classes).propose(asked) == [classes[0]] * 10 + [classes[1]] * 10


def test_one_odd_patch_in_either_view_is_a_defect():
    rng = np.random.default_rng(0)

    def parts(count):
        spots = [(0, 0), (0, 0), (5, 0), (0, 5)]
        return np.concatenate([np.concatenate([frames(rng, count, spot=s) for s in views], -1) for views in spots])

    labels = ["good"] * 20 + ["pit"] * 20
    assert np.mean(np.array(fit_support(parts(10), labels).propose(parts(10))) == labels) >= 0.95


@settings(max_examples=40)
@given(st.lists(st.sampled_from(["good", "pit", "rust"]), min_size=1, max_size=5), st.integers(0, 6), st.booleans())
def test_any_labels_give_known_proposals_and_every_waiting_row_one_turn(labels, waiting, alike):
    rng = np.random.default_rng(0)
    rows = frames(rng, 1).repeat(11, axis=0) if alike else frames(rng, 11)
    known, asked = rows[: len(labels)], rows[5 : 5 + waiting]
    support = fit_support(known, labels)
    assert len(proposed := support.propose(asked)) == waiting
    assert set(proposed) <= set(labels)
    assert np.allclose(support.chances(asked).sum(axis=1), 1)
    for choice in Choice:
        assert sorted(rank(choice, support, known, asked, rng)) == list(range(waiting))


@pytest.mark.parametrize("choice", [Choice.UNCERTAINTY, Choice.COMMITTEE, Choice.MIX])
def test_the_frame_between_two_classes_is_asked_for_first(choice):
    rng = np.random.default_rng(0)
    known = np.concatenate([frames(rng, 8), frames(rng, 8, texture=2)])
    waiting = np.concatenate([frames(rng, 10), frames(rng, 10, texture=2), frames(rng, 1, texture=1)])
    assert rank(choice, fit_support(known, ["a"] * 8 + ["b"] * 8), known, waiting, rng)[0] == 20


@pytest.mark.parametrize("choice", [choice for choice in Choice if choice != Choice.RANDOM])
def test_with_only_good_labels_each_odd_kind_is_asked_for_once_before_its_copies(choice):
    rng = np.random.default_rng(0)
    known, odd = frames(rng, 10), [frames(rng, 1, spot=spot).repeat(3, axis=0) for spot in (9, -6)]
    waiting = np.concatenate([*odd, frames(rng, 250)])
    order = rank(choice, fit_support(known, ["good"] * 10), known, waiting, rng)
    assert (order[:2] // 3).tolist() == [0, 1]
    assert sorted(order) == list(range(256))


def test_the_labels_needed_are_the_first_count_close_to_all():
    scores = {Choice.MIX: np.array([[0.5, 0.895, 0.7, 0.9], [0.5, 0.6, 0.88, 0.9]])}
    curves = Curves(measure="AUROC", tested_on=9, counts=[12, 24, 36, 40], scores=scores, with_all=0.9)
    assert curves.needed(Choice.MIX).tolist() == [24, 40]
