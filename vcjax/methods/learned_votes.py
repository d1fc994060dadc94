"""The default method: learned votes, switched off where no concept explains a cell."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary, unit
from vcjax.errors import InputError
from vcjax.methods import windows
from vcjax.methods.base import Driver, Evidence, Method, Params, PartMaps, TrainingSet
from vcjax.voting import blanking, gate, supervision
from vcjax.voting.head import Head, Votes

_BATCH = 8


@dataclasses.dataclass(frozen=True)
class LearnedVotes(Method):
    """Learned votes.

    Attributes:
        gate: Whether to switch off the cells that no concept explains.
        steps: Training steps, of 8 views each. By default it grows with the number of views.
    """

    gate: bool = True
    steps: int = 0

    augments: ClassVar[bool] = True
    overlap: ClassVar[float] = 0.3

    def __post_init__(self) -> None:
        if self.steps < 0:
            raise InputError(f"learned_votes.steps must be positive, or 0 to suit the data, not {self.steps}.")

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        steps = self.steps or int(np.clip(2 * len(training.samples), 300, 1200))
        draw = windows.Sampler(key, training, _BATCH)
        head = Head(training.num_parts)
        sizes = windows.typical_sizes(training)
        optimizer = optax.chain(
            optax.clip_by_global_norm(1.0),
            optax.adamw(optax.warmup_cosine_decay_schedule(0, 4e-3, steps // 10, steps), weight_decay=0.05),
        )

        @jax.jit
        def start(batch: windows.Batch) -> Params:
            weights = head.init(key, batch.features, batch.valid, batch.valid)["params"]
            return {"weights": weights, "optimizer": optimizer.init(weights)}

        @jax.jit
        def update(state: Params, batch: windows.Batch, index: int) -> Params:
            kept, labels = blanking.blank(jax.random.fold_in(key, index), batch.valid, batch.labels)

            def loss(weights: Params) -> Array:
                votes = head.apply({"params": weights}, _inputs(batch.features), kept, batch.valid)
                return supervision.loss(votes, labels, batch.valid, sizes)

            updates, moments = optimizer.update(jax.grad(loss)(state["weights"]), state["optimizer"], state["weights"])
            return {"weights": optax.apply_updates(state["weights"], updates), "optimizer": moments}

        state = driver.loop(
            "votes", lambda state, index: update(state, driver.shard(draw(index)), index), start(draw(0)), steps
        )
        measure = jax.jit(gate.familiarity)
        batches = map(draw, range(16))
        seen = [np.asarray(measure(training.dictionary, b.features, b.valid))[b.valid] for b in batches]
        threshold = np.quantile(np.concatenate(seen), 0.005) - 0.02
        return {"head": state["weights"], "sizes": sizes, "threshold": np.float32(threshold)}

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        votes = _vote(params, features, self._kept(params, dictionary, features))
        parts, objects = supervision.decode(votes, params["sizes"])
        stride = features.lattice.stride
        scores = jnp.where(features.valid[..., None], votes.logits, -jnp.inf)
        return PartMaps(scores, parts * stride, features.lattice, objects * stride)

    def occlusion(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        familiarity = gate.familiarity(dictionary, features.values, features.valid)
        return jax.nn.sigmoid((params["threshold"] - familiarity) / 0.01) * features.valid

    def explain(
        self,
        params: Params,
        dictionary: Dictionary,
        features: FeatureMap,
        parts: Int[Array, " detections"],
        positions: Int[Array, "detections 2"],
    ) -> Evidence:
        kept = self._kept(params, dictionary, features)[0]

        def scores(kept: Array) -> Array:
            return _vote(params, features, kept[None]).logits[0, positions[:, 0], positions[:, 1], parts]

        support = jax.jacrev(scores)(kept / 2) * kept
        concepts = jnp.broadcast_to(dictionary.cosines(features.values[0]).argmax(-1), support.shape)
        cells = jnp.stack(jnp.indices(kept.shape), axis=-1)
        near = jnp.linalg.norm(cells - positions[:, None, None], axis=-1) <= 4
        return Evidence(support, concepts, near & (kept < 0.5) & features.valid[0], concepts)

    def _kept(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        if not self.gate:
            return features.valid.astype(jnp.float32)
        return ((self.occlusion(params, dictionary, features) < 0.5) & features.valid).astype(jnp.float32)


def _inputs(features: Array) -> Array:
    return unit(features) * features.shape[-1] ** 0.5


def _vote(params: Params, features: FeatureMap, kept: Array) -> Votes:
    head = Head(len(params["sizes"]) - 1)
    return head.apply({"params": params["head"]}, _inputs(features.values), kept, features.valid)
