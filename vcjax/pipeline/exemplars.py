"""A few small patches of the training photos for each concept, which a model keeps for its explanations."""

import collections
from collections.abc import Sequence
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import UInt8
from PIL import Image

from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.geometry import boxes as box_ops
from vcjax.pipeline.features import Extractor
from vcjax.pipeline.progress import track
from vcjax.pipeline.views import View

Patches = UInt8[np.ndarray, "concepts patches side side 3"]

FILE = "patches.jpg"
_PER_CONCEPT = 3
_SIDE = 48
_WIDEST_FIELD = 100  # A transformer's cell sees the whole photo, but describes what is near it.
_MOST_VIEWS = 200


def nearest_patches(extractor: Extractor, dictionary: Dictionary, views: Sequence[View]) -> Patches:
    """Each concept's nearest patch in each of the views that match it best."""
    views = views[:: -(-len(views) // _MOST_VIEWS)]
    distances, cells = np.zeros((len(views), len(dictionary))), np.zeros((len(views), len(dictionary), 2))
    for indices, features in extractor.batches(views):
        best = jax.device_get(_best_cells(dictionary, features))
        distances[indices], cells[indices] = (field[: len(indices)] for field in best)
    wanted = collections.defaultdict(list)
    for (rank, concept), view in np.ndenumerate(np.argsort(distances, axis=0)[:_PER_CONCEPT]):
        wanted[view].append((concept, rank))

    lattice = extractor.lattice()
    patches = np.zeros((len(dictionary), _PER_CONCEPT, _SIDE, _SIDE, 3), np.uint8)
    for view, slots in track(wanted.items(), "Cutting example patches"):
        image = Image.fromarray(views[view].render())
        for concept, rank in slots:
            box = box_ops.around(lattice.to_pixels(cells[view, concept]), min(lattice.receptive_field, _WIDEST_FIELD))
            patches[concept, rank] = image.crop(tuple(box.round())).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)
    return patches


def save(folder: Path, patches: Patches) -> None:
    """Writes one sheet, with 16 concepts to a row."""
    padded = np.pad(patches, [(0, -len(patches) % 16)] + [(0, 0)] * 4)
    grid = padded.reshape(-1, 16 * _PER_CONCEPT, _SIDE, _SIDE, 3).swapaxes(1, 2)
    Image.fromarray(grid.reshape(len(grid) * _SIDE, -1, 3)).save(folder / FILE, quality=85)


def load(folder: Path) -> Patches:
    with Image.open(folder / FILE) as sheet:
        grid = np.asarray(sheet).reshape(-1, _SIDE, 16 * _PER_CONCEPT, _SIDE, 3)
    return grid.swapaxes(1, 2).reshape(-1, _PER_CONCEPT, _SIDE, _SIDE, 3)


@jax.jit
def _best_cells(dictionary: Dictionary, features: FeatureMap) -> tuple[jax.Array, jax.Array]:
    """Each concept's least distance in each view, and that cell's (column, row)."""
    distances = jnp.where(features.valid[..., None], dictionary.distances(features.values), jnp.inf)
    flat = distances.reshape(len(distances), -1, len(dictionary))
    return flat.min(axis=1), jnp.stack(jnp.divmod(flat.argmin(axis=1), distances.shape[2])[::-1], axis=-1)
