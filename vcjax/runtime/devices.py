"""Spreading work over devices and processes. Every process runs the same command, and sees the same files."""

import json
from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

Tree = TypeVar("Tree")
Item = TypeVar("Item")


def describe() -> str:
    devices = jax.devices()
    hosts = f" in {jax.process_count()} processes" if jax.process_count() > 1 else ""
    return f"{len(devices)} x {devices[0].device_kind}{hosts}"


def is_leader() -> bool:
    """Whether this process is the one that writes results."""
    return jax.process_index() == 0


def barrier() -> None:
    if jax.process_count() > 1:
        multihost_utils.sync_global_devices("vcjax")


def shard(batch: Tree, *, local: bool = False) -> Tree:
    """Splits NumPy arrays along their first axis, over all devices or over this process's.

    An array that does not divide evenly is copied whole to each device.
    """
    devices = jax.local_devices() if local else jax.devices()
    if len(devices) == 1:
        return jax.device_put(batch)
    mesh = Mesh(np.array(devices), ("batch",), axis_types=(AxisType.Auto,))

    def place(values: np.ndarray) -> jax.Array:
        values = np.asarray(values)
        spec = PartitionSpec("batch") if values.ndim and len(values) % len(devices) == 0 else PartitionSpec()
        return jax.make_array_from_callback(values.shape, NamedSharding(mesh, spec), lambda index: values[index])

    return jax.tree.map(place, batch)


def my_share(items: Sequence[Item]) -> Sequence[Item]:
    return items[jax.process_index() :: jax.process_count()]


def gather(share: list[Any]) -> list[Any]:
    """Joins every process's results for `my_share`, in the order of the items. They travel as JSON."""
    text = np.frombuffer(json.dumps(share).encode(), np.uint8)
    lengths = multihost_utils.process_allgather(np.array(len(text))).ravel()
    texts = multihost_utils.process_allgather(np.pad(text, (0, lengths.max() - len(text)), constant_values=ord(" ")))
    shares = [json.loads(row.tobytes()) for row in texts.reshape(len(lengths), -1)]
    return [shares[index % len(shares)][index // len(shares)] for index in range(sum(map(len, shares)))]
