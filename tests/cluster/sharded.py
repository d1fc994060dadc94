"""Run on four CPU devices by test_devices.py: every `collect_stats` gives the result of one device."""

import functools
import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from tests.cluster.planted import directions
from vcjax.cluster import kmeans, stream, vmf
from vcjax.concepts import neurons

assert not {"orbax", "sklearn", "matplotlib"} & set(sys.modules)
jax.config.update("jax_num_cpu_devices", 4)

X, _, MEANS = directions(0, n=4 * 4096, dim=6, k=3, noise=1.0)
WEIGHTS = np.float32(np.arange(len(X)) % 3)
MIXTURE = vmf.Mixture(MEANS, np.float32([3, 5, 9]), np.zeros(3, np.float32))
ROWS = PartitionSpec("rows")


def collect(x, weights):
    pairs = (kmeans, MEANS), (vmf, MIXTURE), (neurons, MEANS)
    return [module.collect_stats(parameters, x, weights=weights) for module, parameters in pairs]


def check(found, expected):
    jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=0.05), found, expected)


expected = jax.jit(collect)(X, WEIGHTS)
for kind in (AxisType.Auto, AxisType.Explicit):
    mesh = jax.make_mesh((4,), ("rows",), axis_types=(kind,))
    with jax.set_mesh(mesh):
        batch = jax.device_put((X, WEIGHTS), NamedSharding(mesh, ROWS))
        compiled = jax.jit(collect).lower(*batch).compile()
        assert "all-gather" not in compiled.as_text(), "every device would do all the work"
        check(compiled(*batch), expected)

summed = jax.shard_map(
    lambda *batch: jax.lax.psum(collect(*batch), "rows"), mesh=mesh, in_specs=ROWS, out_specs=PartitionSpec()
)
check(jax.jit(summed)(*batch), expected)
check(stream.total_stats(kmeans.collect_stats, MEANS, lambda: [X[WEIGHTS > 0], X[WEIGHTS > 1]]), expected[0])
