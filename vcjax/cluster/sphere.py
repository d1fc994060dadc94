"""One von Mises-Fisher distribution: its normaliser, its concentration, and draws from it.

The Bessel function I in Z(eta) of Eq. 1 leaves the range of float64 at the dimensions of deep features. So everything
here works with log 0F1(; order + 1; kappa^2 / 4), which is log I(kappa) less its logarithmic singularity at 0.
"""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from vcjax.cluster import points
from vcjax.errors import InputError

# Debye's polynomials u_1 to u_4 (DLMF 10.41.10): u_j(p) / p^j in powers of p^2, highest first, and a common divisor.
_DEBYE = (
    ((-5, 3), 24),
    ((385, -462, 81), 1152),
    ((-425425, 765765, -369603, 30375), 414720),
    ((185910725, -446185740, 349922430, -94121676, 4465125), 39813120),
)
# They reach float32's precision from this order up.
_LIFT = 12


def _debye(squared: Array, order: Array) -> Array:
    """log 0F1 at kappa^2 = `squared`, for a large order, by the uniform expansion (DLMF 10.41.3)."""

    def log_series(radius: Array) -> Array:
        total = jnp.zeros_like(radius)
        for coefficients, divisor in reversed(_DEBYE):
            polynomial = jnp.array([c / divisor for c in coefficients], radius.dtype)
            total = (total + jnp.polyval(polynomial, (order / radius) ** 2)) / radius
        return jnp.log1p(total)

    radius = jnp.sqrt(order**2 + squared)
    excess = squared / (radius + order)
    leading = excess - order * jnp.log1p(excess / (2 * order)) - jnp.log1p(excess / order) / 2
    return leading + (log_series(radius) - log_series(order))


@jax.jit
def _log_partition(kappa: Array, dim: ArrayLike) -> tuple[Array, Array]:
    """log E[exp(kappa * cosine)] under the uniform distribution, and its derivative, the mean cosine."""
    squared, order = kappa**2, jnp.asarray(dim, kappa.dtype) / 2 - 1
    value, slope = jax.jvp(lambda s: _debye(s, order + _LIFT), (squared,), (jnp.ones_like(squared),))

    # The recurrence between orders (DLMF 10.29.1) is stable downwards. `ratio` is I_{v+1} / (kappa * I_v).
    def lower(ratio: Array, order: Array) -> tuple[Array, Array]:
        return 1 / (2 * order + squared * ratio), jnp.log1p(squared * ratio / (2 * order))

    ratio, terms = jax.lax.scan(lambda r, step: lower(r, order + step), 2 * slope, jnp.arange(_LIFT, 0, -1))
    return value + terms.sum(0), kappa * ratio


def log_normalizer(kappa: ArrayLike, dim: int) -> Array:
    """log C, where the log density on the surface of the unit sphere is log C + kappa * mean . x (Eq. 1).

    It is finite and differentiable in `kappa`, 0 included. In float32 it is within 1e-5 * max(1, |log C|) + 1e-6 * dim
    of the true value, for dimensions 2 to 4096 and concentrations 0 to 1e6.

    >>> print(f"{log_normalizer(30.0, 512):.2f}")
    867.09
    """
    if isinstance(dim, int) and dim < 1:
        raise InputError(f"dim must be at least 1, not {dim}.")
    # Where log C crosses 0, two terms of 10,000 cancel. So this one is worked in float64, unless `dim` is traced.
    lgamma = jax.lax.lgamma if isinstance(dim, jax.Array) else math.lgamma
    log_area = math.log(2) + dim / 2 * math.log(math.pi) - lgamma(dim / 2)
    kappa = jnp.asarray(kappa)
    return -log_area - _log_partition(kappa.astype(points.working_dtype(kappa)), dim)[0]


def concentration(mean_cosine: Array, dim: int, limit: ArrayLike) -> Array:
    """The kappa, up to `limit`, at which draws have this mean cosine with the mean: its maximum-likelihood value."""
    eps = jnp.finfo(mean_cosine.dtype).eps

    def estimate(cosine: Array) -> Array:  # Banerjee et al. (2005): within 7%, and its error changes slowly
        cosine = jnp.clip(cosine, eps, 1 - eps)
        return cosine * (max(dim, 2) - cosine**2) / ((1 - cosine) * (1 + cosine))

    # Newton's method would divide by a slope that float32 loses at high concentrations.
    def correct(_: int, kappa: Array) -> Array:
        return jnp.minimum(kappa * target / estimate(_log_partition(kappa, dim)[1]), limit)

    target = estimate(mean_cosine)
    kappa = jax.lax.fori_loop(0, 6, correct, jnp.minimum(target, limit))
    return jnp.where(mean_cosine >= 1 - eps, limit, kappa)


def sample(key: Array, means: Float[Array, "n dim"], kappa: Float[Array, " n"]) -> Float[Array, "n dim"]:
    """One draw about each unit mean, by Wood's (1994) rejection sampler. Gradients hold the accepted noise fixed."""
    n, free = means.shape[0], means.shape[1] - 1
    if free < 1:
        raise InputError("Sampling needs at least 2 dimensions.")
    means, kappa = jnp.where(kappa[:, None] < 0, -means, means), jnp.abs(kappa)
    b = free / (2 * kappa + jnp.hypot(2 * kappa, free))

    def attempt(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        key, z, accepted = state
        key, beta_key, uniform_key = jax.random.split(key, 3)
        fresh = jax.random.beta(beta_key, free / 2, free / 2, (n,), means.dtype)
        # With Wood's x0 and c substituted, the test has no difference of large numbers left in it.
        fixed = jax.lax.stop_gradient(b)
        gap = (1 - fixed) * (2 * fresh - 1) / (2 * (1 - fresh + fixed * fresh))
        refused = free * (jnp.log1p(gap) - gap) < jnp.log(jax.random.uniform(uniform_key, (n,)))
        return key, jnp.where(accepted, z, fresh), accepted | ~refused

    key, tangent_key = jax.random.split(key)
    start = key, jnp.zeros_like(kappa), jnp.zeros_like(kappa, bool)
    z = jax.lax.while_loop(lambda state: ~state[2].all(), attempt, start)[1]
    scale = 1 - z + b * z
    cosine, sine = (1 - z - b * z) / scale, 2 * jnp.sqrt(b) * jnp.sqrt(z * (1 - z)) / scale
    noise = jax.random.normal(tangent_key, means.shape, means.dtype)
    tangent = points.normalize(noise - means * jnp.sum(noise * means, axis=1, keepdims=True))
    return points.normalize(cosine[:, None] * means + sine[:, None] * tangent)
