"""Everything that the browser and the figures show of a dictionary. Its size does not grow with the photos."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import scipy.ndimage
from jaxtyping import Float, Int, UInt8

from vcjax.concepts import Dictionary, codes
from vcjax.dictionaries import census, objectness, patches, responses, scoring
from vcjax.dictionaries.sampling import spread
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.geometry import Lattice

MOST_COVERS = 400
MOST_SCORED = 500


@dataclasses.dataclass(frozen=True)
class Portrait:
    """What a concept or a single filter responds to (Figs. 6 and 8).

    Attributes:
        patches: Its best patches, best first, each from a different photo.
        names: Those photos.
        scores: Its response to those patches: minus the squared distance, for a concept.
        mean: The mean colour of its best `Atlas.averaged` patches, from 0 to 255.
        edges: The mean strength of their edges.
    """

    patches: UInt8[np.ndarray, "n side side 3"]
    names: tuple[str, ...]
    scores: Float[np.ndarray, " n"]
    mean: Float[np.ndarray, "side side 3"]
    edges: Float[np.ndarray, "side side"]


@dataclasses.dataclass(frozen=True)
class Cover:
    """The nearest concept to each cell of one view (Fig. 7)."""

    view: View
    concepts: Int[np.ndarray, "rows columns"]


@dataclasses.dataclass(frozen=True, repr=False)
class Atlas:
    """A dictionary, as seen on some photos. A concept's cells are those that are nearest to it.

    Attributes:
        dictionary: The concepts.
        backbone: The network and layer whose features they cluster.
        lattice: Where that layer's cells are. A patch is a cell's receptive field.
        views: How many pictures were surveyed: one for each photo, or for each object that has a box.
        sizes: Each concept's share of all cells.
        tightness: The mean cosine of its cells with it.
        photos: The share of photos in which it has a cell.
        places: The share of pictures in which it has each place, when all are stretched to one frame. Smoothed.
        objectness: From 0 for background to 1 for the object. It is a guess, and uses no labels.
        portraits: What each concept responds to.
        filters: The channel in which each concept stands out most from the others.
        filter_portraits: What each of those channels responds to.
        averaged: How many patches are in a mean: 500, or a hundredth of the cells if that is fewer.
        curve: How many concepts fire at each threshold (Fig. 16).
        covers: The concepts of up to 400 pictures.
        parts: How well each concept detects each part, on up to 500 pictures. None if there are no labels.
        cells: How many cells the pictures have.
        clustered: How many of them the dictionary was learned from: 0 if it came from another run.
    """

    dictionary: Dictionary
    backbone: str
    lattice: Lattice
    views: int
    sizes: Float[np.ndarray, " concepts"]
    tightness: Float[np.ndarray, " concepts"]
    photos: Float[np.ndarray, " concepts"]
    places: Float[np.ndarray, "concepts rows columns"]
    objectness: Float[np.ndarray, " concepts"]
    portraits: tuple[Portrait, ...]
    filters: Int[np.ndarray, " concepts"]
    filter_portraits: dict[int, Portrait]
    averaged: int
    curve: codes.FiringCurve
    covers: tuple[Cover, ...]
    parts: scoring.PartScores | None
    cells: int = 0
    clustered: int = 0


def survey(
    views: Sequence[View],
    extractor: Extractor,
    dictionary: Dictionary,
    border: int,
    labelled: scoring.Labelled = (),
    parts: Sequence[str] = (),
) -> Atlas:
    """Looks at `views`, and scores the concepts on the `labelled` ones. No patch is centred in the `border` pixels."""
    centers = np.asarray(dictionary.centers)
    filters = np.argmax(centers - centers.mean(axis=0), axis=1)
    channels = np.unique(filters)
    counted = census.take(views, extractor, dictionary, channels, border)

    scores, shown = counted.nearest.best()
    averaged = counted.best.best(max(int(counted.curve.cells[0, 0]) // 100, 1))[1]
    pixels, means = patches.collect(views, extractor.lattice(), shown.ravel(), averaged)
    portraits = [
        Portrait(pixels, tuple(views[index].photo.name for index in places["view"]), score, mean[..., :3], mean[..., 3])
        for pixels, places, score, mean in zip(np.split(pixels, len(shown)), shown, scores, means, strict=True)
    ]
    covers = [
        Cover(view, responses.distances(dictionary, extractor.read(view)).argmin(axis=2))
        for view in spread(views, MOST_COVERS)
    ]
    labelled = spread(labelled, MOST_SCORED)
    return Atlas(
        dictionary=dictionary,
        backbone=f"{extractor.backbone.name} {extractor.layer}",
        lattice=extractor.lattice(),
        views=len(views),
        sizes=counted.cells / counted.cells.sum(),
        tightness=counted.cosines / counted.cells.clip(1),
        photos=counted.photos,
        places=scipy.ndimage.gaussian_filter(counted.places, 0.6, axes=(1, 2)),
        objectness=objectness.guess([cover.concepts for cover in covers], len(dictionary)),
        portraits=tuple(portraits[: len(dictionary)]),
        filters=filters,
        filter_portraits=dict(zip(channels.tolist(), portraits[len(dictionary) :], strict=True)),
        averaged=averaged.shape[1],
        curve=counted.curve,
        covers=tuple(covers),
        parts=scoring.score_concepts(labelled, extractor, dictionary, parts) if labelled else None,
        cells=int(counted.cells.sum()),
    )
