"""The default method: learned votes, switched off where no concept explains a cell."""

import dataclasses
import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary, unit
from vcjax.errors import require_range
from vcjax.geometry import boxes as box_ops
from vcjax.methods import occluders, windows
from vcjax.methods.base import Driver, Evidence, Method, Params, PartMaps, TrainingSet
from vcjax.voting import learning, supervision
from vcjax.voting.head import CELLS, Head, Votes

_STEPS_PER_VIEW = 5
_FEWEST_STEPS, _MOST_STEPS = 200, 1400
_BATCHES_TO_STANDARDIZE = 4
_SAY_BEYOND_BOX = 2  # How far from a part's box, in cells, a blanked cell is still listed as switched off.


@dataclasses.dataclass(frozen=True)
class LearnedVotes(Method):
    """A small network votes for parts from the cells that concepts explain.

    Attributes:
        gate: Whether to switch off the cells that no concept explains. It changes nothing that is learned.
        steps: Gradient steps, of 8 views each. 0 takes 5 for each view, from 200 to 1,400.
    """

    gate: bool = True
    steps: int = 0

    augments: ClassVar[bool] = True
    overlap: ClassVar[float] = 0.3

    def __post_init__(self) -> None:
        require_range("learned_votes.steps", self.steps, 0, 10**7)

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        gate_key, draw_key, head_key = jax.random.split(key, 3)
        steps = self.steps or int(np.clip(_STEPS_PER_VIEW * len(training.samples), _FEWEST_STEPS, _MOST_STEPS))
        draw = windows.Sampler(draw_key, training, hide=True)
        fixed = {"sizes": windows.typical_sizes(training), **_standardization(draw_key, training)}

        def step(state: Params, index: int) -> Params:
            return _step(steps, state, fixed, driver.shard(draw(index)))

        state = driver.loop("Learning votes", step, jax.device_get(_start(steps, head_key, fixed)), steps)
        return {**fixed, "head": state["head"], "gate": occluders.fit(gate_key, training, driver)}

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        votes = _vote(params, _standardized(params, features.values), self._kept(params, features), features.valid)
        stride = features.lattice.stride
        return PartMaps(
            scores=jnp.where(features.valid[..., None], votes.logits, -jnp.inf),
            boxes=votes.boxes(params["sizes"]) * stride,
            lattice=features.lattice,
            objects=votes.objects(params["sizes"]) * stride,
        )

    def occlusion(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        return occluders.occlusion(params["gate"], features)

    def explain(
        self,
        params: Params,
        dictionary: Dictionary,
        features: FeatureMap,
        parts: Int[Array, " detections"],
        positions: Int[Array, "detections 2"],
    ) -> Evidence:
        """A cell's support is the slope of the score as the cell is switched on, with all cells half way."""
        inputs, kept, valid = _standardized(params, features.values), self._kept(params, features)[0], features.valid
        at = 0, positions[:, 0], positions[:, 1], parts
        support = kept * jax.jacrev(lambda kept: _vote(params, inputs, kept[None], valid).logits[at])(kept / 2)

        boxes = _vote(params, inputs, kept[None], valid).boxes(params["sizes"])[at][:, None, None]
        beyond = jnp.abs(box_ops.centers(boxes) - CELLS.centers(*kept.shape)) - box_ops.sizes(boxes) / 2
        switched_off = (beyond.max(-1) <= _SAY_BEYOND_BOX) & valid[0] & (kept < 0.5)
        nearest = jnp.broadcast_to(dictionary.cosines(features.values[0]).argmax(-1), support.shape)
        return Evidence(support, nearest, switched_off, expected=nearest)

    def _kept(self, params: Params, features: FeatureMap) -> Float[Array, "n rows columns"]:
        hidden = occluders.occlusion(params["gate"], features) if self.gate else 0.0
        return jnp.where(features.valid, 1 - hidden, 0.0)


def _standardization(key: PRNGKeyArray, training: TrainingSet) -> Params:
    """The mean and deviation of unit features."""
    batches = map(windows.Sampler(key, training), range(_BATCHES_TO_STANDARDIZE))
    cells = np.asarray(unit(jnp.asarray(np.concatenate([batch.features[batch.valid] for batch in batches]))))
    return {"mean": cells.mean(0), "deviation": np.sqrt(cells.var(0).mean() + np.float32(1e-8))}


def _standardized(params: Params, features: Array) -> Array:
    return (unit(features) - params["mean"]) / params["deviation"]


def _vote(params: Params, inputs: Array, kept: Array, valid: Array) -> Votes:
    votes = Head(len(params["sizes"]) - 1).apply({"params": params["head"]}, inputs, kept, valid)
    assert isinstance(votes, Votes)
    return votes


@functools.partial(jax.jit, static_argnames="steps")
def _start(steps: int, key: PRNGKeyArray, fixed: Params) -> Params:
    cell = jnp.ones((1, 1, 1))
    head = Head(len(fixed["sizes"]) - 1).init(key, cell[..., None] * fixed["mean"], cell, cell > 0)["params"]
    return {"head": head, "moments": learning.optimizer(steps).init(head)}


@functools.partial(jax.jit, static_argnames="steps")
def _step(steps: int, state: Params, fixed: Params, batch: windows.Batch) -> Params:
    inputs = _standardized(fixed, batch.features) * batch.features.any(-1, keepdims=True)
    inputs = learning.disturb(inputs, amounts=(jnp.arange(len(inputs)) + 0.5) / len(inputs))

    def loss(head: Params) -> Array:
        votes = _vote({**fixed, "head": head}, inputs, batch.kept, batch.valid)
        return supervision.loss(votes, batch.labels, batch.valid, fixed["sizes"])

    updates, moments = learning.optimizer(steps).update(jax.grad(loss)(state["head"]), state["moments"], state["head"])
    return {"head": optax.apply_updates(state["head"], updates), "moments": moments}
