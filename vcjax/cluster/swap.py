"""A way out of Lloyd's local minima: take centres from where they are least missed to where they help most."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.cluster import points
from vcjax.cluster.lloyd import Clustering
from vcjax.cluster.points import Centers, Points, Weights


def _ward(mass: Array, other_mass: Array, squared: Array) -> Array:
    """The inertia that is added by joining two clusters whose means are sqrt(`squared`) apart."""
    return mass / points.nonzero(mass + other_mass) * other_mass * squared


def _bisect(
    noise: Float[Array, "k dim"], clustering: Clustering, x: Points, weights: Weights
) -> tuple[Float[Array, "k 2 dim"], Float[Array, " k"]]:
    """Cuts every cluster in two, by 2-means from a random plane. Returns the halves' means and the inertia saved."""
    centers, labels = clustering.centers, clustering.labels
    k, dim = centers.shape
    offsets = x - centers[labels]

    def step(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        low, high = state[0][:, 0], state[0][:, 1]
        threshold = jnp.sum(high**2 - low**2, axis=1) / 2
        halves = 2 * labels + (jnp.sum(offsets * (high - low)[labels], axis=1) > threshold[labels])
        mass = points.totals(weights, halves, 2 * k)
        means = points.totals(weights[:, None] * offsets, halves, 2 * k) / points.nonzero(mass)[:, None]
        return means.reshape(k, 2, dim), mass.reshape(k, 2)

    means, mass = jax.lax.fori_loop(0, 5, step, (jnp.stack([-noise, noise], axis=1), jnp.zeros((k, 2), x.dtype)))
    return centers[:, None] + means, _ward(mass[:, 0], mass[:, 1], jnp.sum((means[:, 0] - means[:, 1]) ** 2, axis=1))


def _losses(clustering: Clustering) -> tuple[Float[Array, " k"], Int[Array, " k"]]:
    """The inertia that losing each centre would add, and the cluster that would take its points."""
    centers, mass = clustering.centers, clustering.mass
    costs = _ward(mass[:, None], mass, points.squared_distances(centers, centers))
    costs = jnp.where(jnp.eye(len(mass), dtype=bool) | (mass == 0), jnp.inf, costs)
    return costs.min(axis=1), points.argmin(costs)


def propose(key: Array, clustering: Clustering, x: Points, weights: Weights, daring: Array) -> Centers:
    """Makes the swaps that pay at once, and one at least, since it may pay after the centres have settled.

    The choice is blurred by factors of up to exp(`daring`), so that a second try differs from the first.
    """
    k, dim = clustering.centers.shape
    noise = jax.random.uniform(key, (k, dim + 2), x.dtype, -1, 1)
    halves, gains = _bisect(noise[:, :dim], clustering, x, weights)
    losses, heirs = _losses(clustering)
    gain_ranks, loss_ranks = gains * jnp.exp(daring * noise[:, -1]), losses * jnp.exp(daring * noise[:, -2])

    def swap(turn: Array, state: tuple[Centers, Array]) -> tuple[Centers, Array]:
        centers, free = state
        split = jnp.argmax(jnp.where(free, gain_ranks, -1))
        spare = free & free[heirs] & (jnp.arange(k) != split)
        taken = jnp.argmin(jnp.where(spare, loss_ranks, jnp.inf))
        pays = spare[taken] & (gains[split] > jnp.where(turn == 0, 0, losses[taken]))
        pair = jnp.stack([split, taken])
        centers = centers.at[pair].set(jnp.where(pays, halves[split], centers[pair]))
        return centers, free.at[jnp.append(pair, heirs[taken])].set(False)

    return jax.lax.fori_loop(0, 1 + k // 4, swap, (clustering.centers, jnp.ones(k, bool)))[0]
