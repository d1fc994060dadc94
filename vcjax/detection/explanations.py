"""From a method's evidence in a view to explanations in the photo's pixels."""

import functools
from typing import Any

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.detection.detections import Cue, Explanation
from vcjax.detection.expert import Expert
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Evidence, Method, Params
from vcjax.methods.instances import Instances

_MOST_CUES = 45
_SHARE_OF_SUPPORT = 0.95  # The weakest cues beyond it would only clutter.
_AT_ONCE = 8  # Groups of one length compile once.
# In a large scene, a detection is explained within a window about it, which starts at a multiple of the step.
_WINDOW, _WINDOW_STEP = 64, 32


def explain(
    expert: Expert, view: View, batch: FeatureMap, place: int, found: Instances, parts: np.ndarray
) -> list[Explanation | None]:
    """Explains instances of the view that is at `place` in `batch`, if the method can. `parts` are the expert's own."""
    if type(expert.method).explain is Method.explain or not len(parts):
        return [None] * len(found.parts)
    assert found.positions is not None
    features = jax.tree.map(lambda leaf: np.asarray(leaf)[place : place + 1], batch)
    stride, shape = features.lattice.stride, np.array(features.valid.shape[1:])
    size = shape if expert.framing.crops else np.minimum(shape, _WINDOW)
    cells = box_ops.centers(view.from_photo(found.boxes))[:, ::-1] / stride
    starts = (np.rint((cells - size / 2) / _WINDOW_STEP) * _WINDOW_STEP).astype(int).clip(0, shape - size)
    explanations: list[Explanation | None] = [None] * len(found.parts)
    for start in np.unique(starts, axis=0):
        window = jax.tree.map(functools.partial(_window, start / shape, size / shape), features)
        inside = np.flatnonzero((starts == start).all(axis=1))
        for some in np.split(inside, range(_AT_ONCE, len(inside), _AT_ONCE)):
            own = np.resize(some, _AT_ONCE)
            arguments = expert.params, expert.dictionary, window, parts[own], found.positions[own], start * stride
            evidence, occluder = jax.device_get(_explain(expert.method, *arguments))
            for index, slot in enumerate(some if evidence else []):
                one = jax.tree.map(lambda maps, index=index: maps[index], evidence)
                explanations[slot] = _explanation(view, window, start, one, occluder, found.boxes[slot])
    return explanations


def _window(start: np.ndarray, size: np.ndarray, leaf: np.ndarray) -> np.ndarray:
    """A window of any map of the view, given in shares of its rows and columns."""
    (top, left), (rows, columns) = (np.rint(share * leaf.shape[1:3]).astype(int) for share in (start, size))
    return leaf[:, top : top + rows, left : left + columns]


@functools.partial(jax.jit, static_argnames="method")
def _explain(
    method: Method, params: Params, dictionary: Dictionary, features: FeatureMap, parts: Any, positions: Any, start: Any
) -> tuple[Evidence | None, jax.Array | None]:
    positions -= (start / method.predict(params, dictionary, features).lattice.stride).round().astype(int)
    evidence = method.explain(params, dictionary, features, parts, positions)
    return evidence, method.occlusion(params, dictionary, features)


def _explanation(
    view: View, window: FeatureMap, start: np.ndarray, evidence: Evidence, occluder: np.ndarray | None, box: np.ndarray
) -> Explanation:
    lattice, rows, columns = window.lattice, int(window.valid[0, :, 0].sum()), int(window.valid[0, 0].sum())
    centers = lattice.centers(rows, columns).reshape(-1, 2) + start[::-1] * lattice.stride
    cells = view.to_photo(box_ops.around(centers, lattice.stride))
    support, concepts, off, expected = (np.ravel(maps[:rows, :columns]) for maps in vars(evidence).values())
    support = support.clip(0)
    strongest = np.argsort(-support, kind="stable")[:_MOST_CUES]
    strongest = strongest[np.cumsum(support[strongest]) - support[strongest] < _SHARE_OF_SUPPORT * support.sum()]
    nearest = np.argsort(np.linalg.norm(box_ops.centers(cells) - box_ops.centers(box), axis=1), kind="stable")
    corners = np.array([start, start + np.array([rows, columns])])[:, ::-1] / lattice.shape(*view.size)[::-1]
    return Explanation(
        support=tuple(Cue(int(concepts[at]), tuple(cells[at].tolist()), float(support[at])) for at in strongest),
        switched_off=tuple(
            Cue(int(expected[at]), tuple(cells[at].tolist()), 0.0) for at in nearest[off[nearest]][:_MOST_CUES]
        ),
        region=tuple((view.crop[:2] + corners * box_ops.sizes(np.array(view.crop))).ravel().tolist()),
        occluder=np.zeros((rows, columns), np.float32) if occluder is None else occluder[0, :rows, :columns],
    )
