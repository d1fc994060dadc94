import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from scipy.special import logsumexp, softmax

from tests.cluster.planted import directions, matched, unit
from vcjax.concepts import neurons
from vcjax.concepts.neurons import VCNeurons

X, LABELS, MEANS = directions(0, n=512, dim=16, k=4, noise=0.5)
CENTERS = np.float32(np.random.default_rng(1).normal(size=(4, 16)))
VARIABLES = {"params": {"centers": CENTERS}}
LOGITS = 30 * unit(np.float64(X)) @ unit(np.float64(CENTERS)).T


def test_activations_are_a_softmax_or_a_hard_max_that_passes_gradients():
    def activations(x, hard):
        return VCNeurons(4, hard=hard).apply(VARIABLES, x.reshape(2, 256, 16)).reshape(512, 4)

    def both(x):
        return [jax.jvp(lambda x, hard=hard: activations(x, hard), (x,), (x[::-1],)) for hard in (False, True)]

    (soft, soft_slope), (hard, hard_slope) = jax.jit(both)(3 * X)
    np.testing.assert_allclose(soft, softmax(LOGITS, axis=1), atol=1e-5)
    np.testing.assert_array_equal(hard, np.eye(4)[LOGITS.argmax(axis=1)])
    np.testing.assert_allclose(hard_slope, soft_slope, atol=1e-6)


@pytest.mark.parametrize("hard", [False, True])
def test_loss_and_statistics_are_equation_4_and_its_gradient(hard):
    weights = np.float32(np.arange(512) % 3)
    padded = np.where(weights[:, None] > 0, X, np.nan)

    def loss(variables):
        return VCNeurons(4, hard=hard, repulsion=0).apply(variables, padded, weights=weights, method="loss")

    value, gradient = jax.jit(jax.value_and_grad(loss))(VARIABLES)
    stats = neurons.collect_stats(CENTERS, padded, weights=weights, hard=hard)
    expected = -np.average(LOGITS.max(axis=1) if hard else logsumexp(LOGITS, axis=1), weights=weights)
    np.testing.assert_allclose([value, stats.loss / weights.sum()], expected, rtol=1e-5)
    np.testing.assert_allclose(stats.gradient / weights.sum(), gradient["params"]["centers"], atol=1e-5)


def test_trained_alone_they_find_planted_directions():
    centers = neurons.fit(jax.random.key(0), X, 4, steps=100, batch_size=64)
    assert np.sum(np.asarray(centers)[matched(MEANS, centers)] * MEANS, axis=1).min() > 0.99


class Network(nn.Module):
    repulsion: float

    @nn.compact
    def __call__(self, x):
        features = nn.Dense(16)(x)
        errors = optax.softmax_cross_entropy_with_integer_labels(nn.Dense(4)(features), LABELS)
        return errors.mean() + VCNeurons(4, repulsion=self.repulsion, name="vc").loss(features), features


def test_joint_training_collapses_without_repulsion_and_not_with_it():
    optimizer = optax.adam(0.03)

    @jax.jit
    def train(variables, repulsion):
        def step(_, state):
            gradient, _ = jax.grad(Network(repulsion).apply, has_aux=True)(state[0], X)
            updates, memory = optimizer.update(gradient, state[1])
            return optax.apply_updates(state[0], updates), memory

        variables = jax.lax.fori_loop(0, 300, step, (variables, optimizer.init(variables)))[0]
        stats = neurons.collect_stats(variables["params"]["vc"]["centers"], Network(0).apply(variables, X)[1])
        return stats.collapsed, stats.distinct

    dense = {"kernel": jnp.eye(16), "bias": jnp.zeros(16)}
    head = {"kernel": MEANS.T, "bias": jnp.zeros(4)}
    variables = {"params": {"Dense_0": dense, "Dense_1": head, "vc": {"centers": MEANS}}}
    assert train(variables, 0.0)[0]
    collapsed, distinct = train(variables, 1.0)
    assert not collapsed and distinct > 3.5
