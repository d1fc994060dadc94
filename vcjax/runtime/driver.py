"""The one owner of long loops: their progress, their checkpoints, and resuming them."""

import hashlib
import json
import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from vcjax.runtime import checkpoint, devices
from vcjax.runtime.progress import log, track

Tree = TypeVar("Tree")
Curves = dict[str, dict[int, Any]]  # A number for some steps, by name.

SECONDS_BETWEEN_CHECKPOINTS = 30.0
_CHECKSUM, _CURVES = "checksum", "curves"
_MOST_POINTS = 1000
_SNAPSHOTS = 4


class Driver:
    """Runs loops, and keeps their checkpoints in `folder`. With no folder it keeps none.

    A loop is watched if its state is a dict with `figures`, a dict of numbers such as the loss.

    Attributes:
        inner: The drivers that `within` has given, by name.
        curves: The figures of watched loops.
        snapshots: A watched loop's state after each quarter of its steps, but for those before it resumed.
    """

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.inner: dict[str, Driver] = {}
        self.curves: Curves = {}
        self.snapshots: dict[int, dict[str, Any]] = {}

    def loop(
        self,
        name: str,
        step: Callable[[Tree, int], Tree],
        state: Tree,
        steps: int,
        until: Callable[[Tree], bool] | None = None,
    ) -> Tree:
        """Applies `step(state, index)` for each index, or until `until(state)`. `name` is unique within a stage."""
        start, state = self._resume(name, state)
        saved = time.monotonic()
        for index in track(range(start, steps), name):
            if until and until(state):
                break
            before, state = state, step(state, index)
            # Waiting for the step before lets the host prepare one batch ahead, and no more.
            jax.block_until_ready([leaf for leaf in jax.tree.leaves(before) if not _is_donated(leaf)])
            if isinstance(state, dict) and "figures" in state:
                self._watch(state, index + 1, steps)
            if time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS:
                self._save(name, index + 1, state)
                saved = time.monotonic()
        return state

    def within(self, name: str) -> "Driver":
        """A driver for one of several fits in a stage, whose loops have the same names."""
        return self.inner.setdefault(name, Driver(self.folder and self.folder / name))

    def shard(self, batch: Tree) -> Tree:
        return devices.shard(batch)

    def _watch(self, state: dict[str, Any], done: int, steps: int) -> None:
        if done % math.ceil(steps / _MOST_POINTS) == 0:
            for name, value in state["figures"].items():
                self.curves.setdefault(name, {})[done] = value  # Reading it now would wait for the step.
        if _SNAPSHOTS * done // steps > _SNAPSHOTS * (done - 1) // steps:
            self.snapshots[done] = jax.device_get(state)

    def _checkpoints(self, name: str) -> list[Path]:
        paths = (self.folder / name).glob("*") if self.folder else []
        return sorted(path for path in paths if path.name.isdigit())

    def _save(self, name: str, done: int, state: Tree) -> None:
        if self.folder is None or not devices.is_leader():
            return
        target = self.folder / name / f"{done:09d}"
        leaves = {str(index): np.asarray(leaf) for index, leaf in enumerate(jax.tree.leaves(state)) if np.size(leaf)}
        points = {name: [(step, float(value)) for step, value in own.items()] for name, own in self.curves.items()}
        leaves[_CURVES] = np.frombuffer(json.dumps(points).encode(), np.uint8)
        shutil.rmtree(target, ignore_errors=True)  # A damaged one may be there.
        checkpoint.save(target, leaves | {_CHECKSUM: _checksum(done, leaves)})
        for path in set(self._checkpoints(name)) - {target}:
            shutil.rmtree(path)

    def _resume(self, name: str, state: Tree) -> tuple[int, Tree]:
        """The newest intact checkpoint. One that cannot be read is left, as the fault may pass, until the next save."""
        start = 0
        for path in reversed(self._checkpoints(name)):
            try:
                start, (state, curves) = int(path.name), _restore(path, state)
            except (MemoryError, PermissionError):
                raise
            except Exception:  # Orbax reports damage with many types.
                log.warning("The checkpoint %s is damaged, so its steps are computed again.", path)
            else:
                self.curves |= curves
                log.info("%s: resuming after step %d.", name, start)
                break
        devices.barrier()
        return start, state


def _restore(path: Path, like: Tree) -> tuple[Tree, Curves]:
    stored = checkpoint.load(path)
    if not np.array_equal(stored.pop(_CHECKSUM), _checksum(int(path.name), stored)):
        raise ValueError("Orbax keeps no checksum of the arrays, and this one is wrong.")
    leaves, tree = jax.tree.flatten(like)
    leaves = [stored[str(index)] if np.size(leaf) else leaf for index, leaf in enumerate(leaves)]
    curves = {name: dict(points) for name, points in json.loads(stored[_CURVES].tobytes()).items()}
    return jax.tree.unflatten(tree, leaves), curves


def _checksum(done: int, leaves: dict[str, np.ndarray]) -> np.ndarray:
    digest = hashlib.sha256(str(done).encode())
    for name, leaf in sorted(leaves.items()):
        digest.update(f"{name} {np.shape(leaf)}".encode() + np.asarray(leaf).tobytes())
    return np.frombuffer(digest.digest(), np.uint8)


def _is_donated(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) and leaf.is_deleted()
