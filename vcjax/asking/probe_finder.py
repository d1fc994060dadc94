"""Finding a part in many photos with one probe after another."""

import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from vcjax.arrays import AnyArray
from vcjax.asking.learner import Predictions
from vcjax.asking.pool import Subject
from vcjax.detection.calibration import probabilities
from vcjax.features import batching
from vcjax.features.extractor import Extractor
from vcjax.features.views import CELL, View
from vcjax.methods.asked import CANDIDATES
from vcjax.methods.base import Params
from vcjax.probe.blobs import Blobs, find_blobs
from vcjax.probe.cells import Basis, Cells, project
from vcjax.probe.judging import judge_blobs
from vcjax.runtime.progress import track

BLOCK = 32  # Photos in one call. It is fixed, so a pool of any size compiles once.


def view_of(subject: Subject, cells: int) -> View:
    return View.in_cells(subject.photo, subject.region, cells)


def read_cells(extractor: Extractor, views: Sequence[View], cells: int) -> Iterator[Cells]:
    """Each view's features, padded to the number that a view of so many cells has at the extractor's layer."""
    length = math.ceil(cells * (CELL / extractor.lattice().stride) ** 2)
    for features in batching.prefetch(extractor.read, views):
        values = features.reshape(-1, features.shape[-1])
        yield Cells(np.pad(values, ((0, length - len(values)), (0, 0))), np.array(features.shape[:2], np.int32))  # type: ignore[arg-type]


class ProbeFinder:
    """Keeps the cells of some subjects in a basis, as float16.

    Attributes:
        views: Each subject's.
        blocks: Their cells, `BLOCK` subjects at a time. Copies of the last subject fill up the last block.
    """

    def __init__(self, extractor: Extractor, subjects: Sequence[Subject], basis: Basis, cells: int) -> None:
        self.views = [view_of(subject, cells) for subject in subjects]
        self._stride = extractor.lattice().stride
        self.blocks: list[Cells] = []
        extractor.prepare(self.views)
        pending = []
        for photo in track(read_cells(extractor, self.views, cells), "Reading features", len(self.views)):
            pending.append(photo)
            if len(pending) == BLOCK or len(pending) + BLOCK * len(self.blocks) == len(self.views):
                padded = pending + pending[-1:] * (BLOCK - len(pending))
                block = project(basis, jax.tree.map(lambda *leaves: np.stack(leaves), *padded))
                self.blocks.append(Cells(block.values.astype(np.float16), block.shape))
                pending = []

    def cells(self, index: int) -> Cells:
        block, place = divmod(index, BLOCK)
        return jax.tree.map(lambda leaf: np.asarray(leaf)[place], self.blocks[block])

    def to_cells(self, index: int, boxes: np.ndarray) -> np.ndarray:
        return self.views[index].from_photo(boxes) / self._stride

    def blobs(self, weights: np.ndarray) -> Blobs:
        found = [find_blobs(block, weights, count=CANDIDATES) for block in self.blocks]
        return jax.tree.map(lambda *leaves: np.concatenate(leaves)[: len(self.views)], *found)

    def find(self, model: Params) -> Predictions:
        return self.interpret(model, self.blobs(model["weights"]))

    def interpret(self, model: Params, blobs: Blobs) -> Predictions:
        shapes = np.concatenate([block.shape for block in self.blocks])[: len(self.views)]
        judged = {name: model[name] for name in ("refinement", "cuts")}  # The rest grows, and would compile anew.
        refined, logits = jax.device_get(judge_blobs(judged, blobs, shapes))
        boxes = [
            view.to_photo(own * self._stride).clip(view.crop[:2] * 2, view.crop[2:] * 2)
            for view, own in zip(self.views, refined, strict=True)
        ]
        nearest = (looks_of(blobs, model["refinement"]["look"]) @ model["examples"]["looks"].T).argmax(1)
        templates, mirrored = (model["examples"][name][nearest] for name in ("templates", "mirrored"))
        return Predictions(np.array(boxes), probabilities(logits), templates, mirrored)


def looks_of(blobs: Blobs, mean: AnyArray) -> np.ndarray:
    """How each photo's best candidate differs from the usual one, at unit length."""
    looks = np.asarray(blobs.descriptors[:, 0] - mean)
    return looks / np.linalg.norm(looks, axis=-1, keepdims=True).clip(1e-6)
