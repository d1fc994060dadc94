"""Classification from a few examples, by their codes (section 6), and the episodes that measure it."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.concepts import bernoulli
from vcjax.concepts.codes import Codes
from vcjax.errors import InputError

__all__ = ["Episodes", "by_likelihood", "by_nearest_neighbor", "episodes"]


def by_nearest_neighbor(distances: Float[Array, "queries examples"], labels: ArrayLike) -> Int[Array, " queries"]:
    """The label of each query's nearest example. Any distances do, such as `codes.mismatch(queries, examples)`."""
    labels = jnp.asarray(labels)
    if labels.shape != distances.shape[1:]:
        raise InputError(f"Distances of shape {distances.shape} need a label for each column, not {labels.shape}.")
    return labels[jnp.argmin(distances, axis=1)]


@functools.partial(jax.jit, static_argnames="classes")
def by_likelihood(
    queries: Codes, examples: Codes, labels: ArrayLike, classes: int, *, blur: float = 2.0, prior: float = 1.0
) -> Int[Array, " queries"]:
    """The class, from 0 to `classes` - 1, whose Bernoulli model finds each query likeliest.

    `blur` and `prior` are as in `bernoulli.fit`. A class with no example is never chosen.
    """

    def log_likelihood(members: Array) -> Array:
        model = bernoulli.fit(examples, weights=members, blur=blur, prior=prior)
        return jnp.where(members.any(), model.log_likelihood(queries), -jnp.inf)

    return jax.vmap(log_likelihood)(jax.nn.one_hot(labels, classes, axis=0)).argmax(axis=0)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Episodes:
    """Random few-shot tasks, as indices into the labels that they were drawn from. Each way is one class."""

    examples: Int[Array, "episodes ways shots"]
    queries: Int[Array, "episodes ways queries"]


def episodes(key: PRNGKeyArray, labels: ArrayLike, count: int, *, ways: int, shots: int, queries: int) -> Episodes:
    """Draws `count` tasks. Nothing is both an example and a query in one task. `labels` cannot be traced."""
    classes, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    usable = np.flatnonzero(sizes >= shots + queries)
    if len(usable) < ways:
        raise InputError(
            f"A {ways}-way task with {shots} shots and {queries} queries needs {ways} classes of {shots + queries} "
            f"or more, but only {len(usable)} of the {len(classes)} classes are that large."
        )

    def draw(key: PRNGKeyArray) -> Int[Array, "ways _"]:
        class_key, order_key = jax.random.split(key)
        chosen = jax.random.choice(class_key, usable, (ways,), replace=False)
        order = jnp.where(chosen[:, None] == labels, jax.random.uniform(order_key, labels.shape), -1)
        return jax.lax.top_k(order, shots + queries)[1]

    drawn = jax.jit(jax.vmap(draw))(jax.random.split(key, count))
    return Episodes(drawn[..., :shots], drawn[..., shots:])
