import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import vonmises_fisher

from tests.cluster.planted import directions, matched, unit
from vcjax.cluster import vmf
from vcjax.errors import InputError

# SciPy is a sound oracle in few dimensions.
X, _, MEANS = directions(0, n=300, dim=5, k=3, noise=0.8)
WEIGHTS = np.float32(np.arange(300) % 4)
MIXTURE = vmf.Mixture(unit(X[:3]), np.float32([2, 9, 40]), np.log(np.float32([0.5, 0.3, 0.2])))
LOG_JOINT = MIXTURE.log_weights + np.transpose(
    [vonmises_fisher(unit(np.float64(X[i])), MIXTURE.concentrations[i]).logpdf(unit(np.float64(X))) for i in range(3)]
)


def test_density_and_responsibilities_match_scipy_for_any_lengths_and_batch_shape():
    loose = vmf.Mixture(-3 * MIXTURE.means, -MIXTURE.concentrations, MIXTURE.log_weights + 7)
    log_prob, shares = jax.jit(lambda m, x: (m.log_prob(x), m.responsibilities(x)))(loose, 5 * X.reshape(10, 30, 5))
    np.testing.assert_allclose(log_prob, logsumexp(LOG_JOINT, axis=1).reshape(10, 30), atol=2e-5)
    np.testing.assert_allclose(shares, softmax(LOG_JOINT, axis=1).reshape(10, 30, 3), atol=1e-5)


@pytest.mark.parametrize("hard", [False, True])
def test_statistics_match_a_plain_e_step_and_ignore_padding_and_zero_rows(hard):
    x, weights = np.where(WEIGHTS[:, None] > 0, X, np.nan), WEIGHTS.copy()
    x[1], weights[1] = 0, 0
    stats = vmf.collect_stats(MIXTURE, x, weights=WEIGHTS, hard=hard)
    shares = weights[:, None] * (np.eye(3)[LOG_JOINT.argmax(axis=1)] if hard else softmax(LOG_JOINT, axis=1))
    np.testing.assert_allclose(stats.mass, shares.sum(axis=0), rtol=1e-5)
    np.testing.assert_allclose(stats.resultant, shares.T @ X, atol=1e-3)
    scores = LOG_JOINT.max(axis=1) if hard else logsumexp(LOG_JOINT, axis=1)
    assert stats.log_likelihood == pytest.approx(weights @ scores, rel=1e-5)


@pytest.mark.parametrize("hard", [False, True])
@pytest.mark.parametrize(("concentration", "distinct"), [("per_component", 3), ("shared", 1), (30.0, 1)])
def test_the_likelihood_never_falls(concentration, distinct, hard):
    mixture, scores = MIXTURE, []
    for _ in range(25):
        stats = vmf.collect_stats(mixture, X, weights=WEIGHTS, hard=hard)
        mixture = vmf.update(mixture, stats, concentration=concentration)
        scores.append(float(stats.log_likelihood) / WEIGHTS.sum())
    assert np.diff(scores[1:]).min() > -1e-5 and scores[-1] > scores[1] + 1e-3
    assert len(set(mixture.concentrations.tolist())) == distinct


def test_the_m_step_is_the_maximum_and_survives_degenerate_components():
    resultant = np.stack([X.sum(axis=0), X[0], np.zeros(5, np.float32)])
    stats = vmf.Stats(np.float32([300, 1, 0]), resultant, np.float32(0))
    mixture = vmf.update(MIXTURE, stats, concentration="per_component", max_concentration=900.0)
    mean, kappa = vonmises_fisher.fit(unit(np.float64(X)))
    np.testing.assert_allclose(mixture.means, [mean, X[0], MIXTURE.means[2]], atol=1e-5)
    np.testing.assert_allclose(mixture.concentrations, [kappa, 900, 40], rtol=1e-4)
    assert np.isfinite(mixture.log_weights).all() and mixture.log_weights[2] < -50


