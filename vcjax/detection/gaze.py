"""How a model looks at a photo: which views it takes, and what it sees of them."""

import dataclasses
import functools
import math
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, UInt8

from vcjax.backbones import Backbone, FeatureMap
from vcjax.config.resolving import Config
from vcjax.data import Example, Label, Photo
from vcjax.data.example import Box
from vcjax.detection import tiling
from vcjax.detection.objects import FITS, SAME_OBJECT
from vcjax.errors import InputError
from vcjax.features import programs
from vcjax.features.sight import Sight, joined, lattice, observe
from vcjax.features.views import CELL, OBJECT_SIDE, View
from vcjax.methods.asked import CROPPED_CELLS, UNCROPPED_CELLS

# A method is slow to compile and quick to run, unlike a backbone. So its maps are padded further, to so many cells.
_DECODED_STEP = 16


@dataclasses.dataclass(frozen=True)
class Gaze:
    """All that is static about looking.

    Attributes:
        sight: The layers. With the shape `square` they are several, between commas.
        size: The short side of a view; or with the shape `cells`, how many cells it has.
        cropped: Whether the model learned from views that are each one object.
        shape: A view keeps its aspect by its short `side`, and so does a `scene`, which is always a whole photo and is
            seen in tiles if it is large. Or it is stretched to some `cells`, or to a `square` that is also mirrored.
        search: The short sides at which to search for objects, whose boxes are then ignored.
        agreement: The IoU from which the search takes two parts' votes for one object.
        fits: How often it fits a box to the votes that agree. Above 1, it also stretches it to outlying parts.
        photographs: Whether the model is known to have learned from no drawings.
    """

    sight: Sight
    size: int
    cropped: bool
    shape: Literal["side", "scene", "cells", "square"] = "side"
    search: tuple[int, ...] = ()
    agreement: float = SAME_OBJECT
    fits: int = FITS
    photographs: bool = False

    def view(self, photo: Photo, crop: Box | None = None, size: float | None = None) -> View:
        if self.shape == "cells":
            return view_in_cells(photo, crop, self.size)
        if self.shape == "square":
            return View.warped(photo, crop, self.size)
        if self.shape == "scene":
            return View.of(photo, crop, size or self.size, most_cells=tiling.MOST_CELLS)
        return View.of(photo, crop, size or self.size)

    def framed(self, example: Example) -> list[Label]:
        """The objects whose given boxes are looked at."""
        whole = self.search or self.shape == "scene"
        return [label for label in example.objects if not (whole or label.ignore)]

    def views(self, example: Example) -> list[View]:
        """A view of each `framed` object, or of the whole photo."""
        crops: list[Box | None] = [label.box for label in self.framed(example)]
        return [self.view(example.photo, crop) for crop in crops or [None]]

    def see(self, backbone: Backbone, images: UInt8[Array, "n height width 3"], sizes: Int[Array, "n 2"]) -> FeatureMap:
        """The features of rendered views, padded to one shape."""
        if self.shape == "square":
            side = round(self.size * backbone.zoom)
            return _see_both_sides(backbone, images[:, :side, :side], tuple(self.sight.layer.split(",")))
        tiled = self.shape == "scene" and tiling.is_large(backbone, images)
        return _observe(backbone, images, sizes, self.sight, tiled)


def asked_gaze(config: Config, backbone: Backbone, layer: str | None = None) -> Gaze:
    """The gaze of the probe, which takes one layer, or of the graph, for which `backbone.layer` may list several."""
    layer = layer or config.backbone.layer or config.detection_method.layers.get(config.backbone.name, "")
    if config.method == "probe":
        cells, search = (UNCROPPED_CELLS, config.scale.sides) if config.scale.search else (CROPPED_CELLS, ())
        return Gaze(Sight(layer or backbone.layer), cells, True, "cells", search)
    require_framing(config)
    named = [name.strip() for name in layer.split(",") if name.strip()] or backbone.layers[-4:]
    for name in named:
        backbone.lattice(name)  # It names the layers there are, if this is not one.
    return Gaze(Sight(",".join(name for name in backbone.layers if name in named)), OBJECT_SIDE, True, "square")


def require_framing(config: Config) -> None:
    if config.method == "aog" and config.scale.search:
        raise InputError("method=aog needs cropped objects or object boxes. With scale.search, use method=probe.")


def view_in_cells(photo: Photo, crop: Box | None, cells: int) -> View:
    """A crop in at most so many cells, with about its own aspect."""
    x0, y0, x1, y1 = crop = View.of(photo, crop).crop
    rows = int(np.clip(round(math.sqrt(cells * (y1 - y0) / (x1 - x0))), 2, cells // 2))
    height, width = rows * CELL, cells // rows * CELL
    return View(photo, crop, (height, width), (width / (x1 - x0), height / (y1 - y0)))


@programs.kept("sight", "tiled")
def _observe(backbone: Backbone, images: Array, sizes: Array, sight: Sight, tiled: bool) -> FeatureMap:
    features = (tiling.observe_in_tiles if tiled else observe)(backbone, images, sizes, sight)
    step = max(round(_DECODED_STEP * CELL / features.lattice.stride), 1)
    return _widened(features, *(-(-length // step) * step for length in features.valid.shape[1:]))


def _widened(features: FeatureMap, rows: int, columns: int) -> FeatureMap:
    def widen(maps: Array) -> Array:
        return jnp.pad(maps, [(0, 0), (0, rows - maps.shape[1]), (0, columns - maps.shape[2]), (0, 0)][: maps.ndim])

    own = jax.tree.map(widen, dataclasses.replace(features, overview=None))
    return dataclasses.replace(own, overview=features.overview and _widened(features.overview, rows // 2, columns // 2))


@functools.partial(jax.jit, static_argnames="layers")
def _see_both_sides(backbone: Backbone, images: Array, layers: tuple[str, ...]) -> FeatureMap:
    """A chain of layers, each the `overview` of the last, whose `detail` is the same layer of the mirror image."""
    sizes, chain = np.tile(np.array(images.shape[1:3], np.int32), (2 * len(images), 1)), None
    maps, _ = joined(backbone, jnp.concatenate([images, images[:, :, ::-1]]), sizes, layers)
    for layer in reversed(layers):
        plain, mirrored = jnp.split(maps[layer], 2)
        chain = FeatureMap(plain, jnp.ones(plain.shape[:3], bool), lattice(backbone, layer), mirrored, chain)
    assert chain is not None
    return chain
