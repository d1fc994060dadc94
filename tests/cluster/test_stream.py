import jax
import numpy as np
import pytest

from tests.cluster.planted import directions, matched, unit
from vcjax.cluster import kmeans, stream
from vcjax.errors import InputError

X, LABELS, MEANS = directions(0, n=40_000, dim=8, k=3, noise=0.2)
# In order of cluster, so that the first rows are no sample.
X, LABELS = X[np.argsort(LABELS)], np.sort(LABELS)
EXACT = np.stack([X[np.equal(LABELS, label)].mean(axis=0, dtype=float) for label in range(3)])
KEY = jax.random.key(0)


def ragged():
    return np.split(X, [0, 7, 7, 16384, 39_999])


def test_every_row_counts_once_however_it_is_read(tmp_path):
    np.save(tmp_path / "x.npy", X)

    def through_one_buffer():
        buffer = np.empty_like(X[:5000])
        for rows in np.split(X, 8):
            buffer[:] = rows
            yield buffer

    for read in (ragged, through_one_buffer, lambda: [np.load(tmp_path / "x.npy", mmap_mode="r")]):
        stats = stream.total_stats(kmeans.collect_stats, MEANS, read)
        np.testing.assert_array_equal(stats.mass, np.bincount(LABELS))
        np.testing.assert_allclose(MEANS + stats.offset / stats.mass[:, None], EXACT, atol=1e-6)


def test_a_small_sample_and_one_pass_give_the_exact_answer():
    centers = np.asarray(stream.fit_kmeans(KEY, ragged, 3, passes=1, sample_size=256))
    np.testing.assert_allclose(centers[matched(MEANS, centers)], EXACT, atol=1e-5)
    mixture = jax.device_get(stream.fit_vmf(KEY, ragged, 3, passes=1, sample_size=256))
    order = matched(MEANS, mixture.means)
    np.testing.assert_allclose(mixture.means[order], unit(EXACT), atol=1e-5)
    np.testing.assert_allclose(np.exp(mixture.log_weights[order]), np.bincount(LABELS) / len(X), atol=1e-5)


def test_faults_are_named():
    spent = iter([X])
    next(spent)
    for read, message in [
        (X, "must be a function"),
        (lambda: X, r"one is \(8,\)"),
        (lambda: [X, X[:, :4]], "of one width"),
        (lambda: spent, "start from the beginning"),
        (lambda: [X[:0]], "no rows"),
        (lambda: [X, np.full((1, 8), np.nan, np.float32)], "NaN or infinity"),
    ]:
        with pytest.raises(InputError, match=message):
            stream.total_stats(kmeans.collect_stats, MEANS, read)
