"""The patches of photo behind cells, and their means (Figs. 6 and 8). Each view is decoded once."""

from collections.abc import Sequence

import numpy as np
import scipy.ndimage
import scipy.sparse
from jaxtyping import Float, UInt8
from PIL import Image

from vcjax.features import batching
from vcjax.features.views import View
from vcjax.geometry import Lattice
from vcjax.runtime.progress import track

PATCH_PIXELS = 72
MEAN_PIXELS = 40  # A mean of hundreds of patches has no finer detail.
_OUTSIDE = (128, 128, 128, 0)  # The colour and edge strength beyond a view's border.


def collect(
    views: Sequence[View], lattice: Lattice, shown: np.ndarray, averaged: np.ndarray
) -> tuple[UInt8[np.ndarray, "shown side side 3"], Float[np.ndarray, "detectors side side 4"]]:
    """The patches at the places `shown`, and the mean colour and edge strength of those in each row of `averaged`."""
    patches = np.empty((len(shown), PATCH_PIXELS, PATCH_PIXELS, 3), np.uint8)
    sums = np.zeros((len(averaged), MEAN_PIXELS * MEAN_PIXELS * 4), np.float32)
    count, averaged = averaged.shape[1], averaged.ravel()
    shown_in, averaged_in = _by_view(shown), _by_view(averaged)
    needed = sorted(shown_in.keys() | averaged_in.keys())
    rendered = batching.prefetch(lambda index: (index, views[index].render()), needed)
    for index, pixels in track(rendered, "Cutting out patches", len(needed)):
        if (slots := shown_in.get(index)) is not None:
            patches[slots] = _cut(pixels, lattice, shown[slots], PATCH_PIXELS)
        if (slots := averaged_in.get(index)) is not None:
            # A cell is among the best of several detectors, so it is cut once, and a sparse product hands it round.
            cells, cell_of = np.unique(averaged[slots].view(np.int64), return_inverse=True)
            detectors, detector_of = np.unique(slots // count, return_inverse=True)
            pieces = _cut(np.dstack([pixels, _edges(pixels)]), lattice, cells.view(averaged.dtype), MEAN_PIXELS)
            takes = scipy.sparse.csr_array((np.ones(len(slots), np.float32), (detector_of, cell_of)))
            sums[detectors] += takes @ pieces.reshape(len(cells), -1).astype(np.float32)
    return patches, sums.reshape(-1, MEAN_PIXELS, MEAN_PIXELS, 4) / count


def cut(views: Sequence[View], lattice: Lattice, places: np.ndarray, side: int) -> UInt8[np.ndarray, "n side side 3"]:
    """Just the patches at some places."""
    patches = np.empty((len(places), side, side, 3), np.uint8)
    for index, slots in track(_by_view(places).items(), "Cutting out patches"):
        patches[slots] = _cut(views[index].render(), lattice, places[slots], side)
    return patches


def _by_view(places: np.ndarray) -> dict[int, np.ndarray]:
    order = np.argsort(places["view"], kind="stable")
    views, starts = np.unique(places["view"][order], return_index=True)
    return dict(zip(views.tolist(), np.split(order, starts[1:]), strict=True))


def _edges(pixels: UInt8[np.ndarray, "height width 3"]) -> UInt8[np.ndarray, "height width"]:
    """Sobel's gradient of the intensity. A step from black to white gives 255."""
    gradient = scipy.ndimage.generic_gradient_magnitude(pixels.mean(axis=2, dtype=np.float32), scipy.ndimage.sobel)
    return np.minimum(gradient / 4, 255).astype(np.uint8)


def _cut(pixels: np.ndarray, lattice: Lattice, places: np.ndarray, side: int) -> UInt8[np.ndarray, "n side side _"]:
    """The receptive fields of cells, scaled to `side` pixels."""
    zoom = side / lattice.receptive_field
    height, width = (round(length * zoom) for length in pixels.shape[:2])
    canvas = np.empty((height + 2 * side, width + 2 * side, pixels.shape[2]), np.uint8)
    canvas[:] = _OUTSIDE[: pixels.shape[2]]
    # Band by band, since Pillow would take a fourth one for transparency.
    for band, values in enumerate(np.moveaxis(pixels, 2, 0)):
        canvas[side:-side, side:-side, band] = Image.fromarray(values).resize((width, height), Image.Resampling.HAMMING)
    top, left = (np.rint(lattice.to_pixels(places[axis]) * zoom + side / 2).astype(int) for axis in ("row", "column"))
    return np.lib.stride_tricks.sliding_window_view(canvas, (side, side, pixels.shape[2]))[top, left, 0]
