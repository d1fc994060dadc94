"""Which views of a photo to detect in: a glance at all of it, and then a look at each object of an unusual size."""

import dataclasses
from collections.abc import Generator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from vcjax.backbones import FeatureMap
from vcjax.data import Example, Label, Photo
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
_ANYTHING, _AN_OBJECT, _A_FURTHER_OBJECT = 0.45, 0.7, 1.0
_EDGE = 0.62  # Where a region ends, over its peak.
# In octaves.
_SLACK = -0.19, 0.6  # How far beyond the labelled sizes an object may seem. Its size seems more usual than it is.
_SLACK_IF_HIDDEN = 0.3  # A piece of it says less, unless nothing was found that could be lost.
_TRUST = (-0.8, 0.3)  # How far a region's own size may be from what its features say, which errs towards the usual.
_EXTENT = 0.7  # How far its own size counts towards a second look, if it is in plain view.
# In parts that are certain and wholly in view.
_WEAKEST_OBJECT, _WEAKEST_FURTHER_OBJECT = 0.15, 1.0
_SETTLED = 0.8  # The IoU of a crop from one look to the next.
# A look's support over the glance's, for it to replace that: with its parts in plain view, and half hidden.
_BETTER = 0.8, 1.7
_MOST_HIDDEN = 0.75  # Beyond it, too little is in view to tell a size.
_NO_WORSE = 0.97  # A later look is better framed, so it is taken even with a little less support.
_TOUCHED, _COVERED = 0.2, 0.6
_LONGEST = 3.0  # A crop's aspect.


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
    """What may be an object: its corners in the photo, the enlargement to the usual size, and its support."""

    box: np.ndarray
    scale: float
    support: float


def looks(detector: Detector, index: int, example: Example) -> Generator[list[View], list[Look], list[Look]]:
    """Yields the views that an expert should see next, and is sent what it found. It returns the looks to merge."""
    photo, framing = example.photo, detector.experts[index].framing
    if given := framing.given(example):
        found = yield [framing.view(photo, label.box) for label in given]
        return [look._replace(object=label) for look, label in zip(found, given, strict=True)]
    sides = sorted(framing.search)
    is_scene = isinstance(detector.experts[index].method, LearnedVotes) and not framing.crops
    sizes = [side * framing.size / _OWN_SIDE if is_scene else side for side in sides] or [framing.size]
    first, closer = (yield [framing.view(photo, None, sizes[0])]), list[Look]()
    if first[0].glance is None:
        first += (yield [framing.view(photo, None, size) for size in sizes[1:]]) if sizes[1:] else []
        return (yield [View.of(photo, None, _average_best_side(first, sides))]) if sides and framing.crops else first

    for larger in [*sizes[1:], None]:
        regions = _regions(first[-1], framing)
        for candidate in _candidates(detector, first[-1], regions, framing):
            if len(closer) < _MOST_OBJECTS and not _is_covered(candidate.box, closer):
                look = yield from _look_at(detector, photo, framing, candidate)
                if look and look.object and not _is_covered(np.array(look.object.box), closer):
                    closer += [look] * (bool(sides) or _is_better(look, first[-1]))
        if not larger or (framing.object_size and _is_covered(np.array(first[0].view.crop), closer)):
            break
        first += yield [framing.view(photo, None, larger)]
    if not framing.object_size:
        closer, objects = [look._replace(object=None) for look in closer], [look.object for look in closer]
    else:
        objects = [look.object for look in closer]
        # The glance took each far object for a piece of a near, hidden one. It stands only where more is to be seen.
        is_more = any(
            own.support >= _A_FURTHER_OBJECT and not _is_covered(own.box, closer, _TOUCHED) for own in regions
        )
        first = [] if sides or (closer and not is_more) else first
    for label in filter(None, objects):
        first = [look._replace(found=look.found[~_is_on(look.found, label)]) for look in first]
    return first + closer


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
    own, order = jax.device_get(
        detector.merge(jax.tree.map(padded, needed), padded(crops), (photo.width, photo.height))
    )
    own, order = own[own.valid], order[own.valid]
    changed = {name: getattr(own, name) for name in ("boxes", "whole_boxes", "objects", "object_ids")}
    return dataclasses.replace(found[order], **changed), sources[order]


