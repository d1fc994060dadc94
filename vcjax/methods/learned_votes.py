"""The default method: learned votes, switched off where no concept explains a cell."""

import dataclasses
import operator
from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.errors import require_range
from vcjax.geometry import boxes as box_ops
from vcjax.methods import head_fitting, occluders, presence
from vcjax.methods.base import Driver, Evidence, Method, Params, PartMaps, Sample, TrainingSet
from vcjax.voting import levels
from vcjax.voting.head import CELLS, WIDTH, Head, Votes, finer
from vcjax.voting.learning import LEARNING_RATE

_STEPS_PER_VIEW, _STEPS_PER_VIEW_IN_DETAIL = 1.3, 4.5
_FEWEST_STEPS, _MOST_STEPS = 400, 1400
_BRIEF_STEPS = 250
_SAY_BEYOND_BOX = 2  # How far from a part's box, in cells, a blanked cell is still listed as switched off.


@dataclasses.dataclass(frozen=True)
class LearnedVotes(Method):
    """A small network votes for parts from the cells that concepts explain.

    Attributes:
        gate: Whether to switch off the cells that no concept explains. It changes nothing that is learned.
        steps: Gradient steps, of 8 views each. 0 takes more, the more views there are, from 400 to 1,400, and
            gives any that are to spare to further heads.
        learning_rate: The rate at its peak, between the warm-up and the decay.
        width: The channels of the network's convolutions.
    """

    gate: bool = True
    steps: int = 0
    learning_rate: float = LEARNING_RATE
    width: int = WIDTH

    augments: ClassVar[bool] = True
    looks_finely: ClassVar[bool] = True
    overlap: ClassVar[float] = 0.3

    def __post_init__(self) -> None:
        require_range("learned_votes.steps", self.steps, 0, 10**7)
        require_range("learned_votes.learning_rate", self.learning_rate, 1e-6, 1)
        require_range("learned_votes.width", self.width, 4, 1024)

    def fit(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> Params:
        gate_key, head_key = jax.random.split(key)
        clear = dataclasses.replace(training, samples=[each for each in training.samples if each.hidden is None])
        heads, steps = (1, self.steps) if self.steps else _schedule(training.samples)
        params = head_fitting.fit(head_key, training, driver, steps, self.learning_rate, self.width, heads)
        params["gate"] = occluders.fit(gate_key, clear, driver)
        params["presence"] = presence.fit(clear)
        if not params["sizes"][-1].any():
            params["objectless"] = np.True_  # What counts is that the key is there, which `jit` can see.
        return params

    def brief(self) -> "LearnedVotes":
        return dataclasses.replace(self, steps=min(self.steps or _BRIEF_STEPS, _BRIEF_STEPS))

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        votes, stride = _vote(params, features, self._kept(params, features)), features.lattice.stride
        fine = votes.logits.shape[1] // features.valid.shape[1]
        valid = finer(features.valid, fine)[..., None]
        if fine > 1:
            votes = levels.agreed(votes, valid[..., 0])
        return PartMaps(
            scores=jnp.where(valid, votes.logits, -jnp.inf),
            boxes=votes.boxes * stride,
            lattice=dataclasses.replace(features.lattice, stride=stride / fine),
            objects=None if "objectless" in params else votes.objects * stride,
            masks=None if votes.covers is None else jnp.where(valid, votes.covers, -jnp.inf),
            doubt=presence.doubt(params["presence"], features) if "presence" in params else None,
            unfamiliar=occluders.unfamiliar(params["gate"], features) if "contrast" in params["gate"] else None,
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
        kept, at = self._kept(params, features)[0], (0, positions[:, 0], positions[:, 1], parts)
        support = kept * jax.jacrev(lambda kept: _vote(params, features, kept[None]).logits[at])(kept / 2)

        boxes = _vote(params, features, kept[None]).boxes[at][:, None, None]
        beyond = jnp.abs(box_ops.centers(boxes) - CELLS.centers(*kept.shape)) - box_ops.sizes(boxes) / 2
        switched_off = (beyond.max(-1) <= _SAY_BEYOND_BOX) & features.valid[0] & (kept < 0.5)
        nearest = jnp.broadcast_to(dictionary.cosines(features.values[0]).argmax(-1), support.shape)
        return Evidence(support, nearest, switched_off, expected=nearest)

    def _kept(self, params: Params, features: FeatureMap) -> Float[Array, "n rows columns"]:
        hidden = occluders.occlusion(params["gate"], features) if self.gate else 0.0
        return jnp.where(features.valid, 1 - hidden, 0.0)


def _schedule(samples: Sequence[Sample]) -> tuple[int, int]:
    """How many heads to fit, and the steps of each. A longer fit would learn few views by heart."""

    def steps(per_view: float) -> int:
        return int(np.clip(per_view * len(samples), _FEWEST_STEPS, _MOST_STEPS))

    if samples[0].detail:
        return 1, steps(_STEPS_PER_VIEW_IN_DETAIL)
    return _MOST_STEPS // steps(_STEPS_PER_VIEW), steps(_STEPS_PER_VIEW)


def _unstacked(heads: Params) -> list[Params]:
    """They are not scanned, as a convolution's gradient is slow in a loop. Format 1 has one, and no axis for it."""
    if (biases := heads["output"]["bias"]).ndim == 1:
        return [heads]
    return [jax.tree.map(operator.itemgetter(number), heads) for number in range(len(biases))]


def _vote(params: Params, features: FeatureMap, kept: Array) -> Votes:
    """The votes of all heads and levels. A cell of an overview is kept as far as the four cells under it are."""
    sizes, heads = params["sizes"], _unstacked(params["head"])
    outlines = len(heads[0]["output"]["bias"]) > 5 * (len(sizes) - 1) + 4
    head = Head(outlines, width=heads[0]["kernels"].shape[-1])
    cast: list[Votes] = []
    valid = []
    level: FeatureMap | None = features
    while level is not None:
        n, rows, columns = level.valid.shape
        if cast:
            kept = kept[:, : 2 * rows, : 2 * columns].reshape(n, rows, 2, columns, 2).mean((2, 4)) * level.valid
        inputs = head_fitting.inputs(params, level.values, level.detail)
        each = [head.apply({"params": weights}, inputs, kept, level.valid, sizes) for weights in heads]
        votes: Votes = jax.tree.map(lambda *maps: sum(maps) / len(heads), *each)
        cast.append(votes)
        valid.append(finer(level.valid, votes.logits.shape[1] // rows))
        level = level.overview
    return levels.fuse(cast, valid)
