import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

from tests.cluster.planted import directions
from vcjax.cluster import kmeans, merge, points, vmf
from vcjax.concepts import neurons

X, _, MEANS = directions(0, n=64, dim=6, k=3, noise=1.0)
KEY = jax.random.key(0)


def test_statistics_of_sharded_rows_are_those_of_one_device():
    command = [sys.executable, "-m", "tests.cluster.sharded"]
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "function",
    [
        lambda: kmeans.fit(KEY, jax.numpy.ones((100_000, 512)), 200),
        lambda: vmf.fit(KEY, X, 3).log_prob(X),
        lambda: merge.greedy(MEANS, X),
        lambda: neurons.fit(KEY, X, 3),
        lambda: neurons.VCNeurons(3).init_with_output(KEY, X, method="loss"),
    ],
)
def test_no_product_is_left_to_an_accelerators_default_precision(function):
    program = str(jax.make_jaxpr(function)())
    assert 0 < program.count("dot_general[") == program.count("precision=(Precision.HIGHEST, Precision.HIGHEST)")


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    monkeypatch.setattr(points, "_ACCELERATOR_CHUNK", 25)


@pytest.mark.parametrize("values", [X, X[:, 0], X[:20]])
def test_an_accelerator_sums_each_labels_rows_without_a_scatter(as_on_a_gpu, values):
    labels = np.random.default_rng(0).integers(-1, 4, len(values))
    total = jax.jit(lambda: points.totals(jax.numpy.asarray(values), labels, 5))
    np.testing.assert_allclose(total(), [values[labels == label].sum(0) for label in range(5)], atol=1e-5)
    assert "scatter" not in total.lower().as_text()
