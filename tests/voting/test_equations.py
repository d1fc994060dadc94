"""The paper's voting against plain loops over Eqs. 5 to 9."""

import functools
import itertools
import math

import jax
import numpy as np
import pytest
import scipy.ndimage

from vcjax.voting import evidence, offsets, selection, votes

ROWS, COLUMNS, CONCEPTS, PARTS, BINS, REACH, SIDE = 5, 7, 4, 2, 10, 2.5, 5
OFFSETS = list(itertools.product(range(-2, 3), repeat=2))


def padded_map(rng):
    distances = rng.uniform(0, 2, (ROWS, COLUMNS, CONCEPTS)).astype(np.float32)
    padded = np.pad(distances, ((0, 2), (0, 1), (0, 0)), constant_values=np.nan)
    return distances, padded, ~np.isnan(padded[..., 0])


def random_points(rng):
    corners = [[0, 0], [0, COLUMNS - 1], [ROWS - 1, 0], [ROWS - 1, COLUMNS - 1]]
    cells = np.concatenate([corners, rng.integers(0, (ROWS, COLUMNS), (20, 2))])
    return cells, np.concatenate([[0, 1, 0, 1], rng.integers(-1, PARTS, 20)])


def sources(cell):
    """Each offset, with the cell on the map from which it leads to `cell`."""
    found = ((offset, (cell[0] - offset[0], cell[1] - offset[1])) for offset in OFFSETS)
    return [(offset, source) for offset, source in found if 0 <= source[0] < ROWS and 0 <= source[1] < COLUMNS]


@pytest.mark.parametrize("seed", range(3))
def test_offset_counts(seed):
    rng = np.random.default_rng(seed)
    (distances, padded, valid), (cells, parts) = padded_map(rng), random_points(rng)
    expected = np.zeros((PARTS, CONCEPTS, SIDE, SIDE))
    for (cell, part), concept in itertools.product(zip(cells, parts, strict=True), range(CONCEPTS)):
        near = [
            (distances[source][concept], offset) for offset, source in sources(cell) if math.hypot(*offset) <= REACH
        ]
        _, (down, across) = min(near)
        expected[part, concept, down + 2, across + 2] += part >= 0
    count = jax.jit(functools.partial(offsets.count, num_parts=PARTS, reach=REACH))
    np.testing.assert_array_equal(count(padded, valid, cells, parts), expected)


@pytest.mark.parametrize("seed", range(3))
def test_histograms_of_the_least_distance(seed):
    rng = np.random.default_rng(seed)
    (distances, padded, valid), (cells, parts) = padded_map(rng), random_points(rng)
    kept = rng.random((PARTS, CONCEPTS, SIDE, SIDE)) < 0.15
    expected = np.zeros((PARTS, CONCEPTS, BINS))
    for (cell, part), concept in itertools.product(zip(cells, parts, strict=True), range(CONCEPTS)):
        near = [distances[source][concept] for (y, x), source in sources(cell) if kept[part, concept, y + 2, x + 2]]
        expected[part, concept, min(int(min(near, default=2) * BINS / 2), BINS - 1)] += part >= 0
    count = jax.jit(functools.partial(evidence.count, bins=BINS))
    np.testing.assert_array_equal(count(padded, valid, cells, parts, kept), expected)


@pytest.mark.parametrize("seed", range(3))
def test_scores_and_their_ballots(seed):
    rng = np.random.default_rng(seed)
    distances, padded, valid = padded_map(rng)
    frequency = rng.dirichlet(np.full(SIDE * SIDE, 0.2), (PARTS, CONCEPTS)).reshape(PARTS, CONCEPTS, SIDE, SIDE)
    target = rng.dirichlet(np.geomspace(20, 0.01, BINS), (PARTS, CONCEPTS))
    reference = rng.dirichlet(np.linspace(0.5, 4, BINS), (PARTS, CONCEPTS))

    def threshold(part, concept):
        return next(index for index in range(BINS) if target[part, concept, : index + 1].sum() >= 0.95)

    def vote(part, concept, cell):
        best = 0, None
        for (y, x), source in sources(cell):
            index, often = int(distances[source][concept] * BINS / 2), frequency[part, concept, y + 2, x + 2]
            if index <= threshold(part, concept) and often > 1 / SIDE**2:
                ratio = math.log((target[part, concept, index] + 1e-7) / (reference[part, concept, index] + 1e-7))
                best = max(best, (0.3 * ratio + 0.7 * math.log(often * SIDE**2), source), key=lambda pair: pair[0])
        return best

    voters = jax.jit(functools.partial(votes.elect, count=3))(frequency, target, reference)
    scores, ballots = np.asarray(jax.jit(votes.scores)(voters, padded, valid)), jax.jit(votes.ballots)
    for part in range(PARTS):
        chosen = sorted(range(CONCEPTS), key=lambda v: reference[part, v, : threshold(part, v) + 1].sum())[:3]
        assert voters.concepts[part].tolist() == chosen
        for cell in np.ndindex(ROWS, COLUMNS):
            expected = [vote(part, concept, cell) for concept in chosen]
            assert scores[cell][part] == pytest.approx(sum(value for value, _ in expected), abs=1e-4)
            cast, origins = map(np.asarray, ballots(voters, padded, valid, part, np.array(cell)))
            assert cast == pytest.approx([value for value, _ in expected], abs=1e-4)
            assert [tuple(origin) for origin in origins[cast > 0]] == [source for _, source in expected if source]


def test_blurring_is_a_gaussian_filter():
    counts = np.random.default_rng(0).poisson(1, (9, 9)).astype(float)
    expected = scipy.ndimage.gaussian_filter(counts, 0.7, mode="constant", radius=3)
    np.testing.assert_allclose(offsets.frequencies(counts, blur=0.7), expected / expected.sum(), rtol=1e-4)


def test_voters_are_ranked_by_the_fisher_ratio_of_their_sum():
    rng = np.random.default_rng(0)
    mixing = rng.random((6, 6))
    high, low = rng.random((40, 6)) @ mixing + rng.random(6), rng.random((90, 6)) @ mixing

    def ratio(team):
        at_part, elsewhere = high[:, team].sum(axis=1), low[:, team].sum(axis=1)
        return (at_part.mean() - elsewhere.mean()) / math.sqrt(at_part.var() + elsewhere.var() + 1e-3)

    team = []
    while len(team) < 6:
        team.append(max(set(range(6)) - set(team), key=lambda voter: ratio([*team, voter])))
    padded = [(np.vstack([cast, np.ones(6)]), np.append(np.zeros(len(cast), int), -1)) for cast in (high, low)]
    assert selection.order(*(selection.moments(*points, 1) for points in padded)).tolist() == [team]
