"""The gate's smoothing, the head's supervision, and the joining of levels."""

import jax
import numpy as np
import pytest

from vcjax.voting import gate, learning, levels, supervision, targets
from vcjax.voting.head import Votes


@pytest.mark.parametrize("shape", [(3, 4), (12, 37)], ids=["one block", "many"])
def test_smoothing_is_three_steps_of_the_random_walk(shape):
    rng = np.random.default_rng(0)
    values, features = rng.random(shape), rng.normal(size=(*shape, 5))
    features /= np.linalg.norm(features, axis=-1, keepdims=True)
    valid = np.broadcast_to(np.arange(shape[1]) < shape[1] - 1, shape)
    distances = np.sum((np.argwhere(valid)[:, None] - np.argwhere(valid)) ** 2, axis=-1)
    steps = np.exp(features[valid] @ features[valid].T / 0.1 - distances / 8) * (distances > 0) * (distances <= 100)
    np.fill_diagonal(steps, steps.max(1))
    expected = np.linalg.matrix_power(steps / steps.sum(axis=1, keepdims=True), 3) @ values[valid]
    np.testing.assert_allclose(jax.jit(gate.smooth)(values, features, valid)[valid], expected, atol=1e-5)


def test_smoothing_keeps_a_strip_one_cell_wide():
    strip = np.broadcast_to(np.arange(7) == 3, (7, 7))
    smoothed = jax.jit(gate.smooth)(strip.astype(float), np.eye(2)[strip.astype(int)], np.ones((7, 7), bool))
    np.testing.assert_allclose(smoothed, strip, atol=0.01)


def drawn(boxes, parts, *, labelled=(True, True), ignored=(), masks=None, fine=1):
    count = len(parts)
    labels = targets.Labels(
        np.float32(boxes),
        np.array(parts),
        np.zeros(count, bool),
        masks or [None] * count,
        np.zeros((count, 4)),
        np.array(labelled),
        np.reshape(ignored, (-1, 4)),
    )
    return targets.Artist(np.ones((2, 2)), np.zeros(2, bool), fine, bool(masks)).draw(labels, (8, 12))


def test_a_tiny_box_between_cells_peaks_at_one_and_a_box_outside_does_not():
    heat = drawn([[2.8, 2.8, 3.2, 3.2], [20, 2, 24, 6]], [0, 1]).heat[:, :, 0, 0]
    np.testing.assert_allclose(heat[2:4, 2:4, 0], 1, atol=1e-5)
    assert heat[..., 1].max() < 1e-3


def test_each_cell_learns_the_nearer_of_two_boxes_of_one_part():
    ways = drawn([[0, 0, 8, 8], [4, 0, 12, 8]], [0, 0]).shapes[4, :, 0, 0, 0]
    np.testing.assert_allclose(ways + np.arange(12) + 0.5, 4 + np.arange(12) // 6 * 4)


def test_a_mask_keeps_its_area_and_a_box_of_the_same_part_is_no_negative():
    triangle = 255 * np.tri(16)
    wanted = drawn([[1.3, 0.7, 5.9, 6.2], [8, 2, 10, 4]], [0, 0], masks=[triangle, None], fine=2)
    covers = wanted.covers[..., 0].mean((2, 3))
    assert covers.sum() == pytest.approx(4.6 * 5.5 * triangle.mean() / 255, rel=1e-4)
    assert covers[5, 2] == pytest.approx(1) and covers[1, 5] == 0
    assert np.argwhere(wanted.cover_weights[:, :, 0, 0, 0] == 0).tolist() == [[2, 8], [2, 9], [3, 8], [3, 9]]


def test_unlabelled_parts_ignored_cells_and_padding_give_no_negatives():
    shape, columns = (1, 8, 12), np.arange(12)
    votes = Votes(np.zeros((*shape, 2)), None, np.zeros((*shape, 4)), shapes=np.zeros((*shape, 8)))
    wanted = drawn([[1, 1, 2, 2]], [0], labelled=(True, False), ignored=[-3, 0, 4.1, 8])
    wanted, valid = jax.tree.map(lambda maps: maps[None], wanted), np.broadcast_to(columns < 10, shape)
    slopes = jax.jit(jax.grad(supervision.loss))(votes, wanted, valid)
    np.testing.assert_array_equal(slopes.logits[0, 7, :, 0] > 0, (columns >= 5) & (columns < 10))
    assert slopes.logits[0, 1, 1, 0] < 0  # A label counts, though it lies in an ignored region.
    assert not slopes.logits[..., 1].any() and not slopes.objects.any()


def test_each_part_follows_the_level_that_suits_its_size_whatever_the_padding():
    def level(side, logit, sizes):
        valid = np.broadcast_to(np.arange(side) < side // 2, (1, side, side))
        boxes = np.broadcast_to(np.outer(sizes, [0.0, 0, 1, 1]), (1, side, side, 2, 4))
        return Votes(np.where(valid[..., None], [logit] * 2, 99.0), boxes, np.zeros((1, side, side, 4))), valid

    fused = jax.jit(levels.fuse)(*zip(level(8, 1.0, [2, 40]), level(4, -1.0, [1, 20]), strict=True))
    assert np.all(fused.logits[0, :, :4, 0] > 0) and np.all(fused.logits[0, :, :4, 1] < 0)
    np.testing.assert_allclose(fused.boxes[0, :, :4, :, 2], np.broadcast_to([2, 40], (8, 4, 2)), rtol=1e-5)


def test_a_box_is_averaged_with_its_neighbours_but_not_with_another_part_or_the_padding():
    boxes = np.float32([[0, 0, 4, 4], [0.4, 0, 4.4, 4], [5, 0, 9, 4], [5.5, 0, 9.5, 4]])[None, None, :, None]
    votes = Votes(np.zeros((1, 1, 4, 1)), boxes, np.zeros((1, 1, 4, 4)))
    agreed = jax.jit(levels.agreed)(votes, np.arange(4)[None, None] < 3)
    np.testing.assert_allclose(agreed.boxes[0, 0, :3, 0, 0], [0.2, 0.2, 5], atol=1e-5)


@pytest.mark.parametrize("plain", [False, True])
def test_only_a_plain_embedding_keeps_the_proportions_of_its_gradient(plain):
    gradient = np.diag(np.float32([0.4, 0.2, 0.1, 0.05]))
    weights, optimizer = {"embedding": {"kernel": 0 * gradient}}, learning.optimizer(1.0, plain_embedding=plain)
    step, _ = optimizer.update({"embedding": {"kernel": gradient}}, optimizer.init(weights), weights)
    moved = -np.diag(step["embedding"]["kernel"])
    assert moved.min() > 0
    assert np.allclose(moved / moved[0], [1, 0.5, 0.25, 0.125]) if plain else moved.max() < 2 * moved.min()
