import jax
import jax.numpy as jnp
import numpy as np
import pytest

from vcjax.geometry import Lattice, boxes, local_maxima, suppress
from vcjax.geometry.peaks import upsample


def test_iou_counts_the_pixels_that_boxes_share():
    rng = np.random.default_rng(0)
    corners = np.sort(rng.integers(0, 12, (20, 2, 2)), axis=1).reshape(20, 4)
    masks = np.zeros((20, 12, 12), bool)
    for mask, (x0, y0, x1, y1) in zip(masks, corners, strict=True):
        mask[y0:y1, x0:x1] = True
    expected = [[(a & b).sum() / max((a | b).sum(), 1) for b in masks] for a in masks]
    np.testing.assert_allclose(boxes.iou(corners, corners), expected)
    np.testing.assert_allclose(jax.jit(boxes.iou)(corners, corners), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_suppression_equals_the_greedy_loop(seed):
    rng = np.random.default_rng(seed)
    found = boxes.around(rng.uniform(0, 100, (30, 2)), rng.uniform(10, 50, (30, 2)))
    scores = np.where(rng.random(30) < 0.2, -np.inf, rng.integers(0, 8, 30))
    kept = []
    for index in sorted(range(30), key=lambda i: -scores[i]):
        if scores[index] > -np.inf and not np.any(boxes.iou(found[[index]], found[kept]) > 0.2):
            kept.append(index)
    assert np.flatnonzero(jax.jit(suppress)(found, scores, 0.2)).tolist() == sorted(kept)


def test_local_maxima_reach_the_corners_and_pad_with_minus_infinity():
    scores = -jnp.minimum(jnp.arange(4)[:, None] + jnp.arange(5), 7.5 - jnp.arange(4)[:, None] - jnp.arange(5))
    best, places = local_maxima(scores, 25)
    assert places[:2].tolist() == [[0, 0], [3, 4]]
    assert best.tolist() == [0, -0.5] + [-np.inf] * 23


def test_upsampling_keeps_a_peak_in_place_and_ignores_padding():
    coarse = Lattice(16, 100)
    scores = -np.sum((coarse.centers(7, 9) - [70, 54]) ** 2, axis=-1, keepdims=True)
    alone = upsample(jnp.asarray(scores), jnp.ones((7, 9), bool), 4)
    row, column = np.unravel_index(alone.argmax(), alone.shape[:2])
    assert Lattice(4, 100).centers(28, 36)[row, column].tolist() == [70, 54]

    padded = jnp.pad(scores, ((0, 2), (0, 3), (0, 0)), constant_values=np.nan)
    fine = upsample(padded, ~jnp.isnan(padded[..., 0]), 4)
    np.testing.assert_allclose(fine[:28, :36], alone, rtol=1e-5, atol=1e-2)
    assert np.all(fine[28:] == -np.inf) and np.all(fine[:, 36:] == -np.inf)
