"""`vcjax.learned_votes` as a method: on a backbone's layers, with its heads averaged and its octaves fused."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from vcjax import learned_votes
from vcjax.backbones import Backbone, FeatureMap, layers, tiling
from vcjax.concepts import Dictionary
from vcjax.geometry import boxes as box_ops
from vcjax.geometry import outlines
from vcjax.learned_votes import Cells, Config, Gate, Head, Statistics, Votes, glance, merging, safeguards
from vcjax.learned_votes.head import finer, positions
from vcjax.methods import head_fitting, scenes
from vcjax.methods.base import Driver, Evidence, Method, Params, TrainingSet
from vcjax.methods.decoding import PartMaps, Peaks, decode
from vcjax.methods.instances import Instances

_SAY_BEYOND_BOX = 2  # How far from a part's box, in cells, a blanked cell is still listed as switched off.


def _fitted(default: Any) -> Any:
    return dataclasses.field(default=default, metadata={"fitted": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Pyramid(FeatureMap):
    """The concepts' layer, and what the head reads of the views and of copies that are each half as large."""

    octaves: Sequence[Cells]


@dataclasses.dataclass(frozen=True)
class LearnedVotes(Config, Method):
    __doc__ = Config.__doc__

    # What `train` fills in from the labels and the backbone.
    parts: int = _fitted(1)
    masks: bool = _fitted(False)
    objects: bool = _fitted(False)
    octaves: int = _fitted(1)
    detail: str = _fitted(layers.PIXELS)

    overlap: ClassVar[float] = 0.3
    faintest: ClassVar[float] = 0.04

    @property
    def head(self) -> Head:
        return Head(self, self.parts, self.masks)

    def fit_folds(self, key: PRNGKeyArray, training: TrainingSet, driver: Driver) -> tuple[Params, list[Params]]:
        assert isinstance(training, scenes.Scenes)
        return head_fitting.fit(key, self.head, training, driver)

    def observe(self, backbone: Backbone, layer: str, images: Array, sizes: Array) -> Pyramid:
        def pyramid(images: Array, sizes: Array) -> Pyramid:
            maps = []
            for octave in range(self.octaves):
                most = getattr(backbone.network, "most_cells", None)
                own = backbone.packing(most // 4**octave) if most else backbone
                maps.append(layers.observe(own, images, sizes, [layer, self.detail]))
                images, sizes = _halved(images), sizes // 2
                if min(maps[-1][0].valid.shape[1:]) < 2:
                    break
            octaves = [scenes.cells_of(main.values, detail.values, main.valid) for main, detail in maps]  # type: ignore[arg-type]
            return Pyramid(maps[0][0].values, maps[0][0].valid, maps[0][0].lattice, octaves)

        return tiling.in_tiles(pyramid, backbone, images, sizes)

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        gate, stride = Gate(**params["gate"]), features.lattice.stride
        familiar = learned_votes.familiarity(self, gate, features.values, features.valid)
        hidden, valid = learned_votes.occlusion(gate, familiar), finer(features.valid, self.subdivisions)
        votes = self._vote(params, features, 1 - self.gate * hidden)
        masks = None if votes.mask_logits is None else votes.mask_logits + self.mask_bias
        return PartMaps(
            scores=jnp.where(valid[..., None], votes.logits, -jnp.inf),
            boxes=votes.boxes * stride,
            lattice=dataclasses.replace(features.lattice, stride=stride / self.subdivisions),
            objects=votes.objects * stride if self.objects else None,
            masks=None if masks is None else jnp.where(valid[..., None], masks, -jnp.inf),
            doubt=glance.doubt(self, glance.Looks(**params["looks"]), features.values, features.valid),
            unfamiliar=safeguards.unfamiliar(self, gate, familiar),
            occlusion=hidden,
        )

    def find(self, params: Params, dictionary: Dictionary, features: FeatureMap, peaks: Peaks) -> Instances:
        maps = self.predict(params, dictionary, features)
        found, agreed = decode(maps, features, peaks), jax.vmap(functools.partial(merging.agreed, self))
        found = dataclasses.replace(
            found, boxes=agreed(maps.scores, maps.boxes, jnp.asarray(found.positions), found.parts)
        )
        if found.masks is None or not self.trust_masks:
            return found
        # All of a mask's positions speak for it, and so know its extent better than its centre does.
        tight = jax.vmap(jax.vmap(outlines.bounds))(found.masks, jnp.asarray(found.mask_boxes))
        fill = jax.vmap(jax.vmap(outlines.fill))(found.masks)
        sides = box_ops.sizes(found.boxes).max(-1) / features.lattice.stride
        filled = (
            self.filled_boxes * jnp.asarray(peaks.forms == "box")[found.parts] / (1 + (self.filled_side / sides) ** 2)
        )
        trust = jnp.where(jnp.asarray(peaks.forms == "mask")[found.parts], 1, filled)
        boxes = found.boxes + (trust * (box_ops.area(tight) > 0))[..., None] * (tight - found.boxes)
        found = dataclasses.replace(found, boxes=boxes, scores=found.scores + trust * jnp.log(0.01 + 0.99 * fill))
        return found if "mask" in peaks.forms else dataclasses.replace(found, masks=None, mask_boxes=None)

    def glance(self, params: Params, features: FeatureMap) -> glance.Glance:
        assert isinstance(features, Pyramid)
        return glance.glance(glance.Looks(**params["looks"]), features.values, features.octaves[0].features)

    def occlusion(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> Float[Array, "n rows columns"]:
        gate = Gate(**params["gate"])
        return learned_votes.occlusion(gate, learned_votes.familiarity(self, gate, features.values, features.valid))

    def explain(
        self,
        params: Params,
        dictionary: Dictionary,
        features: FeatureMap,
        parts: Int[Array, " detections"],
        positions: Int[Array, "detections 2"],
    ) -> Evidence:
        """A cell's support is the slope of the score as the cell is switched on, with all cells half way."""
        kept = features.valid[0] * (1 - self.gate * self.occlusion(params, dictionary, features)[0])
        at = 0, positions[:, 0], positions[:, 1], parts

        def score(kept: Array) -> tuple[Array, Array]:
            votes = self._vote(params, features, kept[None], unroll=True)
            return votes.logits[at], votes.boxes[at]

        slopes, boxes = jax.jacrev(score, has_aux=True)(kept / 2)
        switched_off = jax.vmap(_near, (0, None))(boxes, kept) & features.valid[0] & (kept < 0.5)
        nearest = jnp.broadcast_to(dictionary.cosines(features.values[0]).argmax(-1), slopes.shape)
        return Evidence(kept * slopes, nearest, switched_off, expected=nearest)

    def _vote(self, params: Params, features: FeatureMap, kept: Array, *, unroll: bool = False) -> Votes:
        """A cell of a smaller octave is kept as far as the four under it. A gradient is slow unless it `unroll`s."""
        assert isinstance(features, Pyramid)
        heads, kept = jax.tree.map(lambda *own: jnp.stack(own), *params["heads"]), kept * features.valid
        statistics = Statistics(**params["statistics"])
        octaves: list[Votes] = []
        for cells in features.octaves:
            n, rows, columns = cells.valid.shape
            if octaves:
                kept = kept[:, : 2 * rows, : 2 * columns].reshape(n, rows, 2, columns, 2).mean((2, 4)) * cells.valid

            def apply(_: None, weights: Params, cells: Cells = cells, kept: Array = kept) -> tuple[None, Any]:
                votes: Any = self.head.apply({"params": weights}, statistics, cells, kept)
                return None, dataclasses.replace(votes, box_codes=None)

            octaves.append(jax.tree.map(lambda each: each.mean(0), jax.lax.scan(apply, None, heads, unroll=unroll)[1]))
        return merging.fuse(self, octaves, [finer(cells.valid, self.subdivisions) for cells in features.octaves])


def _near(box: Float[Array, "4"], cells: Array) -> Array:
    return (abs(box_ops.centers(box) - positions(cells.shape)) - box_ops.sizes(box) / 2).max(-1) <= _SAY_BEYOND_BOX


def _halved(images: Array) -> Array:
    n, rows, columns = len(images), images.shape[1] // 2, images.shape[2] // 2
    pixels = jnp.asarray(images[:, : 2 * rows, : 2 * columns], jnp.float32)
    return pixels.reshape(n, rows, 2, columns, 2, 3).mean((2, 4))
