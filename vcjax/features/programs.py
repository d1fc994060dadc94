"""Keeping traced programs between commands.

JAX keeps what it compiles, but finds it again only by tracing the function, which takes a second for each shape of
photo. So the traced program is kept too, as StableHLO, under a key that is known without tracing.
"""

import dataclasses
import functools
import inspect
import json
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import jax
import numpy as np

from vcjax.backbones import Backbone, FeatureMap, precision
from vcjax.geometry import Lattice
from vcjax.store import files
from vcjax.store.cache import Cache

Function = TypeVar("Function", bound=Callable[..., Any])

_folder: Cache | None = None


def keep() -> None:
    """From now on. It is for a command's own process, in which nobody changes the package's code as it runs."""
    global _folder
    _folder = Cache.from_environment()


def kept(*static: str) -> Callable[[Function], Function]:
    """`jax.jit` with these static arguments, whose `repr` must show all that they hold."""

    def decorate(function: Function) -> Function:
        jitted, signature = jax.jit(function, static_argnames=static), inspect.signature(function)
        loaded: dict[tuple[object, ...], Callable[..., Any]] = {}
        loading = threading.Lock()

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            arguments = signature.bind(*args, **kwargs).arguments
            settings = {name: arguments.pop(name) for name in static}
            leaves, tree = jax.tree.flatten(arguments)
            if _folder is None or not _can_keep(leaves, arguments, settings):
                return jitted(*args, **kwargs)

            def traced() -> bytearray:
                flat = jax.jit(lambda *leaves: function(**jax.tree.unflatten(tree, leaves), **settings))
                return jax.export.export(flat)(*leaves).serialize()

            key = (*settings.values(), tree, *map(jax.typeof, leaves))
            with loading:
                if key not in loaded:
                    name = files.fingerprint(_surroundings(), function.__module__, function.__name__, repr(key))
                    loaded[key] = _load(_folder, name, traced)
            return loaded[key](*leaves)

        return cast(Function, call)

    return decorate


def _can_keep(leaves: list[Any], arguments: dict[str, Any], settings: dict[str, Any]) -> bool:
    """Not within the caller's own `jit`, nor over several devices, nor with a user's code, which may change unseen."""
    networks = [argument.network for argument in arguments.values() if isinstance(argument, Backbone)]
    traced = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)
    return not traced and jax.device_count() == 1 and _is_ours((*networks, *settings.values()))


def _is_ours(value: object) -> bool:
    """Whether it holds only plain values and this package's own dataclasses."""
    if isinstance(value, tuple):
        return all(map(_is_ours, value))
    if dataclasses.is_dataclass(value) and type(value).__module__.startswith("vcjax."):
        return all(_is_ours(getattr(value, field.name)) for field in dataclasses.fields(value))
    return isinstance(value, str | int | float | None)


def _load(folder: Cache, key: str, traced: Callable[[], bytearray]) -> Callable[..., Any]:
    if (program := folder.get(key)) is None:
        folder.put(key, program := np.frombuffer(traced(), np.uint8))
    return jax.jit(jax.export.deserialize(bytearray(program.data)).call)


@functools.cache
def _surroundings() -> list[Any]:
    """All that tracing depends on, besides the arguments."""
    package = Path(__file__).parents[1]
    return [
        files.fingerprint(*(path.read_text("utf-8") for path in sorted(package.rglob("*.py")))),
        [sys.modules[name].__version__ for name in ("jax", "jaxlib", "flax", "numpy")],
        sorted(item for item in os.environ.items() if item[0].startswith("JAX_")),
        [jax.default_backend(), precision.has_vnni(), precision.has_fast_bfloat16()],
    ]


jax.export.register_pytree_node_serialization(
    FeatureMap,
    serialized_name="vcjax.FeatureMap",
    serialize_auxdata=lambda static: json.dumps([static[0].stride, static[0].receptive_field]).encode(),
    deserialize_auxdata=lambda text: (Lattice(*json.loads(text)),),
    from_children=lambda static, fields: FeatureMap(fields[0], fields[1], static[0], *fields[2:]),
)
