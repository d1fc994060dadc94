"""Which object to ask about: the one whose annotation should lower KL(P || Q) the most (Eq. 9 to 12).

P is what the answers say of whether an object has the part, and Q(y = +1 | I) = exp(beta S_top) / Z is what the graph
says. Z is taken as large, so that Q(y = -1 | I) stays near 1 and Z cancels.
"""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

__all__ = ["appearance", "gains", "prior"]

# Objects compared with the pool at a time. Memory grows with this times the pool, never with the pool squared.
_CHUNK = 256


def prior(asked: Bool[Array, " objects"], present: Bool[Array, " objects"]) -> Float[Array, " objects"]:
    """P(y = +1 | I): the answer where there is one, and elsewhere the mean of the answers, which starts at 1."""
    found = (asked & present).sum()
    return jnp.where(asked, present, jnp.where(asked.any(), found / jnp.maximum(asked.sum(), 1), 1.0))


@jax.jit
def appearance(
    features: Float[Array, "objects dimensions"], mean_scores: Float[Array, " dimensions"]
) -> Float[Array, "objects dimensions"]:
    """phi = M f at unit length, from the top layer's features before ReLU and its units' mean scores on the pool."""
    weighted = jax.nn.relu(features.astype(jnp.float32)) * jnp.exp(mean_scores - mean_scores.max())
    return weighted * jax.lax.rsqrt(jnp.maximum(jnp.square(weighted).sum(-1, keepdims=True), 1e-30))


@functools.partial(jax.jit, static_argnames=("alpha", "beta"))
def gains(
    appearances: Float[Array, "objects dimensions"],
    scores: Float[Array, " objects"],
    templates: Int[Array, " objects"],
    asked: Bool[Array, " objects"],
    present: Bool[Array, " objects"],
    *,
    alpha: float = 4.0,
    beta: float = 1.0,
) -> Float[Array, " objects"]:
    """The predicted fall in KL divergence from asking about each object (Eq. 11). Eq. 12 takes the largest.

    Until a part has been seen, Q is 0 and every object is explained equally badly, so the most typical one wins.

    Args:
        appearances: Each object's phi, at unit length.
        scores: S_top of each object.
        templates: The template that each is parsed with. Objects of different templates are infinitely far apart.
        asked: Which have an answer. Their gain is -inf.
        present: Which of those have the part.
        alpha: How fast the benefit to another object fades with its distance in appearance.
        beta: The scale of scores in Q.
    """
    p = prior(asked, present)
    annotated = asked & present
    p = jnp.where(annotated.any(), p, ~asked)
    rises = jnp.where(annotated.any(), scores.mean(where=annotated) - scores, 1.0)  # Delta S_top

    def gain(candidate: tuple[Array, Array, Array]) -> Array:
        phi, template, rise = candidate
        distances = 1 - jnp.matmul(appearances, phi, precision="highest")
        kinship = jnp.where(templates == template, jnp.exp(-alpha * distances), 0)
        return beta * rise * (p * kinship).mean()  # Eq. 10: log Q rises by beta * rise * kinship.

    return jnp.where(asked, -jnp.inf, jax.lax.map(gain, (appearances, templates, rises), batch_size=_CHUNK))
