"""Running a method over views: peaks of its maps, NMS, and how hidden each peak is."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.geometry import peaks
from vcjax.methods.base import Evidence, Method, Params

_CELLS_PER_PEAK = 16
_FEWEST_PEAKS, _MOST_PEAKS = 32, 128


class Peaks(NamedTuple):
    """A view's surviving peaks, in its working frame. `hidden` and `objects` are NaN if the method cannot tell."""

    parts: np.ndarray
    scores: np.ndarray
    boxes: np.ndarray
    positions: np.ndarray
    hidden: np.ndarray
    objects: np.ndarray

    def select(self, which: np.ndarray) -> "Peaks":
        return Peaks(*(field[which] for field in self))


@dataclasses.dataclass(frozen=True)
class Finder:
    """A fitted method on a backbone. `params` have been through `Method.prepare`."""

    extractor: Extractor
    method: Method
    params: Params
    dictionary: Dictionary

    def find(self, views: Sequence[View]) -> Iterator[tuple[int, Peaks]]:
        """The index and the peaks of each view, in any order."""
        for indices, features in self.extractor.batches(views):
            batch = jax.device_get(_find(self.method, self.params, self.dictionary, features))
            for place, index in enumerate(indices):
                found = Peaks(*(field[place] for field in batch))
                yield index, found.select(np.isfinite(found.scores) & np.isfinite(found.boxes).all(axis=-1))

    def explain(self, view: View, found: Peaks) -> tuple[Evidence, np.ndarray] | None:
        """The evidence for each peak, and the view's map of occluders; or None if the method gives none."""
        ((_, features),) = self.extractor.batches([view])
        features = jax.tree.map(lambda batch: np.asarray(batch)[:1], features)
        count, (rows, columns) = len(found.parts), self.extractor.shape(view)
        answers = [  # Groups of one length compile once.
            jax.device_get(_explain(self.method, self.params, self.dictionary, features, some.parts, some.positions))
            for some in (found.select(np.arange(start, start + 8) % count) for start in range(0, count, 8))
        ]
        if not answers or answers[0][0] is None:
            return None
        evidence = jax.tree.map(lambda *maps: np.concatenate(maps)[:count, :rows, :columns], *(e for e, _ in answers))
        occluder = answers[0][1]
        return evidence, np.zeros((rows, columns), np.float32) if occluder is None else occluder[0, :rows, :columns]


@functools.partial(jax.jit, static_argnames="method")
def _find(method: Method, params: Params, dictionary: Dictionary, features: FeatureMap) -> Peaks:
    maps = method.predict(params, dictionary, features)
    occluder = method.occlusion(params, dictionary, features)
    count = int(np.clip(features.valid[0].size // _CELLS_PER_PEAK, _FEWEST_PEAKS, _MOST_PEAKS))
    cells = box_ops.around(features.lattice.centers(*features.valid.shape[1:]).reshape(-1, 2), features.lattice.stride)

    def of_part(view: jax.Array, part: jax.Array) -> Peaks:
        scores, positions = peaks.local_maxima(maps.scores[view, :, :, part], count)
        at = view, positions[:, 0], positions[:, 1]
        boxes = maps.boxes[(*at, part)]
        scores = jnp.where(peaks.suppress(boxes, scores, method.overlap), scores, -jnp.inf)
        hidden = jnp.full(count, jnp.nan)
        if occluder is not None:
            covered = box_ops.intersection(boxes, jnp.asarray(cells)) * features.valid[view].ravel()
            hidden = jnp.sum(covered * occluder[view].ravel(), axis=1) / jnp.maximum(covered.sum(axis=1), 1e-6)
        objects = jnp.full((count, 4), jnp.nan) if maps.objects is None else maps.objects[at]
        return Peaks(jnp.full(count, part), scores, boxes, positions, hidden, objects)  # type: ignore[arg-type]

    views, *_, parts = maps.scores.shape
    found = jax.vmap(jax.vmap(of_part, (None, 0)), (0, None))(jnp.arange(views), jnp.arange(parts))
    return jax.tree.map(lambda field: field.reshape(views, parts * count, *field.shape[3:]), found)


@functools.partial(jax.jit, static_argnames="method")
def _explain(
    method: Method, params: Params, dictionary: Dictionary, features: FeatureMap, parts: jax.Array, positions: jax.Array
) -> tuple[Evidence | None, jax.Array | None]:
    evidence = method.explain(params, dictionary, features, parts, positions)
    return evidence, method.occlusion(params, dictionary, features)
