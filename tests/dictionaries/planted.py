"""Views whose features are known: a stand-in for the backbone that reads each cell's colour."""

import types

import numpy as np

from vcjax.data import Photo
from vcjax.features.views import View
from vcjax.geometry import Lattice

COLORS = np.array([[250, 10, 10], [10, 250, 10], [10, 10, 250], [200, 200, 10]])


class ColorExtractor:
    layer = "color"
    backbone = types.SimpleNamespace(name="planted", checksum="planted")

    def lattice(self):
        return Lattice(16, 16)

    def channels(self):
        return 3

    def shape(self, view):
        return self.lattice().shape(*view.size)

    def read(self, view):
        return view.render()[8::16, 8::16].astype(np.float16)


def view_of(cells, name="photo"):
    """A view in which each cell is a flat square of one colour."""
    pixels = np.uint8(cells).repeat(16, axis=0).repeat(16, axis=1)
    return View.of(Photo.from_array(pixels, name), side=min(pixels.shape[:2]))


def noisy_views(count, seed=0):
    rng = np.random.default_rng(seed)
    maps = [COLORS[rng.integers(len(COLORS), size=(6, rng.integers(6, 10)))] for _ in range(count)]
    return [view_of((cells + rng.normal(0, 8, cells.shape)).clip(0, 255), f"{n}.png") for n, cells in enumerate(maps)]


def unit(x):
    x = np.asarray(x, float)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)
