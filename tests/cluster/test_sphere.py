import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import integrate, stats

from vcjax.cluster import sphere, vmf
from vcjax.errors import InputError

KAPPAS = np.float32([0, 1e-6, 0.01, 0.5, 2, 7, 12, 30, 100, 700, 3e3, 8e3, 1.6e4, 1e6])
DIMENSIONS = [2, 3, 4, 9, 25, 64, 384, 512, 1025, 4096]


def bessel(order, kappa):
    return mpmath.besseli(order, kappa, maxterms=10**6)


def true_log_normalizer(kappa, dim):
    half, kappa = mpmath.mpf(dim) / 2, mpmath.mpf(float(kappa))
    if kappa == 0:
        return float(mpmath.loggamma(half) - mpmath.log(2 * mpmath.pi**half))
    return float(
        (half - 1) * mpmath.log(kappa) - half * mpmath.log(2 * mpmath.pi) - mpmath.log(bessel(half - 1, kappa))
    )


def true_mean_cosine(kappa, dim):
    return float(bessel(dim / 2, float(kappa)) / bessel(dim / 2 - 1, float(kappa))) if kappa else 0.0


@pytest.mark.parametrize("dim", DIMENSIONS)
def test_the_normaliser_and_its_slope_match_mpmath(dim):
    value, slope = jax.jit(jax.vmap(jax.value_and_grad(vmf.log_normalizer), (0, None)))(KAPPAS, dim)
    truth = np.array([true_log_normalizer(kappa, dim) for kappa in KAPPAS])
    assert np.all(np.abs(value - truth) <= 1e-5 * np.maximum(1, np.abs(truth)) + 1e-6 * dim)
    np.testing.assert_allclose(-slope, [true_mean_cosine(kappa, dim) for kappa in KAPPAS], rtol=1e-5)


def test_a_sphere_needs_a_dimension():
    with pytest.raises(InputError, match="dim must be at least 1"):
        vmf.log_normalizer(1.0, 0)


@pytest.mark.parametrize("dim", [2, 512])
def test_the_concentration_inverts_the_mean_cosine_up_to_its_limit(dim):
    kappas = [0.01, 1, 3, 30, 500, 4000, 2e4]
    cosines = jnp.array([true_mean_cosine(kappa, dim) for kappa in kappas] + [1.0])
    found = jax.jit(sphere.concentration, static_argnums=1)(cosines, dim, 5000.0)
    np.testing.assert_allclose(found, [*kappas[:-1], 5000, 5000], rtol=2e-3)


@pytest.mark.parametrize("dim", [2, 512])
def test_draws_have_the_right_distribution(dim):
    draw = jax.jit(sphere.sample)
    means = np.tile(np.float32(np.ones(dim) / np.sqrt(dim)), (4000, 1))
    angles = np.linspace(1e-9, np.pi - 1e-9, 200_001)
    for kappa in (0, 3, -3, 400, 1e6):
        x = np.float64(draw(jax.random.key(0), means, np.full(len(means), kappa, np.float32)))
        cosines = x @ means[0]
        tangents = x - cosines[:, None] * means
        log_density = kappa * np.cos(angles) + (dim - 2) * np.log(np.sin(angles))
        cumulative = integrate.cumulative_trapezoid(np.exp(log_density - log_density.max()), initial=0)
        ranks = np.interp(np.arctan2(np.linalg.norm(tangents, axis=1), cosines), angles, cumulative / cumulative[-1])
        assert stats.kstest(ranks, "uniform").pvalue > 1e-3
        assert np.linalg.norm(tangents.mean(axis=0)) < 4 * np.sqrt(np.sum(tangents**2)) / len(x)
        np.testing.assert_allclose(np.linalg.norm(x, axis=1), 1, atol=1e-6)
