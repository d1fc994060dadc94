"""The gate's smoothing and the head's supervision."""

import jax
import numpy as np

from vcjax.voting import gate, supervision
from vcjax.voting.head import Votes


def test_smoothing_is_three_steps_of_the_random_walk():
    rng = np.random.default_rng(0)
    values, features = rng.random((3, 4)), rng.normal(size=(3, 4, 5))
    features /= np.linalg.norm(features, axis=-1, keepdims=True)
    valid = np.broadcast_to(np.arange(4) < 3, (3, 4))
    cells = [tuple(cell) for cell in np.argwhere(valid)]
    steps = np.zeros((9, 9))
    for i, a in enumerate(cells):
        for j, b in enumerate(cells):
            steps[i, j] = (i != j) * np.exp(features[a] @ features[b] / 0.1 - np.sum(np.subtract(a, b) ** 2) / 8)
        steps[i, i] = steps[i].max()
    expected = np.linalg.matrix_power(steps / steps.sum(axis=1, keepdims=True), 3) @ values[valid]
    np.testing.assert_allclose(jax.jit(gate.smooth)(values, features, valid)[valid], expected, atol=1e-5)


def test_smoothing_keeps_a_strip_one_cell_wide():
    strip = np.broadcast_to(np.arange(7) == 3, (7, 7))
    smoothed = jax.jit(gate.smooth)(strip.astype(float), np.eye(2)[strip.astype(int)], np.ones((7, 7), bool))
    np.testing.assert_allclose(smoothed, strip, atol=0.01)


def labels(boxes, parts, *, labelled=(True, True), ignored=False):
    ignored = np.broadcast_to(ignored, (1, 8, 12))
    return supervision.Labels(np.float32([boxes]), np.array([parts]), np.array([labelled]), ignored, np.zeros((1, 4)))


def test_a_tiny_box_between_cells_peaks_at_one_and_a_box_outside_does_not():
    heat, own = jax.jit(supervision.targets)(labels([[2.8, 2.8, 3.2, 3.2], [20, 2, 24, 6], [0, 0, 0, 0]], [0, 1, -1]))
    np.testing.assert_allclose(heat[0, 2:4, 2:4, 0], 1, atol=1e-5)
    assert heat[..., 1].max() < 1e-3 and not own[..., 2].any()


def test_each_cell_learns_the_nearer_of_two_boxes_of_one_part():
    _, own = jax.jit(supervision.targets)(labels([[0, 0, 8, 8], [4, 0, 12, 8], [0, 0, 0, 0]], [0, 0, -1]))
    np.testing.assert_array_equal(own[0, 4, :, :2] > 0, np.arange(12)[:, None] // 6 == [0, 1])


def test_unlabelled_parts_ignored_cells_and_padding_give_no_negatives():
    shape, columns = (1, 8, 12), np.arange(12)
    votes = Votes(np.zeros((*shape, 2)), np.zeros((*shape, 2, 2)), np.zeros((*shape, 2, 2)), np.zeros((*shape, 4)))
    truth = labels([[1, 1, 2, 2]], [0], labelled=(True, False), ignored=columns < 5)
    slopes = jax.jit(jax.grad(supervision.loss))(votes, truth, np.broadcast_to(columns < 10, shape), np.ones((3, 2)))
    np.testing.assert_array_equal(slopes.logits[0, 7, :, 0] > 0, (columns >= 5) & (columns < 10))
    assert slopes.logits[0, 1, 1, 0] < 0  # A label counts, though it lies in an ignored region.
    assert not slopes.logits[..., 1].any() and not slopes.object_edges.any()
