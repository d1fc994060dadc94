"""Cases share their shapes, since compiling takes far longer than running."""

import jax
import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from tests.cluster.planted import unit
from vcjax.cluster import kmeans
from vcjax.errors import InputError

N, DIM, K = 400, 8, 12
KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)
BLOBS = make_blobs(N, DIM, centers=K + 3, random_state=0)[0]
DATA = {
    "blobs": BLOBS,
    "no structure": RANDOM.normal(size=(N, DIM)),
    "two dimensions": np.pad(RANDOM.random((N, 2)), [(0, 0), (0, DIM - 2)]),
    "offset": BLOBS + 1e5,
    "badly scaled": BLOBS * np.logspace(-4, 4, DIM),
    "tiny": BLOBS * 1e-9,
    "heavy tails": RANDOM.lognormal(0, 2, (N, DIM)),
    "tight and far apart": RANDOM.normal(size=(N, DIM)) + 3e4 * np.eye(DIM)[RANDOM.integers(3, size=N)],
}


def fit(x, weights=None, key=KEY):
    return jax.device_get(kmeans.fit(key, np.float32(x), K, weights=np.ones(N) if weights is None else weights))


def squared_distances(x, centers):
    return np.sum((np.float64(x)[:, None] - np.float64(centers)) ** 2, axis=2)


def assert_consistent(result, x, weights):
    squared = squared_distances(x, result.centers)
    np.testing.assert_allclose(squared[np.arange(len(x)), result.labels], squared.min(axis=1), rtol=1e-4)
    assert result.inertia == pytest.approx(weights @ squared.min(axis=1), rel=1e-5, abs=0)
    np.testing.assert_allclose(result.mass, np.bincount(result.labels, weights, len(result.centers)), rtol=1e-5)


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("weights", [np.ones(N), RANDOM.exponential(size=N) ** 2], ids=["plain", "weighted"])
def test_one_call_is_as_good_as_ten_of_scikit_learns(name, weights):
    x = np.float32(DATA[name])
    result = fit(x, weights)
    assert_consistent(result, x, weights)
    assert result.converged
    assert result.inertia <= 1.005 * KMeans(K, n_init=10, random_state=0).fit(np.float64(x), None, weights).inertia_


def test_a_key_decides_the_result():
    first, again, other = (fit(DATA["no structure"], key=jax.random.key(seed)).centers for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("distinct", [1, 5, K])
def test_duplicates_give_as_many_clusters_as_there_are_distinct_points(distinct):
    values = np.float32(BLOBS[:distinct] - BLOBS[0])  # one of them is the zero vector
    result = fit(values[np.arange(N) % distinct])
    assert result.inertia == 0 and result.converged
    assert np.count_nonzero(result.mass) == distinct
    assert squared_distances(result.centers, values).min(axis=1).max() == 0


def test_rows_of_no_weight_count_for_nothing_whatever_they_hold():
    weights = np.float64(np.arange(N) % 4 > 0)
    clean, dirty = fit(BLOBS, weights), fit(np.where(weights[:, None] > 0, BLOBS, np.nan), weights)
    np.testing.assert_array_equal(clean.centers, dirty.centers)
    assert_consistent(clean, np.float32(BLOBS), weights)
    assert np.isfinite(fit(BLOBS, np.zeros(N)).centers).all()


def test_a_point_that_is_not_finite_shows_in_the_result():
    result = fit(np.where(np.arange(N)[:, None] == 7, np.nan, BLOBS))
    assert np.isnan(result.inertia) and not result.converged


@pytest.mark.parametrize(
    ("shape", "k", "options", "message"),
    [
        ((3, 2), 4, {}, "4 clusters of 3 points"),
        ((3, 2), 0, {}, "0 clusters"),
        ((3,), 1, {}, r"shape \(points, dimensions\)"),
        ((3, 2), 1, {"weights": np.ones(2)}, "one for each point"),
        ((3, 2), 1, {"restarts": 0}, "restarts must be at least 1"),
    ],
)
def test_shape_faults_are_named(shape, k, options, message):
    with pytest.raises(InputError, match=message):
        kmeans.fit(KEY, np.ones(shape), k, **options)


def test_a_large_problem_finds_every_cluster_even_a_distant_handful():
    x, labels = make_blobs([1000] * 39 + [3], 256, center_box=(-0.5, 0.5), shuffle=False, random_state=0)
    x[labels == 39] += 50
    x = np.float16(x)  # whose sums of squares would overflow
    result = jax.device_get(kmeans.fit(KEY, x, 40))
    assert len({np.bincount(result.labels[labels == label]).argmax() for label in range(40)}) == 40
    assert result.inertia == pytest.approx(np.sum((np.float64(x) - result.centers[result.labels]) ** 2), rel=1e-5)
    assert result.inertia <= 1.001 * sum(
        len(rows) * rows.var(axis=0, dtype=float).sum() for rows in np.split(x, range(1000, len(x), 1000))
    )


@pytest.mark.parametrize("n", [4096, 4099], ids=["whole chunks", "ragged"])
def test_statistics_are_those_of_a_plain_lloyd_step(n):
    random = np.random.default_rng(n)
    x, weights = np.float32(random.normal(size=(n, DIM))), np.float32(random.random(n))
    labels = squared_distances(x, x[:K]).argmin(axis=1)
    stats, (found, _) = jax.jit(lambda c, x, w: (kmeans.collect_stats(c, x, weights=w), kmeans.assign(c, x)))(
        x[:K], x, weights
    )
    np.testing.assert_array_equal(found, labels)
    means = [np.average(x[labels == i], axis=0, weights=weights[labels == i]) for i in range(K)]
    np.testing.assert_allclose(kmeans.update(KEY, x[:K], stats + stats), means, atol=1e-5)


def test_empty_clusters_are_put_to_work():
    x = np.float32(BLOBS)
    centers = np.concatenate([x[:2], np.full((K - 2, DIM), 1e3, np.float32)])
    for step in range(6):
        centers = kmeans.update(jax.random.fold_in(KEY, step), centers, kmeans.collect_stats(centers, x))
    assert np.all(kmeans.collect_stats(centers, x).mass > 0)


def test_spherical_seeds_are_directions_of_rows_that_have_weight_and_length():
    x, weights = np.float32(BLOBS), np.float32(np.arange(N) < 2 * K)
    x[:K] = 0
    seeds = kmeans.init(KEY, x, K, weights=weights, spherical=True)
    assert squared_distances(unit(x[K : 2 * K]), seeds).min(axis=1).max() < 1e-10


def test_no_matrix_of_points_by_centres_is_made():
    centers, x = (jax.ShapeDtypeStruct((rows, 16), np.float32) for rows in (1000, 1_000_001))
    assert kmeans.collect_stats.lower(centers, x).compile().memory_analysis().temp_size_in_bytes < 200e6


def test_integers_that_jax_would_wrap_are_refused():
    x, key = np.array([[0, 0], [1, 0], [2**32, 0], [2**32 + 1, 0]]), jax.random.key(0)
    for call in (lambda: kmeans.fit(key, x, 2), lambda: kmeans.assign(np.eye(2), x=-x)):
        with pytest.raises(InputError, match="do not fit JAX's int32"):
            call()
    assert kmeans.assign(np.eye(2), np.array([[2**20, 0], [0, 2**20]]))[0].tolist() == [0, 1]
