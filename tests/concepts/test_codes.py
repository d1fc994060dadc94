import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from vcjax.concepts import codes
from vcjax.errors import InputError

RNG = np.random.default_rng(0)
DISTANCES = RNG.uniform(0, 2, (5, 7, 6)).astype(np.float32)
A, B = RNG.random((3, 4, 5, 6)) < 0.1, RNG.random((2, 4, 5, 6)) < 0.1


def test_one_hot_keeps_the_nearest_of_the_thresholded_concepts():
    many, one = np.asarray(codes.thresholded(DISTANCES, 0.3)), np.asarray(codes.one_hot(DISTANCES, 0.3))
    assert set(many.sum(-1).ravel()) >= {0, 1, 2}
    np.testing.assert_array_equal(one, many & (DISTANCES.min(-1, keepdims=True) == DISTANCES))
    np.testing.assert_array_equal(codes.one_hot(np.zeros((2, 3))).sum(-1), 1)


@pytest.mark.parametrize("concepts", [1, 6])
def test_the_curve_counts_what_each_threshold_fires(concepts):
    distances, valid = DISTANCES[..., :concepts], DISTANCES[..., -1] < 1.5
    padded = np.where(valid[..., None], distances, np.nan)
    curve = codes.firing_curve(padded[:1], valid=valid[:1]) + codes.firing_curve(padded[1:], valid=valid[1:])
    fired = (distances[valid] < np.asarray(curve.thresholds)[:, None, None]).sum(-1)
    np.testing.assert_array_equal(curve.cells, [np.bincount(np.minimum(row, 3), minlength=4) for row in fired])
    np.testing.assert_allclose(curve.mean_firings, fired.mean(1), rtol=1e-6)


@pytest.mark.parametrize("scale", [0.05, 1.0])
def test_the_threshold_covers_the_cells_whether_concepts_are_tight_or_loose(scale):
    distances = scale * np.random.default_rng(1).uniform(0.5, 1.5, (2000, 3))
    threshold = jax.jit(lambda d: codes.firing_curve(d).threshold(coverage=0.8))(distances)
    assert 0.8 <= codes.thresholded(distances, threshold).any(-1).mean() < 0.87


def test_hamming_matches_scipy():
    np.testing.assert_allclose(codes.hamming(A, B), 120 * cdist(A.reshape(3, -1), B.reshape(2, -1), "hamming"))


@pytest.mark.parametrize("tolerance", [0, 1, 9])
def test_mismatch_matches_a_plain_loop(tolerance):
    def lacking(a, b):
        return sum(
            not any(v == w and max(abs(r - s), abs(c - d)) <= tolerance for s, d, w in np.argwhere(b))
            for r, c, v in np.argwhere(a)
        )

    expected = [[(lacking(a, b) + lacking(b, a)) / (a.sum() + b.sum()) for b in B] for a in A]
    np.testing.assert_allclose(codes.mismatch(A, B, tolerance=tolerance), expected, rtol=1e-6)


def test_an_empty_code_is_like_no_other():
    both = np.stack([A[0], np.zeros_like(A[0])])
    np.testing.assert_array_equal(codes.mismatch(both, both), [[0, 1], [1, 0]])


@pytest.mark.parametrize("shape", [(2, 3), (4, 5), (7, 6)])
def test_a_bin_fires_where_a_cell_that_it_overlaps_does(shape):
    fine = A.repeat(shape[0], axis=1).repeat(shape[1], axis=2)
    expected = fine.reshape(3, shape[0], 4, shape[1], 5, 6).any(axis=(2, 4))
    np.testing.assert_array_equal(codes.pooled(A, shape), expected)


def test_codes_on_different_grids_are_refused():
    with pytest.raises(InputError, match="pooled"):
        codes.mismatch(A, B[:, :3])
    with pytest.raises(InputError, match="rows, columns"):
        codes.hamming(A[0], B[0])
