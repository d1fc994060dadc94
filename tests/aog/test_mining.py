import functools
import itertools
import operator

import jax
import numpy as np
import pytest

from tests.aog.graphs import CHANNELS, LATTICES, WEIGHTS, random_responses, units_in_range
from vcjax import aog
from vcjax.aog import mining


def one_object(responses, index):
    return [aog.Responses(layer.codes[index], layer.lattice) for layer in responses]


def grow(responses, boxes, unannotated):
    stats = (aog.collect_stats(one_object(responses, i), box, weights=WEIGHTS) for i, box in enumerate(boxes))
    total = functools.reduce(operator.add, stats)
    return jax.device_get(aog.mine(total, unannotated, capacity=6, weights=WEIGHTS))


def test_every_candidate_takes_its_best_unit():
    responses = one_object(random_responses(np.random.default_rng(0), 1), 0)
    stats = jax.device_get(aog.collect_stats(responses, np.float32([10, 20, 50, 80]), weights=WEIGHTS))
    for layer, found in zip(responses, stats.layers, strict=True):
        for channel, y, x in np.ndindex(layer.codes.shape):
            options = list(units_in_range(layer.codes, layer.lattice.stride, channel, (x, y)))
            best = max(score for score, _, _ in options)
            assert found.scores[channel, y, x] == pytest.approx(best, abs=0.01)
            center = layer.lattice.to_pixels(np.array([x, y])) - (30, 50)
            errors = [tuple(center + move) for score, move, _ in options if score > best - 0.02]
            assert (found.errors_x[channel, y, x], found.errors_y[channel, y, x]) in errors


def test_patterns_are_ranked_by_equation_8():
    rng = np.random.default_rng(1)
    responses, boxes = random_responses(rng, 2), np.float32([[10, 20, 50, 80], [30, 25, 80, 75]])
    unannotated = [rng.normal(size=layer.codes.shape[1:]).astype(np.float32) for layer in responses]
    template, centers = grow(responses, boxes, unannotated), boxes.reshape(2, 2, 2).mean(1)
    np.testing.assert_allclose(template.size, (45, 55))

    patterns, layer, scores = template.layers[1], responses[1], {}
    for channel, y, x in itertools.product(range(CHANNELS), range(7), range(7)):
        picks = [max(units_in_range(codes, 16, channel, (x, y)), key=lambda o: o[0]) for codes in layer.codes]
        positions = layer.lattice.to_pixels(np.array([x, y])) + [move for _, move, _ in picks]
        displacement = (centers - positions).mean(0)
        spatial = ((positions + displacement - centers) ** 2).sum(1).mean() / WEIGHTS.length**2
        prior = unannotated[1][channel, y, x] - WEIGHTS.closeness * (displacement**2).sum() / WEIGHTS.length**2
        if (
            np.abs(positions.mean(0) - layer.lattice.to_pixels(np.array([x, y]))).max() <= 8
            and sum(p[0] for p in picks) > 0
        ):
            score = np.mean([pick[0] for pick in picks]) - WEIGHTS.spatial * spatial + WEIGHTS.unannotated * prior
            scores[channel, x, y] = score, displacement
    peaks = [
        (c, x, y)
        for c, x, y in sorted(scores, key=lambda key: -scores[key][0])
        if all(
            scores.get((c, x + i, y + j), [-np.inf])[0] <= scores[c, x, y][0] for i in (-1, 0, 1) for j in (-1, 0, 1)
        )
    ][:6]
    assert np.column_stack([patterns.channels, patterns.centers]).tolist() == [list(peak) for peak in peaks]
    np.testing.assert_allclose(patterns.displacements, [scores[peak][1] for peak in peaks], atol=1e-3)

    below = template.layers[0]
    for center, neighbors in zip(LATTICES[0].to_pixels(below.centers), below.neighbors, strict=True):
        distances = np.linalg.norm(LATTICES[1].to_pixels(patterns.centers[patterns.valid]) - center, axis=1)
        np.testing.assert_allclose(distances[neighbors[neighbors >= 0]], np.sort(distances)[:2])


def test_a_mined_template_follows_its_part():
    shifts = [(0, 0), (1, 0), (0, 1), (-1, -1)]
    responses = [aog.Responses(np.full((4, CHANNELS, n, n), -128, np.int8), LATTICES[i]) for i, n in enumerate((14, 7))]
    for index, (right, down) in enumerate(shifts):
        for channel, (x, y) in enumerate([(2, 2), (4, 2), (3, 4)]):
            responses[0].codes[index, channel, 2 * (y + down), 2 * (x + right)] = 60
            responses[1].codes[index, channel, y + down, x + right] = 60
    boxes = np.float32([40, 36, 72, 76]) + 16 * np.tile(np.float32(shifts), 2)
    template = grow(responses, boxes[:1], [np.zeros(layer.codes.shape[1:], np.float32) for layer in responses])
    np.testing.assert_allclose(aog.parse_branch(template, responses, weights=WEIGHTS).box, boxes, atol=1e-3)


@pytest.mark.parametrize("count", [10, 25])
def test_the_number_of_patterns_follows_the_fall_of_their_scores(count):
    ranked = np.float32(7 * np.exp(-np.sqrt(0.5 / count * np.arange(2000))) - 3)
    assert abs(int(mining.fit_count(ranked)) - count) <= 1


@pytest.mark.parametrize(("ranked", "count"), [([2, 2, 2, -np.inf], 3), ([5] + [-np.inf] * 3, 1), ([-np.inf] * 4, 0)])
def test_scores_that_fit_no_curve_are_all_kept(ranked, count):
    assert mining.fit_count(np.float32(ranked)) == count