def _candidates(detector: Detector, look: Look, regions: Sequence[_Candidate], framing: Framing) -> list[_Candidate]:
    """The regions whose size the head has not learned. A search also takes the objects that parts vote for."""
    usual, voted = [own for own in regions if _is_usual(look, own)], list[_Candidate]()
    if framing.search:
        voted = sorted((own for own, _ in _objects(detector, look, framing)), key=lambda own: -own.support)
        voted = voted[:1] + [own for own in voted[1:] if own.support >= _WEAKEST_FURTHER_OBJECT]
    return [
        own
        for own in regions
        if (own is regions[0] or own.support >= (_A_FURTHER_OBJECT if usual else _AN_OBJECT))
        and all(_share(own.box, other.box) < _COVERED for other in usual)
    ] + voted


def _regions(look: Look, framing: Framing) -> list[_Candidate]:
    """The patches of connected cells that are like the parts, the likest first."""
    assert look.glance is not None
    rows, columns = look.features.lattice.shape(*look.view.size)
    likeness, sizes = look.glance.likeness[:rows, :columns], look.glance.sizes[:rows, :columns]
    smooth, left = (_around(likeness, np.mean) + likeness) / 2, np.ones((rows, columns), bool)
    # Only a crop's object is known to be one region. The hull of a scene's labels may hold several, or much else.
    in_view = framing.crops * _EXTENT * (1 - _hidden(look.found)) ** 2
    regions, least = list[_Candidate](), _usual_sizes(look)[0]
    for needed in [_ANYTHING] + [_AN_OBJECT] * (2 * _MOST_OBJECTS - 1):
        if (peak := np.max(smooth * left)) < needed:
            break
        inside, region = (likeness > _EDGE * peak) & left, np.zeros_like(left)
        region.flat[np.argmax(smooth * left)] = True
        while (grown := region | (_around(region, np.any) & inside)).sum() > region.sum():
            region = grown
        left &= ~_around(region, np.any)
        cells, size = np.argwhere(region)[:, ::-1], np.average(sizes[region], weights=likeness[region].clip(1e-3))
        box = np.r_[cells.min(0), cells.max(0) + 1] * look.features.lattice.stride
        if framing.object_size:
            # Its extent tells its size better than its features do, but only if none of the object is hidden.
            more = np.clip(np.log2(framing.size_of(box) / framing.object_size) - size, *_TRUST)
            size += more * (size + in_view * more < least)
        regions.append(_Candidate(look.view.to_photo(box), np.sqrt(np.prod(look.view.scale)) / 2**size, peak))
    return regions


def _usual_sizes(look: Look) -> np.ndarray:
    """The least and the greatest size, in octaves, at which a glance will do."""
    assert look.glance is not None
    doubt = _hidden(look.found) * (_support(look.found) >= _WEAKEST_OBJECT)
    return look.glance.size_range + np.add(_SLACK, (-_SLACK_IF_HIDDEN * doubt, 0))


def _is_usual(look: Look, region: _Candidate) -> bool:
    least, most = _usual_sizes(look)
    return bool(least <= np.log2(np.sqrt(np.prod(look.view.scale)) / region.scale) <= most)


def _objects(detector: Detector, look: Look, framing: Framing) -> list[tuple[_Candidate, Instances]]:
    """The objects that the parts vote for, and their parts."""
    if not framing.object_size or look.found.objects is None:
        return []
    found, _ = merged(detector, [look])
    ids, boxes = np.asarray(found.object_ids), np.asarray(found.objects, float)
    whole = found.boxes if found.whole_boxes is None else found.whole_boxes
    found, objects = dataclasses.replace(found, boxes=whole, whole_boxes=None, object_ids=None), []
    for number, place in zip(*np.unique(ids, return_index=True), strict=True):
        if number and box_ops.area(box := boxes[place]) > 0:
            members = found[ids == number]
            objects.append((_Candidate(box, framing.object_size / framing.size_of(box), _support(members)), members))
    return objects


