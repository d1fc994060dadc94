"""Parsing many objects with one And-Or graph after another."""

import functools
import math
import shutil
import tempfile
from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
import scipy.special
from jaxtyping import Float

from vcjax import aog
from vcjax.aog import Responses, Template, Weights
from vcjax.aog.packing import judge_parse, unpack_graph
from vcjax.aog.parsing import choose_template
from vcjax.aog.responses import Moments
from vcjax.asking.learner import Predictions
from vcjax.asking.pool import Subject
from vcjax.errors import InputError
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import OBJECT_SIDE, View
from vcjax.geometry import Lattice
from vcjax.methods.base import Params
from vcjax.runtime.progress import track
from vcjax.store import files
from vcjax.store.cache import cache_folder

_BLOCK = 16  # Objects parsed in one call. It is fixed, so a pool of any size compiles once.


class _Parsed(NamedTuple):
    """One branch's parse of every object, and then of every mirror image."""

    scores: Float[np.ndarray, "2 objects"]
    boxes: Float[np.ndarray, "2 objects 4"]


def both_sides(subjects: Sequence[Subject]) -> list[View]:
    return [View.warped(subject.photo, subject.region, mirror=side) for subject in subjects for side in (False, True)]


def require_room(extractor: Extractor, subjects: Sequence[Subject]) -> None:
    """Refuses a pool whose features would push each other out of the cache, or whose responses would fill the disk."""
    views = both_sides(subjects)
    units = len(views) * sum(extractor.channels(x) * math.prod(extractor.shape(views[0], x)) for x in extractor.layers)
    advice = "Ask about fewer photos, or name fewer layers in backbone.layer"
    if 2 * units > extractor.cache.limit:
        raise InputError(f"aog needs {2e-9 * units:.1f} GB of features here. {advice}, or raise VCJAX_CACHE_GB.")
    cache_folder().mkdir(parents=True, exist_ok=True)
    if units > shutil.disk_usage(cache_folder()).free:
        raise InputError(f"aog needs {1e-9 * units:.1f} GB free in {cache_folder()}. {advice}.")


class GraphFinder:
    """Keeps the responses of some objects and their mirror images, and each branch's parse of them.

    The responses take 8 MB an object with VGG-16, so they lie in a nameless file, and the system pages them in.
    """

    def __init__(
        self, extractor: Extractor, subjects: Sequence[Subject], moments: Sequence[Moments], weights: Weights
    ) -> None:
        self.views = both_sides(subjects)
        self._weights = weights
        self._lattices = [extractor.lattice(layer) for layer in extractor.layers]
        self._parsed: dict[str, _Parsed] = {}
        padded = -(-len(self.views) // _BLOCK) * _BLOCK
        self._codes = [
            _scratch((padded, extractor.channels(layer), *extractor.shape(self.views[0], layer)))
            for layer in extractor.layers
        ]
        extractor.prepare(self.views)
        loaded = batching.prefetch(lambda view: [extractor.read(view, layer) for layer in extractor.layers], self.views)
        for index, features in enumerate(track(loaded, "Normalising responses", len(self.views))):
            for codes, layer in zip(self._codes, _normalize(features, moments, tuple(self._lattices)), strict=True):
                codes[index] = layer.codes

    def view(self, index: int, mirrored: bool) -> View:
        return self.views[2 * index + mirrored]

    def responses(self, index: int, mirrored: bool) -> list[Responses]:
        return self._select(2 * index + mirrored)

    def parse(self, graph: Sequence[Template]) -> aog.Parse:
        """Parses every object, with only those branches that the last graph lacked."""
        keys = [files.fingerprint([leaf.tolist() for leaf in jax.tree.leaves(template)]) for template in graph]
        self._parsed = {
            key: self._parsed.get(key) or self._by_side(template) for key, template in zip(keys, graph, strict=True)
        }
        scores, boxes = (np.stack(field) for field in zip(*(self._parsed[key] for key in keys), strict=True))
        return choose_template(scores, boxes, width=OBJECT_SIDE)

    def find(self, model: Params) -> Predictions:
        numbers, graph = unpack_graph(model, self._lattices)
        parse = self.parse(graph)
        boxes = [view.to_photo(box.astype(float)) for view, box in zip(self.views[::2], parse.box, strict=True)]
        scores = scipy.special.expit(judge_parse(model, parse).astype(float))
        return Predictions(np.array(boxes)[:, None], scores[:, None], np.array(numbers)[parse.template], parse.mirrored)

    def parse_branch(self, template: Template) -> aog.Branch:
        """One template's parse of every view."""
        blocks = (self._select(slice(start, start + _BLOCK)) for start in range(0, len(self.views), _BLOCK))
        branches = [aog.parse_branch(template, block, weights=self._weights) for block in blocks]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(self.views)], *branches)

    def _by_side(self, template: Template) -> _Parsed:
        branch = self.parse_branch(template)
        return _Parsed(branch.score.reshape(-1, 2).T, branch.box.reshape(-1, 2, 4).swapaxes(0, 1))

    def _select(self, views: int | slice) -> list[Responses]:
        return [Responses(codes[views], lattice) for codes, lattice in zip(self._codes, self._lattices, strict=True)]


@functools.partial(jax.jit, static_argnames="lattices")
def _normalize(
    features: Sequence[jax.Array], moments: Sequence[Moments], lattices: Sequence[Lattice]
) -> list[Responses]:
    return [aog.normalize(*layer) for layer in zip(features, moments, lattices, strict=True)]


def _scratch(shape: tuple[int, ...]) -> np.ndarray:
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        return np.asarray(np.memmap(file, np.int8, "w+", shape=shape))
