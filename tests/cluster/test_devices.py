import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from tests.cluster.planted import directions
from vcjax.cluster import kmeans, merge, vmf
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
