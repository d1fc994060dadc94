import jax
import numpy as np
import pytest

from tests.aog.graphs import SIDE, WEIGHTS, random_responses, random_template, units_in_range
from vcjax import aog
from vcjax.geometry import Lattice

OBJECTS = 4


def brute_force(template, layers):
    """Tries every unit of every pattern, and every half pixel for the centre."""
    above, chosen = None, []
    for patterns, codes in zip(template.layers[::-1], layers[::-1], strict=True):
        picks = []
        for channel, center, neighbors in zip(patterns.channels, patterns.centers, patterns.neighbors, strict=True):
            options = []
            for score, move, active in units_in_range(codes, patterns.lattice.stride, channel, center):
                strains = [np.linalg.norm(move - above[w][1]) * above[w][2] for w in neighbors if w >= 0]
                options.append((score - WEIGHTS.pair * np.mean(strains or [0]) / WEIGHTS.length, move, active))
            picks.append(max(options, key=lambda option: option[0]))
        above = picks
        for (score, move, active), u in zip(picks, np.flatnonzero(patterns.valid), strict=False):
            position = patterns.lattice.to_pixels(patterns.centers[u]) + move
            chosen.append((score, position + patterns.displacements[u], active, patterns.lattice.stride))
    centers = np.stack(np.meshgrid(*[np.arange(0, SIDE, 0.5)] * 2), axis=-1).reshape(-1, 2)
    total = 0
    for score, vote, active, stride in chosen:
        error = np.minimum(((centers - vote) ** 2).sum(1), WEIGHTS.truncation**2) if active else WEIGHTS.truncation**2
        total = total + stride * (score - WEIGHTS.spatial * error / WEIGHTS.length**2)
    score = total.max() / sum(stride for *_, stride in chosen) + WEIGHTS.frequency * np.log(template.count)
    return score, centers[total.argmax()], [score for score, *_ in chosen]


@pytest.mark.parametrize("seed", range(4))
def test_a_branch_is_parsed_as_by_brute_force(seed):
    rng = np.random.default_rng(seed)
    template, responses = random_template(rng), random_responses(rng, OBJECTS)
    branch = jax.device_get(aog.parse_branch(template, responses, weights=WEIGHTS))
    for index in range(OBJECTS):
        score, center, unit_scores = brute_force(template, [layer.codes[index] for layer in responses])
        found = np.concatenate([units.scores[index, :-1] for units in branch.layers[::-1]])
        np.testing.assert_allclose(found, unit_scores, atol=1e-4)
        assert branch.score[index] == pytest.approx(score, abs=1e-3)
        box = np.concatenate([center - template.size / 2, center + template.size / 2]).clip(0, SIDE)
        np.testing.assert_allclose(branch.box[index], box, atol=0.5)


def test_the_part_takes_the_best_template_on_either_side():
    rng = np.random.default_rng(0)
    graph = [random_template(rng) for _ in range(3)]
    sides = random_responses(rng, OBJECTS), random_responses(rng, OBJECTS)
    parse = jax.device_get(aog.parse(graph, *sides, weights=WEIGHTS))
    for index in range(OBJECTS):
        options = {
            (number, side): brute_force(template, [layer.codes[index] for layer in sides[side]])
            for number, template in enumerate(graph)
            for side in (0, 1)
        }
        number, side = max(options, key=lambda key: options[key][0])
        x, y = options[number, side][1]
        assert (parse.template[index], parse.mirrored[index]) == (number, side)
        np.testing.assert_allclose(parse.box[index].reshape(2, 2).mean(0), (SIDE - x if side else x, y), atol=0.5)
    assert set(parse.mirrored.tolist()) == {False, True}


def test_responses_are_deviations_from_the_reference_and_silent_below_zero():
    rng = np.random.default_rng(0)
    means, deviations = rng.uniform(-1, 3, (2, 3, 4)), rng.uniform(1, 2, (2, 3, 4))
    reference = (means + deviations * rng.standard_normal((20_000, 2, 3, 4))).astype(np.float32)
    moments = jax.tree.map(np.add, aog.collect_moments(reference[:500]), aog.collect_moments(reference[500:]))
    codes = np.moveaxis(aog.normalize(reference[:9], moments, Lattice(16, 100)).codes, 1, -1)
    active = reference[:9] > 0
    assert (codes[~active] == -128).all()
    np.testing.assert_allclose(codes[active] / 10, ((reference[:9] - means) / deviations)[active], atol=0.11)
