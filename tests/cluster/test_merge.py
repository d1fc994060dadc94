import math

import numpy as np
import pytest
from sklearn.metrics import davies_bouldin_score

from vcjax.cluster import merge

K = 12


def clustered(seed):
    """Points in three blobs, and K centres that are their members' means, by plain Lloyd steps."""
    random = np.random.default_rng(seed)
    x = np.float32(random.normal(size=(900, 10)) + 2 * random.normal(size=(3, 10))[random.integers(3, size=900)])
    centers = x[:K]
    for _ in range(100):
        labels = np.linalg.norm(x[:, None] - centers, axis=2).argmin(axis=1)
        centers = np.stack([x[labels == label].mean(axis=0) for label in range(K)])
    return centers, x, labels


def plain_groups(centers, x, labels, overlap, small):
    members = [x[labels == label] for label in range(K)]
    distances = [np.sort(np.linalg.norm(rows - center, axis=1)) for rows, center in zip(members, centers, strict=True)]
    cores = [own[: math.ceil(0.95 * len(own))] for own in distances]

    def rank(a):
        apart = np.linalg.norm(centers - centers[a], axis=1)
        index = max((cores[a].mean() + cores[b].mean()) / apart[b] for b in range(K) if b != a)
        return index - K * len(members[a]) / len(x) + 100 * (len(members[a]) < small * len(x))

    groups, waiting = np.zeros(K, int), sorted(range(K), key=rank)
    for group in range(K):
        if waiting:
            best = waiting[0]
            inside = [np.mean(np.linalg.norm(rows - centers[best], axis=1) < cores[best][-1]) for rows in members]
            joining = [other for other in waiting if other == best or inside[other] >= overlap]
            groups[joining] = group
            waiting = [other for other in waiting if other not in joining]
    return groups


def test_the_mean_index_is_scikit_learns():
    centers, x, labels = clustered(0)
    assert merge.davies_bouldin(centers, x).mean() == pytest.approx(davies_bouldin_score(x, labels), rel=1e-5)


@pytest.mark.parametrize(("seed", "overlap", "small"), [(0, 0.2, 0.001), (1, 0.5, 0.001), (2, 0.45, 0.09)])
def test_merging_matches_a_plain_loop(seed, overlap, small):
    centers, x, labels = clustered(seed)
    groups = plain_groups(centers, x, labels, overlap, small)
    merged = merge.greedy(centers, x, overlap=overlap, small=small)
    assert 1 < merged.count == groups.max() + 1 < K
    np.testing.assert_array_equal(merged.groups, groups)
    np.testing.assert_array_equal(merged.sizes, np.bincount(groups[labels], minlength=K))
    means = [x[groups[labels] == group].mean(axis=0) for group in range(merged.count)]
    np.testing.assert_allclose(merged.centers[: merged.count], means, atol=1e-5)


def test_a_cluster_without_points_is_dropped_and_disturbs_no_other():
    centers, x, _ = clustered(0)
    centers[3] = centers[0]
    index, merged = np.asarray(merge.davies_bouldin(centers, x)), merge.greedy(centers, x, overlap=2.0, small=0.001)
    assert np.isnan(index[3]) and np.isfinite(np.delete(index, 3)).all()
    assert merged.groups[3] == -1 and merged.count == K - 1
