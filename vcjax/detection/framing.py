"""Which views a model takes of a photo, and at what size."""

import dataclasses
import math
from typing import Literal

import numpy as np

from vcjax.backbones import Backbone
from vcjax.config.resolving import Config
from vcjax.data import Example, Label, Photo
from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.features.views import CELL, MAX_CELLS, STEP, View
from vcjax.geometry import boxes as box_ops
from vcjax.methods.asked import CROPPED_CELLS, GRAPH_SIDE, UNCROPPED_CELLS


@dataclasses.dataclass(frozen=True)
class Framing:
    """Lengths are in the pixels of a view.

    Attributes:
        size: What `measure` gives of a view.
        measure: A view's `short` side; the side of a square of its `area`; or of the `square` it is stretched to.
        crops: Whether the model learned from views that its objects fill, so that given object boxes are cropped to.
        most_cells: A larger view is shrunk.
        object_size: What `measure` gives of the usual object, or 0 if the model knows none.
        search: The short sides at which to search for objects, whose given boxes are then ignored.
        step: As in `View.in_cells`.
    """

    size: float
    measure: Literal["short", "area", "square"] = "short"
    crops: bool = True
    most_cells: int = MAX_CELLS
    object_size: float = 0
    search: tuple[int, ...] = ()
    step: int = STEP

    def size_of(self, box: Box | np.ndarray) -> float:
        sides = box_ops.sizes(np.array(box, float)).clip(1e-3)
        return float(sides.min() if self.measure == "short" else math.sqrt(sides.prod()))

    def describe(self) -> str:
        return (
            f"{round((self.size / CELL) ** 2)} cells each"
            if self.measure == "area"
            else f"a short side of {self.size:g} pixels"
        )

    def view(self, photo: Photo, crop: Box | None = None, size: float | None = None) -> View:
        """A crop, or the whole photo, at the model's own size or another."""
        size = size or self.size
        if self.measure == "square":
            return View.warped(photo, crop, round(size))
        if self.measure == "area":
            return View.in_cells(photo, crop, int(np.clip(round((size / CELL) ** 2), 4, self.most_cells)), self.step)
        return View.of(photo, crop, size, most_cells=self.most_cells)

    def given(self, example: Example) -> list[Label]:
        """The objects whose given boxes are looked at."""
        return [label for label in example.objects if self.crops and not (self.search or label.ignore)]


def of_asked(config: Config) -> Framing:
    """The probe's or the graph's. Neither searches: the probe spends more cells on a photo instead."""
    if config.method == "probe":
        cells = UNCROPPED_CELLS if config.scale.search else CROPPED_CELLS
        return Framing(CELL * math.sqrt(cells), "area", crops=not config.scale.search, step=1)
    if config.scale.search:
        raise InputError("method=aog needs cropped objects or object boxes. With scale.search, use method=probe.")
    return Framing(GRAPH_SIDE, "square")


def asked_layer(config: Config, backbone: Backbone, layer: str = "") -> str:
    """The probe takes one layer. For the graph, `backbone.layer` may list several between commas."""
    layer = layer or config.backbone.layer or config.detection_method.layers.get(config.backbone.name, "")
    if config.method == "probe":
        return layer or backbone.layer
    named = [name.strip() for name in layer.split(",") if name.strip()] or backbone.layers[-4:]
    for name in named:
        backbone.lattice(name)  # It names the layers there are, if this is not one.
    return ",".join(name for name in backbone.layers if name in named)
