"""The gate's smoothing, the head's targets and loss, and the merging of votes."""

import jax
import numpy as np
import pytest

from vcjax import learned_votes
from vcjax.geometry import outlines
from vcjax.learned_votes import Config, Gate, Labels, Votes, glance, merging

CONFIG, COARSE = Config(), Config(subdivisions=1)


def smoothed(centers, features, valid):
    familiarity = jax.jit(learned_votes.familiarity, static_argnums=0)
    return familiarity(CONFIG, Gate(centers, 0.0, 1.0), features[None], valid[None])[0]


@pytest.mark.parametrize("shape", [(3, 4), (12, 37)], ids=["one block", "many"])
def test_smoothing_is_three_steps_of_the_random_walk(shape):
    features = np.random.default_rng(0).normal(size=(*shape, 5))
    features /= np.linalg.norm(features, axis=-1, keepdims=True)
    valid = np.broadcast_to(np.arange(shape[1]) < shape[1] - 1, shape)
    distances = np.sum((np.argwhere(valid)[:, None] - np.argwhere(valid)) ** 2, axis=-1)
    steps = np.exp(features[valid] @ features[valid].T / 0.1 - distances / 8) * (distances > 0) * (distances <= 25)
    np.fill_diagonal(steps, steps.max(1))
    expected = np.linalg.matrix_power(steps / steps.sum(axis=1, keepdims=True), 3) @ features[valid][:, :2].max(-1)
    np.testing.assert_allclose(smoothed(np.eye(5)[:2], features, valid)[valid], expected, atol=1e-5)


def test_smoothing_keeps_a_strip_one_cell_wide():
    strip = np.broadcast_to(np.arange(7) == 3, (7, 7))
    np.testing.assert_allclose(smoothed(np.eye(2)[1:], np.eye(2)[1 * strip], np.ones((7, 7), bool)), strip, atol=0.01)


def targets_of(boxes, parts, config=COARSE, **more):
    return learned_votes.make_targets(
        config, Labels(np.float32(boxes), np.array(parts), **more), (8, 12), np.ones((3, 2))
    )


def test_a_tiny_box_between_cells_peaks_at_one_and_a_box_outside_does_not():
    heatmaps = targets_of([[2.8, 2.8, 3.2, 3.2], [20, 2, 24, 6]], [0, 1]).heatmaps
    np.testing.assert_allclose(heatmaps[2:4, 2:4, 0], 1, atol=1e-5)
    assert heatmaps[..., 1].max() < 1e-3