def test_planted_mixtures_are_recovered_at_dimension_512_under_jit_vmap_and_grad():
    random = np.random.default_rng(0)
    kappas, shares = np.linspace(250, 1500, 8), np.arange(3, 11) / 52
    means = unit(random.normal(size=(2, 8, 512)))

    def draw(means):
        parts = zip(means, kappas, np.rint(2080 * shares).astype(int), strict=True)
        return np.concatenate([vonmises_fisher(mean, kappa).rvs(count, random) for mean, kappa, count in parts])

    def score(x, key):
        mixture = vmf.fit(key, x, 8)
        return mixture.log_prob(x).mean(), mixture

    x = np.float32([draw(own) for own in means])
    slopes, found = jax.jit(jax.vmap(jax.grad(score, has_aux=True)))(x, jax.random.split(jax.random.key(0)))
    found = jax.device_get(found)
    assert np.isfinite(slopes).all() and np.any(slopes)
    for run in range(2):
        order = matched(means[run], found.means[run])
        assert np.sum(found.means[run, order] * means[run], axis=1).min() > 0.96
        np.testing.assert_allclose(found.concentrations[run, order], kappas, rtol=0.05)
        np.testing.assert_allclose(np.exp(found.log_weights[run, order]), shares, atol=1e-3)


def test_optax_reaches_the_optimum_of_em():
    optimizer = optax.adam(0.05)
    best, info = vmf.refine(MIXTURE, X, tolerance=1e-6)
    x = np.concatenate([X, np.zeros((1, 5), np.float32)])  # a zero row must not spoil the gradient

    def step(_, state):
        gradient = jax.grad(lambda mixture: -mixture.log_prob(x)[:-1].mean())(state[0])
        updates, memory = optimizer.update(gradient, state[1])
        return optax.apply_updates(state[0], updates), memory

    @jax.jit
    def train(mixture):
        return jax.lax.fori_loop(0, 500, step, (mixture, optimizer.init(mixture)))[0].log_prob(X).mean()

    assert info.converged
    start = vmf.Mixture(best.means + 0.2, jnp.full(3, 5.0, jnp.float32), jnp.zeros(3))
    assert train(start) == pytest.approx(float(info.log_likelihood), abs=2e-3)


def test_draws_come_from_components_by_their_weights():
    tight = vmf.Mixture(2 * np.eye(3, dtype=np.float32), np.full(3, 1e3, np.float32), MIXTURE.log_weights)
    np.testing.assert_allclose(np.mean(tight.sample(jax.random.key(0), 5000), axis=0), [0.5, 0.3, 0.2], atol=0.02)


def test_faults_are_named():
    stats = vmf.collect_stats(MIXTURE, X, weights=WEIGHTS, hard=False)
    for concentration in ("each", -1.0):
        with pytest.raises(InputError, match="concentration must be"):
            vmf.update(MIXTURE, stats, concentration=concentration)
    with pytest.raises(InputError, match=r"\(3, 5\).*\(300, 4\)"):
        MIXTURE.log_prob(X[:, :4])
    with pytest.raises(InputError, match="concentrations must have shape"):
        vmf.Mixture(MIXTURE.means, 30.0, MIXTURE.log_weights).log_prob(X)
    with pytest.raises(InputError, match="301 clusters of 300 points"):
        vmf.fit(jax.random.key(0), X, 301)


@pytest.mark.parametrize("length", [1e-25, 3e19, 1e37])
def test_lengths_whose_squares_leave_float32_change_nothing(length):
    x, key = np.float32(X * length), jax.random.key(0)
    np.testing.assert_allclose(MIXTURE.log_prob(x), logsumexp(LOG_JOINT, axis=1), atol=1e-4)
    fitted, expected = vmf.fit(key, x, 3), vmf.fit(key, X, 3)
    np.testing.assert_allclose((fitted.means @ expected.means.T).max(axis=0), 1, atol=1e-4)
    np.testing.assert_allclose(np.sort(fitted.concentrations), np.sort(expected.concentrations), rtol=1e-2)


def test_one_dimension_is_refused():
    with pytest.raises(InputError, match="at least 2 dimensions"):
        vmf.fit(jax.random.key(0), X[:, :1], 2)
