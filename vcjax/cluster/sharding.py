"""Working on rows that are sharded over a mesh of any kind."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
from jax.sharding import NamedSharding, PartitionSpec

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def on_any_mesh(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Leaves `function` to the compiler to partition, even on a mesh of explicit axes, such as `jax.make_mesh` makes.

    There every gather and scatter would otherwise have to state its own sharding. The result is replicated.
    """

    @functools.wraps(function)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        leaves, tree = jax.tree.flatten((args, kwargs))
        arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
        meshes = [mesh for array in arrays.values() if (mesh := jax.typeof(array).sharding.mesh).explicit_axes]
        if not meshes:
            return function(*args, **kwargs)

        def call(arrays: dict[int, Any]) -> Result:
            args, kwargs = jax.tree.unflatten(tree, [arrays.get(place, leaf) for place, leaf in enumerate(leaves)])
            return function(*args, **kwargs)

        mesh = meshes[0]
        with jax.sharding.use_abstract_mesh(mesh):
            whole = NamedSharding(mesh, PartitionSpec())
            return jax.sharding.auto_axes(call, axes=mesh.explicit_axes, out_sharding=whole)(arrays)

    return wrapper
