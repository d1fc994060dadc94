"""`jax.grad` of the pure functions agrees with finite differences, or raises."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from tests.aog import graphs
from vcjax import InputError, aog
from vcjax.cluster import kmeans, merge, vmf
from vcjax.concepts import codes, neurons
from vcjax.voting import evidence, offsets, votes

KEY, RANDOM = jax.random.key(0), np.random.default_rng(0)
CENTERS = 2 * np.eye(3, 4) + 0.1
X = RANDOM.normal(size=(60, 4)) + CENTERS.repeat(20, axis=0)  # They overlap, so EM is slow and stops short.
WEIGHTS = RANDOM.uniform(0.5, 2, 60)

DISTANCES, VALID = np.float32(RANDOM.uniform(0, 2, (4, 5, 2))), np.ones((4, 5), bool)
FREQUENCY = RANDOM.uniform(0, 0.3, (1, 2, 3, 3)) * np.tri(3)
HISTOGRAMS = RANDOM.dirichlet(np.ones(5), (2, 1, 2))
CELLS, PARTS = np.array([[1, 2]]), np.array([0])


def check(function, *arguments):
    """Compares one slope, of a random sum of the results along a random direction, in 64 bits. Returns the gradient."""

    def total(arguments):
        random, results = np.random.default_rng(1), jax.tree.leaves(function(*arguments))
        return sum(jnp.sum(x * random.normal(size=x.shape)) for x in results if jnp.issubdtype(x.dtype, jnp.floating))

    with jax.enable_x64():
        both, random = jax.jit(jax.value_and_grad(total)), np.random.default_rng(2)
        steps = [1e-7 * random.normal(size=x.shape) * (x != 0) for x in arguments]
        ahead, behind = (both([x + sign * s for x, s in zip(arguments, steps, strict=True)])[0] for sign in (1, -1))
        expected, gradient = float(ahead - behind) / 2, jax.device_get(both(list(arguments))[1])
    assert abs(expected) > 1e-10
    assert sum(np.vdot(*pair) for pair in zip(gradient, steps, strict=True)) == pytest.approx(expected, rel=1e-4)
    return gradient


def in_order(centers, *more):
    """Which cluster gets which number is a toss-up."""
    return [field[jnp.argsort(centers[:, 0])] for field in (centers, *more)]


@pytest.mark.parametrize("spherical", [False, True])
def test_k_means_by_its_points_and_weights_but_not_by_its_padding(spherical):
    def fit(x, weights):
        x = jnp.where(weights[:, None] > 0, x, x + jnp.nan)
        found = kmeans.fit(KEY, x, 3, weights=weights, spherical=spherical, restarts=1)
        return in_order(found.centers, found.mass), found.inertia

    by_points, by_weights = check(fit, X, WEIGHTS * (np.arange(60) > 0))
    assert not by_points[0].any() and by_weights[0] == 0


def test_a_mixture_by_its_points_and_weights():
    def fit(x, weights):
        return in_order(*jax.tree.leaves(vmf.fit(KEY, x, 3, weights=weights)))

    check(fit, X, WEIGHTS)


@pytest.mark.parametrize("hard", [False, True])
def test_em_by_its_start_and_its_points_in_runs_of_different_lengths(hard):
    def refine(means, x):
        start = vmf.Mixture(means, jnp.full(3, 5.0), jnp.zeros(3))
        limits = jnp.array([1.0, 1e-4])
        return jax.vmap(lambda limit: vmf.refine(start, x, concentration=5.0, hard=hard, tolerance=limit))(limits)

    check(refine, CENTERS, X)


def test_neurons_through_their_seeds_and_steps():
    check(lambda x: neurons.fit(KEY, x, 3, steps=3, batch_size=16), X)


def test_the_davies_bouldin_index_with_a_point_on_its_centre():
    check(lambda x: merge.davies_bouldin(x[::20], x), X)


def test_voting_by_what_its_voters_were_elected_from():
    distances = jnp.asarray(DISTANCES)
    check(lambda *learned: votes.scores(votes.elect(*learned), distances, VALID), FREQUENCY, *HISTOGRAMS)


def parse(features):
    template = graphs.random_template(np.random.default_rng(0))
    template = dataclasses.replace(template, layers=template.layers[:1])
    responses = [aog.normalize(features[None], aog.collect_moments(jnp.ones((1, 4, 5, 2))), graphs.LATTICES[0])]
    return aog.parse([template], responses, responses).score


@pytest.mark.parametrize(
    "function",
    [
        lambda x: votes.scores(votes.elect(FREQUENCY, *HISTOGRAMS), x, VALID),
        lambda x: votes.ballots(votes.elect(FREQUENCY, *HISTOGRAMS), x, VALID, PARTS[0], CELLS[0])[0],
        lambda x: evidence.count(x, VALID, CELLS, PARTS, jnp.ones((1, 2, 3, 3), bool), bins=5),
        lambda x: offsets.count(x, VALID, CELLS, PARTS, num_parts=1, reach=1),
        lambda x: codes.firing_curve(x).firings,
        lambda x: kmeans.init(KEY, X[:40], 3, weights=x.ravel()),
        lambda x: neurons.fit(KEY, X[:40], 3, weights=x.ravel()),
        parse,
    ],
)
def test_a_step_function_refuses_unless_its_input_is_held_constant(function):
    with pytest.raises(InputError, match="has no gradient"):
        jax.eval_shape(jax.grad(jax.jit(lambda x: function(x).sum())), DISTANCES)
    jax.eval_shape(jax.grad(lambda x: x.sum() * function(jax.lax.stop_gradient(x)).sum()), DISTANCES)


def test_em_needs_a_static_limit_only_under_grad():
    def score(x, limit):
        return vmf.refine(vmf.Mixture(CENTERS, jnp.ones(3), jnp.zeros(3)), x, max_iterations=limit)[1].log_likelihood

    assert jax.eval_shape(score, X, 5).shape == ()
    with pytest.raises(InputError, match="must be static"):
        jax.eval_shape(jax.grad(score), X, 5)
