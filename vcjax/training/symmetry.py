"""Whether photos may be turned and mirrored, and which parts change places in a mirror. No part's name is read.

A mirrored photo's labels fit the layout and the looks of the other photos under only one pairing of the parts.
"""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vcjax import learned_votes
from vcjax.geometry import boxes as box_ops
from vcjax.methods import scenes
from vcjax.methods.scenes import Scene

FEWEST_PHOTOS, MOST_FRAMES, MOST_TURNED = 3, 24, 6
_MOST_STRANGENESS = 1.2  # Of turned parts, over that of mirrored ones.

_NEIGHBOURS = 4
_WEIGHTS = np.array([1, 1, 6]) / 8  # Of a label's misfit across, down, and in looks.
_WORST = 6.0  # In typical misfits: that of a missing label, and the most that any counts.
_ALIKE = 1.2  # Mirrored twins look at most so much less like each other than like themselves.
_SURE = 1.5  # Standard errors.
_ASYMMETRIC = 2.5  # A part's misfit in a mirror, over its own, from which mirrored photos are unlike any real one.


@dataclasses.dataclass(frozen=True)
class Symmetry:
    """`twins` has the part that each becomes in a mirror, but for those of which that is unknown."""

    twins: Mapping[str, str] = dataclasses.field(default_factory=dict)
    turn: bool = False

    def describe(self, parts: Sequence[str]) -> str:
        if not self.twins:
            return "Photos are turned, but not mirrored." if self.turn else "Photos are neither mirrored nor turned."
        swaps = [f"{name} with {twin}" for name, twin in self.twins.items() if parts.index(name) < parts.index(twin)]
        unknown = [name for name in parts if name not in self.twins]
        return f"Photos are mirrored{' and turned' * self.turn}, which swaps {', '.join(swaps) or 'no parts'}" + (
            f"; too little says what becomes of {', '.join(unknown)}, so mirrors do not teach those."
            if unknown
            else "."
        )


class _Objects(NamedTuple):
    """Each part's place on each object, as a complex number, and its mean unit feature. A missing one is NaN."""

    places: np.ndarray
    looks: np.ndarray
    photos: np.ndarray


def turns_well(plain: Sequence[Scene], mirrored: Sequence[Scene], turned: Sequence[Scene]) -> bool:
    """Whether a turned part looks about as like that part as a mirrored one, as cells do, or an animal from above."""
    known = [_on_labels(scene) for scene in plain]

    def strangeness(views: Sequence[Scene]) -> float:
        total = 1e-6
        for index, (cells, parts) in enumerate(map(_on_labels, views[: len(turned)])):
            others, theirs = map(np.concatenate, zip(*known[:index], *known[index + 1 :], strict=True))
            total += 1 - np.max(cells @ others.T * (parts @ theirs.T), axis=-1).mean()
        return total

    return bool(strangeness(turned) < _MOST_STRANGENESS * strangeness(mirrored))


def twins(plain: Sequence[Scene], mirrored: Sequence[Scene], turn: bool) -> dict[int, int]:
    """The number of the part that each becomes, where the evidence says. `mirrored` labels keep their numbers."""
    known, flipped = _objects(plain), _objects(mirrored)
    if len({*known.photos} & {*flipped.photos}) < FEWEST_PHOTOS:
        return {}
    own, other = _misfits(known, known, turn), _misfits(flipped, known, turn)
    parts = np.arange(known.places.shape[1])
    same, scale = own[:, :, parts, parts], np.ones(3)
    for nearest in (np.indices(same.shape[:2])[1], None):  # The typical misfit to any object, and then to near ones.
        nearest = _costs(own / scale, known)[1] if nearest is None else nearest
        misfits = np.take_along_axis(same, nearest[..., None, None], 1).reshape(-1, 3)
        scale = np.nan_to_num(misfits).sum(0) / np.isfinite(misfits).sum(0).clip(1) + 1e-4
    usual, costs = _costs(own / scale, known)[0], _costs(other / scale, flipped)[0]
    unlike = np.ma.masked_invalid(other[..., 2]).min(1).mean(0).filled(np.nan)

    evidence, has = [], np.isfinite(flipped.places)
    for a, b in itertools.combinations(parts.tolist(), 2):
        if unlike[a, b] + unlike[b, a] < _ALIKE * (unlike[a, a] + unlike[b, b]):
            gains = (costs[:, a, a] + costs[:, b, b] - costs[:, a, b] - costs[:, b, a])[has[:, a] | has[:, b]]
            evidence.append((_certainty(gains), a, b))
    found, doubted = dict[int, int](), set[int]()
    for certainty, a, b in sorted(evidence, reverse=True):
        if a not in found and b not in found and certainty > -_SURE:
            is_sure = certainty > _SURE or any(_follow(known.places, a, b, *pair) for pair in found.items())
            found |= {a: b, b: a} if is_sure else {}
            doubted |= {a, b}
    found = {part: part for part in parts.tolist() if part not in doubted} | found
    judged = [part for part in found if has[:, part].sum() >= 2 * FEWEST_PHOTOS]
    misfit = {part: costs[:, part, found[part]].sum() / has[:, part].sum() for part in judged}
    mean = usual[:, parts, parts].sum(0) / np.isfinite(known.places).sum(0).clip(1)
    return {} if any(misfit[part] > _ASYMMETRIC * max(mean[part], 0.5) for part in judged) else found