def test_each_cell_learns_the_nearer_of_two_boxes_of_one_part():
    ways = targets_of([[0, 0, 8, 8], [4, 0, 12, 8]], [0, 0]).box_codes[4, :, 0]
    np.testing.assert_allclose(ways + np.arange(12) + 0.5, 4 + np.arange(12) // 6 * 4)


def test_a_mask_is_wanted_as_it_is_and_a_box_of_the_same_part_is_no_negative():
    triangle = np.pad(np.tri(4), [(1, 3), (2, 6)])
    wanted = targets_of([[2, 1, 6, 5], [8, 2, 10, 4]], [0, 0], masks=[triangle, None])
    np.testing.assert_array_equal(wanted.masks[..., 0], triangle)
    assert np.argwhere(wanted.mask_weights[..., 0] == 0).tolist() == [[2, 8], [2, 9], [3, 8], [3, 9]]


def test_what_is_not_known_gives_no_negatives_but_a_label_counts_anywhere():
    shape, is_known = (1, 8, 12), np.arange(12) >= 5
    votes = Votes(np.zeros((*shape, 2)), None, np.zeros((*shape, 4)), box_codes=np.zeros((*shape, 8)))
    wanted = targets_of([[1, 1, 2, 2]], [0], known=np.stack([is_known, 0 * is_known], axis=-1)[None])
    slopes = jax.jit(jax.grad(learned_votes.loss, 1), static_argnums=0)(
        COARSE, votes, jax.tree.map(lambda m: m[None], wanted)
    )
    np.testing.assert_array_equal(slopes.logits[0, 7, :, 0] > 0, is_known)
    assert slopes.logits[0, 1, 1, 0] < 0
    assert not slopes.logits[..., 1].any() and not slopes.objects.any()


def test_each_part_follows_the_octave_that_suits_its_size_whatever_the_padding():
    def octave(side, logit, sizes):
        valid = np.broadcast_to(np.arange(side) < side // 2, (1, side, side))
        boxes = np.broadcast_to(np.outer(sizes, [0.0, 0, 1, 1]), (1, side, side, 2, 4))
        return Votes(np.where(valid[..., None], [logit] * 2, 99.0), boxes, np.zeros((1, side, side, 4))), valid

    octaves = zip(octave(8, 1.0, [2, 40]), octave(4, -1.0, [1, 20]), strict=True)
    fused = jax.jit(merging.fuse, static_argnums=0)(CONFIG, *octaves)
    assert np.all(fused.logits[0, :, :4, 0] > 0) and np.all(fused.logits[0, :, :4, 1] < 0)
    np.testing.assert_allclose(fused.boxes[0, :, :4, :, 2], np.broadcast_to([2, 40], (8, 4, 2)), rtol=1e-5)


def test_a_box_is_averaged_with_its_neighbours_but_not_with_another_part_or_the_padding():
    boxes = np.float32([[0, 0, 4, 4], [0.4, 0, 4.4, 4], [5, 0, 9, 4], [5.5, 0, 9.5, 4]])[None, :, None]
    logits, peaks = np.float32([0, 0, 0, -np.inf])[None, :, None], np.array([[0, 0], [0, 1], [0, 2]])
    agreed = jax.jit(merging.agreed, static_argnums=0)(CONFIG, logits, boxes, peaks, np.zeros(3, int))
    np.testing.assert_allclose(agreed[:, 0], [0.2, 0.2, 5], atol=1e-5)


def test_only_the_embedding_keeps_the_proportions_of_its_gradient():
    gradient = {name: {"kernel": np.diag(np.float32([0.4, 0.2, 0.1, 0.05]))} for name in ("embedding", "spreading")}
    weights, optimizer = jax.tree.map(np.zeros_like, gradient), learned_votes.optimizer(CONFIG.for_crops(), 1.0)
    step, _ = jax.jit(optimizer.update)(gradient, optimizer.init(weights), weights)
    plain, muon = (-np.diag(own["kernel"]) for own in step.values())
    np.testing.assert_allclose(plain / plain[0], [1, 0.5, 0.25, 0.125], rtol=1e-5)
    assert plain.min() > 0 and 0 < muon.max() < 2 * muon.min()


def test_the_ridge_regression_is_scikit_learns():
    from sklearn.linear_model import Ridge

    random = np.random.default_rng(0)
    features, wanted, weights = random.normal(1, 1, (50, 6)), random.normal(size=(50, 2)), random.random(50)
    expected = Ridge(0.3).fit(features, wanted, weights / weights.sum())
    slopes, bias = glance.fit_ridge(features, wanted, weights, 0.3)
    np.testing.assert_allclose(np.r_[slopes, bias[None]], np.r_[expected.coef_.T, expected.intercept_[None]], atol=1e-5)


def test_a_filled_box_is_a_mask_of_its_own_area_and_a_point_has_none():
    labels = Labels(np.array([[1.3, 2, 5.5, 4.8], [6, 6, 7, 7]]), np.array([0, 1]), np.array([False, True]))
    masks = learned_votes.make_targets(Config(filled_boxes=True), labels, (8, 8), np.ones((3, 2))).masks
    assert masks.sum((0, 1)) / 4 == pytest.approx([4.2 * 2.8, 0], abs=1e-4)


def test_a_masks_bounds_lie_where_its_logits_cross_zero():
    box, places = np.array([10.3, 20.9, 40.6, 50.2]), np.arange(outlines.SIDE) + 0.5
    across, down = (np.minimum(places - box[axis], box[axis + 2] - places) for axis in (0, 1))
    frame = np.array([0.0, 0, outlines.SIDE, outlines.SIDE])
    np.testing.assert_allclose(outlines.bounds(np.minimum(across, down[:, None]), frame), box, atol=1e-3)
    assert not outlines.bounds(-np.ones((outlines.SIDE,) * 2), frame).any()
