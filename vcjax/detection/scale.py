"""Which views of a photo to detect in: a glance at all of it, and then a look at each object of an unusual size."""

import dataclasses
from collections.abc import Generator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.data import Example, Label
from vcjax.detection.calibration import probabilities
from vcjax.detection.detector import Detector
from vcjax.detection.framing import Framing
from vcjax.features.views import View
from vcjax.geometry import boxes as box_ops
from vcjax.learned_votes.glance import Glance
from vcjax.methods import instances
from vcjax.methods.instances import Instances
from vcjax.methods.learned_votes import LearnedVotes

_OWN_SIDE = 352  # The side of `scale.sides` that stands for a scene's own size, so that the search goes both ways.
_FEWEST_SLOTS = 256
_MOST_OBJECTS, _MOST_LOOKS = 8, 3

# In likeness, of which a typical cell on a part has 1. Each was chosen on cars in scenes, and scenes without one.
_AN_OBJECT, _A_FURTHER_OBJECT = 0.7, 1.0
_EDGE = 0.6  # Where a region ends, on the way from the view's median to the region's peak.
# In octaves.
_SLACK = 0.15  # How far beyond the sizes that it learned a head still does.
_TRUST = (-0.8, 0.3)  # How far a region's own size may be from what its features say, which errs towards the usual.
# In parts that are certain and wholly in view.
_WEAKEST_OBJECT, _WEAKEST_FURTHER_OBJECT = 0.15, 1.0
_SETTLED = 0.8  # The IoU of an object's box from one look to the next.
_COVERED = 0.6


class Look(NamedTuple):
    """What an expert found in one view.

    Attributes:
        expert: Its place in the detector.
        view: What it saw.
        found: In the photo's pixels, with log-odds for scores, and before overlaps are suppressed.
        glance: Its glance, if it has one.
        features: The batch that holds the view's, at `place`.
        object: The object that the view was taken of, to which all that was found belongs.
    """

    expert: int
    view: View
    found: Instances
    glance: Glance | None
    features: FeatureMap
    place: int
    object: Label | None = None


class _Candidate(NamedTuple):
    """What may be an object: its corners in the photo, the enlargement that gives it the usual size, and its support."""

    box: np.ndarray
    scale: float
    support: float


def looks(detector: Detector, index: int, example: Example) -> Generator[list[View], list[Look], list[Look]]:
    """Yields the views that an expert should see next, and is sent what it found. It returns the looks to merge."""
    photo, framing = example.photo, detector.experts[index].framing
    if given := framing.given(example):
        found = yield [framing.view(photo, label.box) for label in given]
        return [look._replace(object=label) for look, label in zip(found, given, strict=True)]
    sides, is_scene = (
        sorted(framing.search),
        isinstance(detector.experts[index].method, LearnedVotes) and not framing.crops,
    )
    sizes = [side * framing.size / _OWN_SIDE if is_scene else side for side in sides] or [framing.size]
    first = yield [framing.view(photo, None, size) for size in sizes]
    if first[0].glance is None:
        return (yield [View.of(photo, None, _average_best_side(first, sides))]) if sides and framing.crops else first

    closer: list[Look] = []
    for candidate in _candidates(detector, first, framing):
        if len(closer) < _MOST_OBJECTS and not _is_covered(candidate.box, closer):
            look = yield from _look_at(detector, first[0].view, framing, candidate)
            if look and look.object and not _is_covered(np.array(look.object.box), closer):
                rivals = max(_support(_within(own, look.object.box).found) for own in first)
                closer += [look] * (bool(sides) or _support(look.found) >= _BETTER * rivals)
    if sides and framing.object_size:
        return closer
    for look in closer:
        first = [_within(own, look.object.box, outside=True) for own in first]  # type: ignore[union-attr]
    return first + [look if framing.object_size else look._replace(object=None) for look in closer]


_BETTER = 0.8


