"""Data with known clusters."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def directions(seed, *, n, dim, k, noise):
    """Unit vectors about k random means, their labels, and the means."""
    random = np.random.default_rng(seed)
    means, labels = unit(random.normal(size=(k, dim))), random.integers(k, size=n)
    return np.float32(unit(means[labels] + noise * random.normal(size=(n, dim)) / dim**0.5)), labels, np.float32(means)


def matched(truth, found):
    """For each true direction, the row of `found` that stands for it."""
    return linear_sum_assignment(truth @ np.asarray(found).T, maximize=True)[1]
