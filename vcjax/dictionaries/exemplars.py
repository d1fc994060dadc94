"""A few small patches of the training photos for each concept, which a model keeps for its explanations."""

from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from vcjax.concepts import Dictionary
from vcjax.detection import storage
from vcjax.dictionaries import patches, ranking, responses
from vcjax.dictionaries.sampling import spread
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import Lattice

Patches = UInt8[np.ndarray, "concepts patches side side 3"]

FILE = storage.PATCHES
_PER_CONCEPT = 3
_SIDE = 48
_WIDEST_FIELD = 100  # A deep cell sees much of the photo, but describes what is near it.
_MOST_VIEWS = 200


def nearest_patches(extractor: Extractor, dictionary: Dictionary, views: Sequence[View]) -> Patches:
    """Each concept's nearest patch in each of the views that match it best."""
    views, nearest = spread(views, _MOST_VIEWS), ranking.Leaderboard(_PER_CONCEPT)
    for index, view in enumerate(views):
        distances = responses.distances(dictionary, extractor.read(view))
        nearest.offer_best(-distances.reshape(-1, len(dictionary)), ranking.places(index, distances.shape[:2]).ravel())
    places = nearest.best()[1].take(range(_PER_CONCEPT), axis=1, mode="wrap")
    lattice = extractor.lattice()
    lattice = Lattice(lattice.stride, min(lattice.receptive_field, _WIDEST_FIELD))
    return patches.cut(views, lattice, places.ravel(), _SIDE).reshape(*places.shape, _SIDE, _SIDE, 3)


def save(folder: Path, exemplars: Patches) -> None:
    """Writes one sheet, with 16 concepts to a row."""
    padded = np.pad(exemplars, [(0, -len(exemplars) % 16)] + [(0, 0)] * 4)
    grid = padded.reshape(-1, 16 * _PER_CONCEPT, _SIDE, _SIDE, 3).swapaxes(1, 2)
    Image.fromarray(grid.reshape(len(grid) * _SIDE, -1, 3)).save(folder / FILE, quality=85)


def load(file: IO[bytes]) -> Patches:
    with Image.open(file) as sheet:
        grid = np.asarray(sheet).reshape(-1, _SIDE, 16 * _PER_CONCEPT, _SIDE, 3)
    return grid.swapaxes(1, 2).reshape(-1, _PER_CONCEPT, _SIDE, _SIDE, 3)