def _certainty(gains: np.ndarray) -> float:
    """Their mean, in standard errors."""
    return gains.mean() / (gains.std() + 1e-9) * (len(gains) - 1) ** 0.5 if len(gains) else 0.0


def _follow(places: np.ndarray, a: int, b: int, first: int, second: int) -> bool:
    """Whether two parts each keep nearer to one of two twins, as hooves do to knees. A mirror keeps such distances."""
    a, b, first, second = places[:, [a, b, first, second]].T
    gains = abs(a - second) + abs(b - first) - abs(a - first) - abs(b - second)
    return _certainty(gains[np.isfinite(gains)]) > 2 * _SURE


def _on_labels(scene: Scene) -> tuple[np.ndarray, np.ndarray]:
    """The unit features of the cells on labels, and which parts each lies on."""
    parts = scenes.on_parts(scene, 1)
    return scenes.unit(scene.read())[parts.any(-1)], parts[parts.any(-1)]


def _objects(views: Sequence[Scene]) -> _Objects:
    rows = []
    for scene in views:
        labels, features = scene.labels, np.asarray(scene.cells().features)
        on, centers = learned_votes.on_labels(labels, scene.shape), box_ops.centers(labels.boxes) @ [1, 1j]
        owners = np.unique(labels.objects, axis=0, return_inverse=True)[1].ravel()
        for owner in {*owners[on.any((0, 1))]}:
            places, looks = (
                np.full(len(scene.labelled), np.nan, complex),
                np.full((len(scene.labelled), features.shape[-1]), np.nan),
            )
            for part in {*labels.parts[(owners == owner) & on.any((0, 1))]}:
                chosen = (owners == owner) & (labels.parts == part)
                places[part], looks[part] = (
                    centers[chosen].mean(),
                    scenes.unit(features[on[..., chosen].any(-1)].mean(0)),
                )
            places -= np.nanmean(places)
            rows.append((places / np.sqrt(np.nanmean(abs(places) ** 2) + 1e-9), looks, scene.photo))
    rows = rows[:: -(-len(rows) // (2 * MOST_FRAMES)) or 1]
    return _Objects(*(np.array([row[column] for row in rows]) for column in range(3)))


def _misfits(objects: _Objects, known: _Objects, turn: bool) -> np.ndarray:
    """By object, known object and the parts of each: the squared way across and down, and the distance in looks."""
    looks = 1 - np.einsum("apd,bqd->abpq", objects.looks, known.looks, optimize=True)
    looks[objects.photos[:, None] == known.photos] = np.nan

    def ways(turns: np.ndarray) -> np.ndarray:
        return (objects.places[:, None] * turns[..., None])[..., None] - known.places[:, None]

    turns = np.exp(2j * np.pi * np.arange(36 if turn else 1) / 36)
    fits = [np.nan_to_num(np.fmin.reduce(abs(ways(own)) ** 2 + looks, axis=-1)).sum(-1) for own in turns]
    best = ways(turns[np.argmin(fits, axis=0)]) + 0 * looks
    return np.stack([best.real**2, best.imag**2, looks], axis=-1)


def _costs(misfits: np.ndarray, objects: _Objects) -> tuple[np.ndarray, np.ndarray]:
    """How badly each object's label fits as each part, on the known objects that are nearest under any pairing."""
    costs = np.fmin(misfits, _WORST) @ _WEIGHTS * np.isfinite(objects.places)[:, None, :, None]
    nearest = np.argsort(costs.min(-1).sum(-1), axis=1)[:, : min(_NEIGHBOURS, len(objects.photos) - 1)]
    return np.take_along_axis(costs, nearest[..., None, None], 1).mean(1), nearest
