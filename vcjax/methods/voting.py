"""The paper's compositional voting (section 5)."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.errors import InputError, require_range
from vcjax.methods import occluders, points
from vcjax.methods.base import Driver, Evidence, Method, Params, PartMaps, TrainingSet
from vcjax.voting import evidence, offsets, votes

_BINS = 100
_LONGEST_REACH = 32  # In cells. The statistics grow with its square.


@dataclasses.dataclass(frozen=True)
class Voting(Method):
    """The paper's method. Lengths are in working pixels.

    Attributes:
        supporting: How many concepts vote for each part.
        reach: How far from a part a concept may be.
        negatives: How many negatives to draw for each positive.
        margin: How far a negative is from every instance of its part.
        beta: The weight of the spatial term in Eq. 8.
        miss_rate: The share of a part's instances at which a supporting concept may fail to fire.
        offset_blur: Smooths the offset maps, in cells. 0 does not.
        histogram_blur: Smooths F+ and F-, in bins of 0.02. 0 does not.
        epsilon: The constant in Eq. 7.
    """

    supporting: int = 45
    reach: float = 120.0
    negatives: int = 20
    margin: float = 160.0
    beta: float = 0.7
    miss_rate: float = 0.05
    offset_blur: float = 0.7
    histogram_blur: float = 0.0
    epsilon: float = 1e-7

    def __post_init__(self) -> None:
        limits = {
            "supporting": (1, 4096),
            "reach": (32, 512),
            "negatives": (1, 1000),
            "margin": (0, 10_000),
            "beta": (0, 1),
            "miss_rate": (0, 0.99),
            "offset_blur": (0, 10),
            "histogram_blur": (0, 50),
            "epsilon": (1e-30, 1),
        }
        for field, (low, high) in limits.items():
            require_range(f"voting.{field}", getattr(self, field), low, high)

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        dictionary, reach = training.dictionary, self.reach / training.lattice.stride
        if reach > _LONGEST_REACH:
            raise InputError(f"voting.reach spans {reach:.0f} cells of this layer, and at most {_LONGEST_REACH} fit.")
        batches = points.Batches(key, training, negatives=self.negatives, margin=self.margin)
        pairs = training.num_parts, len(dictionary)

        def add_offsets(counts: Array, index: int) -> Array:
            return counts + _count_offsets(dictionary, driver.shard(batches[index]), training.num_parts, reach)

        counts = driver.loop("offsets", add_offsets, jnp.zeros(pairs + offsets.within(reach).shape), len(batches))
        frequency = offsets.frequencies(counts, blur=self.offset_blur)
        kept = offsets.neighbourhoods(frequency)

        def add_distances(counts: Array, index: int) -> Array:
            return counts + _count_distances(dictionary, driver.shard(batches[index]), kept)

        counts = driver.loop("histograms", add_distances, jnp.zeros((2, *pairs, _BINS)), len(batches))
        target, reference = evidence.distribution(counts, blur=self.histogram_blur)
        # Every pair's statistics are kept, so that Fig. 14 can be drawn for any of them.
        return {
            "frequency": frequency,
            "target": target,
            "reference": reference,
            "sizes": points.median_sizes(training),
            "gate": occluders.fit(jax.random.fold_in(key, 1), training, driver),
        }

    def prepare(self, params: Params) -> Params:
        elect = functools.partial(
            votes.elect, count=self.supporting, beta=self.beta, miss_rate=self.miss_rate, epsilon=self.epsilon
        )
        return params | {"voters": jax.jit(elect)(params["frequency"], params["target"], params["reference"])}

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        distances = dictionary.distances(features.values)
        scores = jax.vmap(votes.scores, (None, 0, 0))(params["voters"], distances, features.valid)
        return points.part_maps(scores, features.valid, features.lattice, params["sizes"])

    def occlusion(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        """It is only reported. The votes switch themselves off."""
        return occluders.occlusion(params["gate"], features)

    def explain(
        self,
        params: Params,
        dictionary: Dictionary,
        features: FeatureMap,
        parts: Int[Array, " detections"],
        positions: Int[Array, "detections 2"],
    ) -> Evidence:
        voters, distances, valid = params["voters"], dictionary.distances(features.values[0]), features.valid[0]
        cells = jnp.stack(jnp.indices(valid.shape), axis=-1)

        def one(part: Array, position: Array) -> Evidence:
            cast, origins = votes.ballots(voters, distances, valid, part, position // points.UPSAMPLING)
            here = jnp.all(cells[:, :, None] == origins, axis=-1) & valid[..., None]
            support, off, concepts = here * cast, here & (cast == 0), voters.concepts[part]
            return Evidence(support.sum(-1), concepts[support.argmax(-1)], off.any(-1), concepts[off.argmax(-1)])

        return jax.vmap(one)(parts, positions)


@functools.partial(jax.jit, static_argnames=("num_parts", "reach"))
def _count_offsets(dictionary: Dictionary, batch: points.Batch, num_parts: int, reach: float) -> Array:
    count = functools.partial(offsets.count, num_parts=num_parts, reach=reach)
    return jax.vmap(count)(dictionary.distances(batch.features), batch.valid, *batch.positives).sum(axis=0)


@jax.jit
def _count_distances(dictionary: Dictionary, batch: points.Batch, neighbourhoods: Array) -> Array:
    count = jax.vmap(functools.partial(evidence.count, neighbourhoods=neighbourhoods, bins=_BINS))
    distances = dictionary.distances(batch.features)
    return jnp.stack([count(distances, batch.valid, *at).sum(axis=0) for at in (batch.positives, batch.negatives)])
