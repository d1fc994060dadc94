"""The factorised model of binary codes, P(b) = prod_p prod_v P(b_vp), and mixtures of it (section 6)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.cluster import kmeans
from vcjax.concepts.codes import Codes, check
from vcjax.errors import InputError

__all__ = ["Mixture", "Model", "fit", "fit_mixture"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Model:
    """The probability that each concept fires in each cell, independently of all else."""

    probabilities: Float[Array, "rows columns concepts"]

    @jax.jit
    def log_likelihood(self, codes: Codes) -> Float[Array, " n"]:
        if codes.shape[1:] != self.probabilities.shape:
            raise InputError(f"The model is of codes of shape {self.probabilities.shape}, not {codes.shape[1:]}.")
        silent = jnp.log1p(-self.probabilities)
        odds = jnp.log(self.probabilities) - silent
        return jnp.tensordot(codes.astype(odds.dtype), odds, 3, precision="highest") + silent.sum()

    def sample(self, key: PRNGKeyArray, n: int) -> Codes:
        return jax.random.bernoulli(key, self.probabilities, (n, *self.probabilities.shape))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Mixture:
    """Codes clustered into objects, or into viewpoints.

    Attributes:
        components: A `Model` with one more axis in front, to `vmap` over.
        log_weights: Each component's share of the codes.
        labels: The likeliest component of each code that was fitted.
        log_likelihood: That of those codes, summed.
    """

    components: Model
    log_weights: Float[Array, " k"]
    labels: Int[Array, " n"]
    log_likelihood: Float[Array, ""]

    @jax.jit
    def responsibilities(self, codes: Codes) -> Float[Array, "n k"]:
        return jax.nn.softmax(_log_joint(self.components, self.log_weights, codes))


@jax.jit
def fit(codes: Codes, *, weights: ArrayLike | None = None, blur: float = 0.0, prior: float = 1.0) -> Model:
    """Counts how often each concept fires in each cell.

    Args:
        codes: The examples.
        weights: How much each counts; by default, once.
        blur: The deviation, in cells, of a Gaussian that shares a firing with the cells around it.
        prior: The weight of an imagined example that fires everywhere at the mean rate. Without one, a single
            firing that no example had would make a code impossible.
    """
    check(codes)
    weights = jnp.ones(len(codes)) if weights is None else jnp.asarray(weights, float)
    if weights.shape != (len(codes),):
        raise InputError(f"weights must have shape ({len(codes)},), one for each code, not {weights.shape}.")
    counts = jnp.tensordot(weights, codes.astype(weights.dtype), 1, precision="highest")
    rate = (counts.sum() + 1) / (weights.sum() * counts.size + 2)
    probabilities = (_blurred(counts, blur) + prior * rate) / (weights.sum() + prior)
    limits = jnp.finfo(probabilities.dtype)
    return Model(jnp.clip(probabilities, limits.tiny, 1 - limits.eps))


@functools.partial(jax.jit, static_argnames=("k", "restarts"))
def fit_mixture(
    key: PRNGKeyArray,
    codes: Codes,
    k: int,
    *,
    blur: float = 0.0,
    prior: float = 1.0,
    restarts: int = 4,
    iterations: int = 10,
) -> Mixture:
    """Clusters codes by EM. `blur` and `prior` are as in `fit`.

    A code has so many bits that EM is sure of its first guess, and seldom leaves it. So it starts from the best of
    `restarts` runs of spherical k-means.
    """
    check(codes)
    flat = _blurred(codes.astype(float), blur).reshape(len(codes), -1)
    start = kmeans.fit(key, flat, k, spherical=True, restarts=restarts).labels

    def refit(responsibilities: Float[Array, "n k"]) -> Mixture:
        components = jax.vmap(lambda weights: fit(codes, weights=weights, blur=blur, prior=prior))(responsibilities.T)
        log_weights = jnp.log(responsibilities.mean(axis=0))
        joint = _log_joint(components, log_weights, codes)
        return Mixture(components, log_weights, joint.argmax(axis=1), jax.nn.logsumexp(joint, axis=1).sum())

    first = refit(jax.nn.one_hot(start, k))
    return jax.lax.fori_loop(0, iterations, lambda _, mixture: refit(mixture.responsibilities(codes)), first)


def _log_joint(components: Model, log_weights: Float[Array, " k"], codes: Codes) -> Float[Array, "n k"]:
    return log_weights + jax.vmap(Model.log_likelihood, (0, None), 1)(components, codes)


def _blurred(maps: Float[Array, "*n rows columns concepts"], blur: float) -> Float[Array, "*n rows columns concepts"]:
    def kernel(cells: int) -> Array:
        offsets = jnp.arange(cells)[:, None] - jnp.arange(cells)
        return jax.nn.softmax(-0.5 * (offsets / jnp.maximum(blur, 1e-3)) ** 2)

    return jnp.einsum("ir,jc,...rcv->...ijv", *map(kernel, maps.shape[-3:-1]), maps, precision="highest")
