"""Folds that keep near-duplicates together, such as frames of a video: one is no test of a model that saw the other."""

import collections
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from vcjax.data import Example, Photo
from vcjax.features import batching
from vcjax.runtime.progress import track

_SIDE = 12  # So coarse that a small shift, or a moving thing, changes little.
_ALIKE = 0.85  # The correlation of two thumbnails. A shift by a twentieth leaves about 0.9; other scenes have 0.5.
_NEIGHBOURS = 64
_ROWS_AT_ONCE = 256
_LARGEST_SHARE = 0.7  # A larger group would leave too little to learn from.

Link = tuple[float, int, int]


class Folds(NamedTuple):
    """The fold of each photo that has one, by its index; the `groups`; and whether most photos are a single group."""

    of: dict[int, int]
    groups: list[list[int]]
    is_one_scene: bool


def deal(examples: Sequence[Example], count: int) -> Folds:
    """At most `count` folds of whole groups, about equal in size, with each part spread among them.

    A group is in no fold if the rest of the photos would then lack a part. There are none unless two have labels.
    """
    if not count:
        return Folds({}, [], False)
    grouped, is_one_scene = groups([example.photo for example in examples], math.ceil(len(examples) / count))
    parts = [count_labels([examples[index] for index in group])[1] for group in grouped]
    total = sum(parts, collections.Counter())
    rarest = [min((total[part] for part in own), default=len(examples)) for own in parts]
    folds: list[list[int]] = [[] for _ in range(count)]
    held = [collections.Counter[str]() for _ in folds]
    for at in sorted(range(len(grouped)), key=lambda at: (-len(grouped[at]), rarest[at])):
        crowding = {
            number: sum(own[part] / total[part] for part in parts[at]) / max(len(parts[at]), 1)
            + len(fold) / len(examples)
            for number, (own, fold) in enumerate(zip(held, folds, strict=True))
            if all(own[part] + more < total[part] for part, more in parts[at].items())
        }
        if crowding:
            emptiest = min(crowding, key=crowding.__getitem__)
            folds[emptiest] += grouped[at]
            held[emptiest] += parts[at]
    folds = [fold for fold in folds if fold] if sum(map(bool, held)) > 1 else []
    return Folds({index: number for number, fold in enumerate(folds) for index in fold}, grouped, is_one_scene)


def count_labels(examples: Sequence[Example]) -> tuple[collections.Counter[str], collections.Counter[str]]:
    """How many labels each part has, and in how many photos."""
    names = [[label.name for label in example.parts if not label.ignore] for example in examples]
    return collections.Counter(n for own in names for n in own), collections.Counter(n for own in names for n in {*own})


def groups(photos: Sequence[Photo], piece: int) -> tuple[list[list[int]], bool]:
    """The indices of each group of near-duplicates, and whether most photos are a single group.

    Such a group is cut into pieces of at most `piece` photos, where they are least alike. Exact copies stay together.
    """
    thumbnails = np.stack([*track(batching.prefetch(_thumbnail, photos), "Comparing photos", len(photos))])
    copy_of = {photo.digest: index for index, photo in enumerate(photos)}
    copies = [(np.inf, index, copy_of[photo.digest]) for index, photo in enumerate(photos)]
    links = sorted([*copies, *_links(thumbnails)], reverse=True)
    joined = _join(links, len(photos), len(photos))
    is_one_scene = len(photos) > 1 and max(map(len, joined)) > _LARGEST_SHARE * len(photos)
    return _join(links, len(photos), piece) if is_one_scene else joined, is_one_scene


def _thumbnail(photo: Photo) -> np.ndarray:
    small = np.asarray(Image.fromarray(photo.read()).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR), np.float32)
    small = small - small.mean((0, 1))
    return small / max(float(np.linalg.norm(small)), 1e-6)


def _links(thumbnails: np.ndarray) -> Iterator[Link]:
    """Pairs of alike photos, after their likeness. One of them may be mirrored or turned."""
    flat = thumbnails.reshape(len(thumbnails), -1)
    for start in range(0, len(flat), _ROWS_AT_ONCE):
        some = thumbnails[start : start + _ROWS_AT_ONCE]
        turned = (np.rot90(side, turns, (1, 2)) for side in (some, some[:, :, ::-1]) for turns in range(4))
        for index, likeness in enumerate(np.max([own.reshape(len(some), -1) @ flat.T for own in turned], 0), start):
            alike = np.flatnonzero(likeness > _ALIKE)
            yield from ((likeness[other], index, other) for other in alike[np.argsort(-likeness[alike])[:_NEIGHBOURS]])


def _join(links: Sequence[Link], count: int, most: int) -> list[list[int]]:
    """Single linkage, strongest link first, up to a size."""
    numbers, members = np.arange(count), {index: [index] for index in range(count)}
    for likeness, first, second in links:
        kept, merged = sorted([numbers[first], numbers[second]], key=lambda number: -len(members[number]))
        if kept != merged and (likeness == np.inf or len(members[kept]) + len(members[merged]) <= most):
            numbers[members[merged]] = kept
            members[kept] += members.pop(merged)
    return sorted(map(sorted, members.values()))