def merged(detector: Detector, looks: Sequence[Look]) -> tuple[Instances, np.ndarray]:
    """`Detector.merge` of some looks, in a few sizes so that it is seldom compiled; and the look that each is from."""
    found, photo = instances.join([look.found for look in looks]), looks[0].view.photo
    sources = np.repeat(np.arange(len(looks)), [len(look.found.valid) for look in looks])
    more = max(_FEWEST_SLOTS, 1 << (len(sources) - 1).bit_length()) - len(sources)

    def padded(field: np.ndarray) -> np.ndarray:
        return np.pad(field, [(0, more)] + [(0, 0)] * (field.ndim - 1))

    # Only what it reads travels to the device. The scores stay here too, in float64.
    needed = Instances(found.boxes, found.scores, found.parts, found.valid, objects=found.objects)
    crops = np.array([look.view.crop for look in looks])[sources]
    own, order = jax.device_get(detector.merge(*jax.tree.map(padded, (needed, crops)), (photo.width, photo.height)))
    own, order = own[own.valid], order[own.valid]
    changed = {name: getattr(own, name) for name in ("boxes", "whole_boxes", "objects", "object_ids")}
    return dataclasses.replace(found[order], **changed), sources[order]


def _candidates(detector: Detector, first: Sequence[Look], framing: Framing) -> list[_Candidate]:
    """The regions and voted objects whose size the head has not learned; or in a search, all of them."""
    regions = [(look, own) for look in first[-1:] for own in _regions(look, framing)]
    voted = [(look, own) for look in first for own in _objects(detector, look, framing)]
    voted.sort(key=lambda pair: -pair[1].support)
    voted = [
        pair for at, pair in enumerate(voted) if pair[1].support >= (_WEAKEST_FURTHER_OBJECT if at else _WEAKEST_OBJECT)
    ]
    if framing.search:
        return [own for _, own in voted + regions]

    def is_usual(look: Look, own: _Candidate) -> bool:
        least, most = look.glance.size_range  # type: ignore[union-attr]
        return least - _SLACK <= np.log2(np.sqrt(np.prod(look.view.scale)) / own.scale) <= most + 3 * _SLACK

    usual = [own for look, own in regions if is_usual(look, own)]
    known = [
        own.box for look, own in voted if is_usual(look, own) and any(_share(r.box, own.box) > _COVERED for r in usual)
    ]
    least = _A_FURTHER_OBJECT if usual else _AN_OBJECT
    unusual = [own for look, own in regions if not is_usual(look, own) and own.support >= least]
    unusual += [own for look, own in voted if not is_usual(look, own) and own.support >= _WEAKEST_FURTHER_OBJECT]
    return [own for own in unusual if all(_share(own.box, box) < _COVERED for box in known)]


def _regions(look: Look, framing: Framing) -> list[_Candidate]:
    """The patches of connected cells that are like the parts, the likest first."""
    assert look.glance is not None
    stride, view = look.features.lattice.stride, look.view
    rows, columns = look.features.lattice.shape(*view.size)
    likeness, sizes = look.glance.likeness[:rows, :columns], look.glance.sizes[:rows, :columns]
    smooth, left, regions = _around(likeness, np.mean) / 2 + likeness / 2, np.ones((rows, columns), bool), []
    while len(regions) < 2 * _MOST_OBJECTS and (peak := np.max(smooth * left)) >= _AN_OBJECT:
        inside = (likeness > min(_EDGE * peak + (1 - _EDGE) * np.median(likeness), 0.8 * peak)) & left
        region = np.zeros_like(left)
        region.flat[np.argmax(smooth * left)] = True
        while (grown := region | (_around(region, np.any) & inside)).sum() > region.sum():
            region = grown
        left &= ~_around(region, np.any)
        cells, size = (
            np.argwhere(region)[:, ::-1],
            float(np.average(sizes[region], weights=likeness[region].clip(1e-3))),
        )
        box = np.r_[cells.min(0), cells.max(0) + 1] * stride
        if framing.object_size and size < look.glance.size_range[0] - _SLACK:
            size = np.clip(np.log2(framing.size_of(box) / framing.object_size), size + _TRUST[0], size + _TRUST[1])
        regions.append(_Candidate(view.to_photo(box), np.sqrt(np.prod(view.scale)) / 2**size, peak))
    return regions


