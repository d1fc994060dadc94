"""The paper's compositional voting (section 5)."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.errors import InputError, require_range
from vcjax.learned_votes import Config, Gate, familiarity, occlusion
from vcjax.methods import occluders, points
from vcjax.methods.base import Driver, Evidence, Method, Params, TrainingSet
from vcjax.methods.decoding import PartMaps
from vcjax.voting import evidence, offsets, selection, votes

_BINS = 100
_GATE = Config(walk_reach=10)
_MOST_CANDIDATES = 512
_LONGEST_REACH = 32  # In cells. The statistics grow with its square.


@dataclasses.dataclass(frozen=True)
class Voting(Method):
    """The paper's method. Lengths are in working pixels.

    Attributes:
        supporting: How many concepts vote for each part.
        joint: Whether to choose them as a team. Otherwise each is ranked alone, by its false positives.
        reach: How far from a part a concept may be.
        negatives: How many negatives to draw for each positive.
        margin: How far a negative is from every instance of its part.
        beta: The weight of the spatial term in Eq. 8.
        miss_rate: The share of a part's instances at which a supporting concept may fail to fire.
        offset_blur: Smooths the offset maps, in cells. 0 does not.
        score_blur: Smooths the map of scores, in cells. 0 does not.
        epsilon: The constant in Eq. 7.
    """

    supporting: int = 45
    joint: bool = True
    reach: float = 120.0
    negatives: int = 5
    margin: float = 48.0
    beta: float = 0.7
    miss_rate: float = 0.05
    offset_blur: float = 0.7
    score_blur: float = 0.7
    epsilon: float = 1e-7

    def __post_init__(self) -> None:
        limits = {
            "supporting": (1, _MOST_CANDIDATES),
            "reach": (32, 512),
            "negatives": (1, 1000),
            "margin": (0, 10_000),
            "beta": (0, 1),
            "miss_rate": (0, 0.99),
            "offset_blur": (0, 10),
            "score_blur": (0, 10),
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

        counts = driver.loop(
            "Counting offsets", add_offsets, jnp.zeros(pairs + offsets.within(reach).shape), len(batches)
        )
        frequency = offsets.frequencies(counts, blur=self.offset_blur)
        kept = offsets.neighbourhoods(frequency)

        def add_distances(counts: Array, index: int) -> Array:
            return counts + _count_distances(dictionary, driver.shard(batches[index]), kept)

        counts = driver.loop("Counting distances", add_distances, jnp.zeros((2, *pairs, _BINS)), len(batches))
        target, reference = evidence.distribution(counts)
        # Every pair's statistics are kept, so that Fig. 14 can be drawn for any of them.
        statistics = {"frequency": frequency, "target": target, "reference": reference}
        candidates = self._elect(statistics, count=_MOST_CANDIDATES)
        return statistics | {
            "ranking": _rank_jointly(candidates, dictionary, batches, driver) if self.joint else candidates.concepts,
            "sizes": points.median_sizes(training),
            "gate": vars(occluders.fit(_GATE, training)[0]),
        }

    def prepare(self, params: Params) -> Params:
        return params | {"voters": self._elect(params, concepts=params["ranking"][:, : self.supporting])}

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        distances = dictionary.distances(features.values)
        scores = jax.vmap(votes.scores, (None, 0, 0))(params["voters"], distances, features.valid)
        return points.part_maps(scores, features.valid, features.lattice, params["sizes"], self.score_blur)

    def occlusion(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        """It is only reported. The votes switch themselves off."""
        gate = Gate(**params["gate"])
        return occlusion(gate, familiarity(_GATE, gate, features.values, features.valid))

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

    def _elect(self, pairs: Params, **choice: Any) -> votes.Voters:
        constants = {"beta": self.beta, "miss_rate": self.miss_rate, "epsilon": self.epsilon}
        elect = jax.jit(votes.elect, static_argnames="count")
        return elect(pairs["frequency"], pairs["target"], pairs["reference"], **constants, **choice)


def _rank_jointly(candidates: votes.Voters, dictionary: Dictionary, batches: points.Batches, driver: Driver) -> Array:
    def add_votes(sums: Any, index: int) -> Any:
        return _add_moments(sums, candidates, dictionary, driver.shard(batches[index]))

    parts, count = candidates.concepts.shape
    nothing = selection.Moments(
        np.zeros(parts, np.float32), *(np.zeros((parts, *[count] * axes), np.float32) for axes in (1, 2))
    )
    order = selection.order(*driver.loop("Choosing voters", add_votes, [nothing, nothing], len(batches)))
    return jnp.take_along_axis(candidates.concepts, order, axis=1)


@functools.partial(jax.jit, static_argnames=("num_parts", "reach"))
def _count_offsets(dictionary: Dictionary, batch: points.Batch, num_parts: int, reach: float) -> Array:
    count = functools.partial(offsets.count, num_parts=num_parts, reach=reach)
    return jax.vmap(count)(dictionary.distances(batch.features), batch.valid, *batch.positives).sum(axis=0)


@jax.jit
def _count_distances(dictionary: Dictionary, batch: points.Batch, neighbourhoods: Array) -> Array:
    count = jax.vmap(functools.partial(evidence.count, neighbourhoods=neighbourhoods, bins=_BINS))
    distances = dictionary.distances(batch.features)
    return jnp.stack([count(distances, batch.valid, *at).sum(axis=0) for at in (batch.positives, batch.negatives)])


@jax.jit
def _add_moments(
    sums: list[selection.Moments], voters: votes.Voters, dictionary: Dictionary, batch: points.Batch
) -> list[selection.Moments]:
    def cast(distances: Array, valid: Array, at: points.Points) -> Array:
        return jax.lax.map(lambda point: votes.ballots(voters, distances, valid, point.parts, point.cells)[0], at)

    distances, (parts, count) = dictionary.distances(batch.features), voters.concepts.shape
    more = [
        selection.moments(jax.vmap(cast)(distances, batch.valid, at).reshape(-1, count), at.parts.ravel(), parts)
        for at in (batch.positives, batch.negatives)
    ]
    return jax.tree.map(jnp.add, sums, more)