def _look_at(
    detector: Detector, photo: Photo, framing: Framing, candidate: _Candidate
) -> Generator[list[View], list[Look], Look | None]:
    """Shows an object as the training photos showed theirs, and again if its parts then put it elsewhere."""
    best, support, view = None, _WEAKEST_OBJECT, _view_of(photo, framing, candidate)
    for _ in range(_MOST_LOOKS):
        (look,) = yield [view]
        if not framing.object_size:
            return look._replace(object=Label("", view.crop))
        if not (voted := _objects(detector, look, framing)):
            break
        sought = candidate.box
        candidate, _ = max(voted, key=lambda own: own[0].support * _share(sought, own[0].box))
        found = instances.join([own for of, own in voted if of is candidate or _share(of.box, sought) > _COVERED])
        if _support(found) < _NO_WORSE * support:
            break
        best, support = look._replace(found=found, object=Label("", (*candidate.box.tolist(),))), _support(found)
        # While the object is still far too small, it seems hidden, and the votes are no guide to its size.
        if _hidden(found) > 0.5:
            candidate = next((own for own in _regions(look, framing)[:1] if not _is_usual(look, own)), candidate)
        view = _view_of(photo, framing, candidate)
        if box_ops.iou(np.array([view.crop]), np.array([look.view.crop]))[0, 0] > _SETTLED:
            break
    return best


def _view_of(photo: Photo, framing: Framing, candidate: _Candidate) -> View:
    """A crop of the model's own size, so that it compiles nothing new, in which the object has the usual one."""
    sizes, limits = box_ops.sizes(candidate.box), np.array([photo.width, photo.height])
    sizes = sizes.clip(sizes.max() / _LONGEST)
    extent = np.minimum(sizes * max(framing.size / candidate.scale / framing.size_of(np.r_[0, 0, sizes]), 1), limits)
    crop = box_ops.around(box_ops.centers(candidate.box).clip(extent / 2, limits - extent / 2), extent)
    size = framing.size_of(crop) * candidate.scale
    return framing.view(
        photo, (*crop.tolist(),), min(size, 2 * framing.size) if abs(size / framing.size - 1) > 0.2 else 0
    )


def _is_on(found: Instances, label: Label) -> np.ndarray:
    """Which parts lie on an object, or take it for a piece of their own."""
    box = np.array([label.box])
    claims = [(found.boxes, box), *([] if found.objects is None else [(box, found.objects)])]
    return np.any([np.all(abs(box_ops.centers(a - b)) <= box_ops.sizes(b) / 2, axis=-1) for a, b in claims], axis=0)


def _support(found: Instances) -> float:
    """The sum of each part's best score. Parts that are only inferred also turn up in scenes with no object."""
    best = np.zeros(found.parts.max(initial=0) + 1)
    np.maximum.at(best, found.parts, probabilities(found.scores) * (1 - found.occlusion) ** 2)  # type: ignore[operator]
    return float(best.sum())


def _hidden(found: Instances) -> float:
    """The share of `_support` that is lost to occlusion."""
    return 1 - _support(found) / (_support(dataclasses.replace(found, occlusion=np.zeros(len(found.scores)))) + 1e-9)


def _is_better(look: Look, glance: Look) -> bool:
    """A piece of a hidden object looks a little better enlarged, so a look must find more, the more of it is hidden."""
    assert look.object is not None
    hidden, rivals = _hidden(look.found), _support(glance.found[_is_on(glance.found, look.object)])
    return bool(hidden < _MOST_HIDDEN and _support(look.found) >= rivals * np.interp(hidden, (0, 0.5), _BETTER))


def _is_covered(box: np.ndarray, looks: Sequence[Look], share: float = _COVERED) -> bool:
    return sum(_share(box, look.object.box) for look in looks if look.object) > share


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
