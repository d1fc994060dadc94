"""From views to a dictionary (sections 4.2 and 4.3).

Each algorithm is fitted to a sample in memory. If there are more cells than that, a few passes over all of them follow,
which stream from the cache and are shared among the devices.
"""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, PartitionSpec

from vcjax.cluster import kmeans, merge, vmf
from vcjax.concepts import Dictionary, neurons, unit
from vcjax.config.concepts import ConceptOptions
from vcjax.dictionaries import storage
from vcjax.dictionaries.sampling import Cells
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log

_PASSES = 3
_LEAST_CELLS_PER_CONCEPT = 8
_LATE_LEARNING_RATE = 0.01


def learn_dictionary(
    seed: int, extractor: Extractor, views: Sequence[View], options: ConceptOptions, driver: Driver
) -> Dictionary:
    """Learns a dictionary, or takes that of `options.source`. The views' features are in the cache already."""
    if options.source:
        return storage.load_source(options.source, extractor)
    cells = Cells(seed, extractor, views, options)
    count = min(options.count, max(len(cells.sample) // _LEAST_CELLS_PER_CONCEPT, 1))
    run = _Run(jax.random.key(seed), cells, count, options.concentration, driver)
    dictionary = run.member_means(getattr(run, options.algorithm)())
    if len(dictionary) < options.count:
        log.warning(
            "There are only %d of %d concepts: too few cells were left for the rest.", len(dictionary), options.count
        )
    return merged(dictionary, cells, options.overlap) if options.merge else dictionary


def dictionary_inputs(options: ConceptOptions) -> object:
    """What, besides the seed and the features, decides `learn_dictionary`'s result."""
    return storage.source_fingerprint(options.source) if options.source else dataclasses.asdict(options)


def merged(dictionary: Dictionary, cells: Cells, overlap: float) -> Dictionary:
    result = jax.device_get(merge.greedy(dictionary.centers, cells.units(), overlap=overlap))
    log.info("Merging left %d of %d concepts.", result.count, len(dictionary))
    return Dictionary(jax.device_put(result.centers[: result.count]))


@dataclasses.dataclass(frozen=True)
class _Run:
    """A method for each of `options.ALGORITHMS`. Each gives centres, to the nearest of which a cell belongs."""

    key: jax.Array
    cells: Cells
    count: int
    concentration: float
    driver: Driver

    def kmeans(self, *, spherical: bool = False) -> jax.Array:
        def step(centers: jax.Array, index: int) -> jax.Array:
            stats = self._total(kmeans.collect_stats, centers)
            return kmeans.update(jax.random.fold_in(self.key, index), centers, stats, spherical=spherical)

        return self._refine(step, kmeans.fit(self.key, self.cells.units(), self.count, spherical=spherical).centers)

    def spherical(self) -> jax.Array:
        return self.kmeans(spherical=True)

    def vmf(self) -> jax.Array:
        def step(mixture: vmf.Mixture, _: int) -> vmf.Mixture:
            return vmf.update(mixture, self._total(vmf.collect_stats, mixture), concentration=self.concentration)

        return self._refine(
            step, vmf.fit(self.key, self.cells.sample, self.count, concentration=self.concentration)
        ).means

    def neurons(self) -> jax.Array:
        def step(state: neurons.State, index: int) -> neurons.State:
            for batch in self._batches():
                stats = _summed(neurons.collect_stats, concentration=self.concentration)(state.centers, *batch)
                state = neurons.update(state, jax.device_get(stats), learning_rate=_LATE_LEARNING_RATE / 2**index)
            return state

        centers = neurons.fit(self.key, self.cells.sample, self.count, concentration=self.concentration)
        state = dataclasses.replace(neurons.init(self.key, centers, self.count), centers=centers)
        return self._refine(step, state).centers

    def member_means(self, centers: jax.Array) -> Dictionary:
        """The same kind of dictionary, whatever made the centres. Those that have no cell are dropped."""
        stats = self._total(kmeans.collect_stats, centers)
        used = stats.mass > 0
        return Dictionary(jax.device_put(np.asarray(centers)[used] + stats.offset[used] / stats.mass[used, None]))

    def _refine(self, step: Callable[[Any, int], Any], state: Any) -> Any:
        return state if self.cells.fit_in_memory else self.driver.loop("Refining concepts", step, state, _PASSES)

    def _total(self, collect: Callable[..., Any], state: Any) -> Any:
        state, total = jax.device_get(state), None
        for batch in self._batches():
            stats = jax.device_get(_summed(collect)(state, *batch))
            total = stats if total is None else jax.tree.map(np.add, total, stats)
        return total

    def _batches(self) -> Iterable[Any]:
        return map(self.driver.shard, self.cells.batches())


@functools.cache
def _summed(collect: Callable[..., Any], **options: float) -> Callable[..., Any]:
    """`collect_stats` of a batch's unit features, with each device taking its own rows."""

    def on_device(state: Any, rows: jax.Array, weights: jax.Array) -> Any:
        return jax.lax.psum(collect(state, unit(rows), weights=weights, **options), "batch")

    mesh = Mesh(np.array(jax.devices()), ("batch",), axis_types=(AxisType.Auto,))
    whole, split = PartitionSpec(), PartitionSpec("batch")
    return jax.jit(jax.shard_map(on_device, mesh=mesh, in_specs=(whole, split, split), out_specs=whole))