def _objects(detector: Detector, look: Look, framing: Framing) -> list[_Candidate]:
    """The objects that the parts vote for."""
    if not framing.object_size or look.found.objects is None:
        return []
    found, _ = merged(detector, [look])
    members = [found[found.object_ids == number] for number in np.unique(found.object_ids) if number]  # type: ignore[arg-type]
    boxes = [own.objects[0].astype(float) for own in members]  # type: ignore[index]
    return [
        _Candidate(box, framing.object_size / framing.size_of(box), _support(own))
        for box, own in zip(boxes, members, strict=True)
    ]


def _look_at(
    detector: Detector, whole: View, framing: Framing, candidate: _Candidate
) -> Generator[list[View], list[Look], Look | None]:
    """Shows an object as the training photos showed theirs, and again if its parts then put it elsewhere."""
    for _ in range(_MOST_LOOKS):
        size = (framing.object_size or framing.size / 2) / candidate.scale
        extent = np.maximum(box_ops.sizes(candidate.box), 0.7 * size) + 2 * size * (
            framing.margin if framing.object_size else 0.25
        )
        crop = View.of(whole.photo, tuple(box_ops.around(box_ops.centers(candidate.box), extent).tolist())).crop
        (look,) = yield [
            framing.view(whole.photo, crop, min(framing.size_of(crop) * candidate.scale, 2 * framing.size))
        ]
        if not framing.object_size:
            return look._replace(object=Label("", crop))
        voted = max(
            _objects(detector, look, framing), key=lambda own: own.support * _share(own.box, crop), default=None
        )
        if not voted or voted.support < _WEAKEST_OBJECT:
            return None
        is_settled, candidate = box_ops.iou(voted.box[None], candidate.box[None])[0, 0] > _SETTLED, voted
        if is_settled:
            break
    return _within(look, candidate.box)._replace(object=Label("", tuple(candidate.box.tolist())))


def _within(look: Look, box: Sequence[float] | np.ndarray, *, outside: bool = False) -> Look:
    """With only what is centred in or just beside a box, or only the rest."""
    box = np.array(box)
    near = np.all(abs(box_ops.centers(look.found.boxes) - box_ops.centers(box)) <= 0.55 * box_ops.sizes(box), axis=-1)
    return look._replace(found=look.found[near != outside])


def _support(found: Instances) -> float:
    """The sum of each part's best score. Parts that are only inferred also turn up in scenes with no object."""
    best = np.zeros(found.parts.max(initial=0) + 1)
    np.maximum.at(best, found.parts, probabilities(found.scores) * (1 - found.occlusion) ** 2)  # type: ignore[operator]
    return float(best.sum())


def _is_covered(box: np.ndarray, looks: Sequence[Look]) -> bool:
    return sum(_share(box, look.object.box) for look in looks if look.object) > _COVERED


def _share(box: np.ndarray, other: Sequence[float] | np.ndarray) -> float:
    """How much of a box lies in another."""
    return float(box_ops.intersection(box[None], np.array([other]))[0, 0] / max(box_ops.area(box), 1e-6))


def _around(cells: np.ndarray, reduce: object) -> np.ndarray:
    return reduce(np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, "edge"), (3, 3)), axis=(2, 3))  # type: ignore[operator]


def _average_best_side(first: Sequence[Look], sides: Sequence[int]) -> float:
    """The paper's rule: each part picks the scale of its highest peak, and their choices are averaged.

    The average is geometric, and weighted by the peaks, since a part that is not in view picks at random.
    """
    best = np.zeros((len(first), max(look.found.parts.max(initial=0) for look in first) + 1))
    for own, look in zip(best, first, strict=True):
        np.maximum.at(own, look.found.parts, probabilities(look.found.scores))
    return float(np.exp(np.average(np.log(sides)[best.argmax(axis=0)], weights=best.max(axis=0) + 1e-12)))
