"""What there is to see of one parse. Boxes are corners, in the pixels of their view."""

import dataclasses
from collections.abc import Sequence

import jax
import numpy as np

from vcjax.aog import Branch, Template
from vcjax.features.views import View
from vcjax.geometry import boxes

_PATTERNS_SHOWN = 2
_PATCHES_SHOWN = 3


@dataclasses.dataclass(frozen=True)
class Sighting:
    view: View
    box: np.ndarray


@dataclasses.dataclass(frozen=True)
class LayerExplanation:
    """One layer's patterns.

    Attributes:
        name: The layer.
        count: n_k.
        regions: The receptive field of each active pattern's unit.
        votes: Where each of them puts the part's centre.
        strongest: For the patterns that respond most here: their region here, and on objects where they respond most.
    """

    name: str
    count: int
    regions: np.ndarray
    votes: np.ndarray
    strongest: list[list[Sighting]]


@dataclasses.dataclass(frozen=True)
class ParseExplanation:
    """One object's parse, on the view that won: the object's, or its mirror image's."""

    view: View
    template: int
    box: np.ndarray
    examples: list[Sighting]
    layers: list[LayerExplanation]


def explain_layers(
    names: Sequence[str], template: Template, branch: Branch, views: Sequence[View], shown: int
) -> list[LayerExplanation]:
    """`branch` is the template's parse of all the `views`, of which one is `shown`."""
    others = np.array([index for index, view in enumerate(views) if view.photo is not views[shown].photo], int)
    layers = []
    for name, patterns, units in zip(names, template.layers, jax.device_get(branch.layers), strict=True):
        regions = boxes.around(units.positions, patterns.lattice.receptive_field)
        active = np.flatnonzero(units.active[shown])
        strongest = []
        for pattern in active[np.argsort(-units.responses[shown, active])][:_PATTERNS_SHOWN]:
            best = others[np.argsort(-units.responses[others, pattern])][:_PATCHES_SHOWN]
            strongest.append([Sighting(views[index], regions[index, pattern]) for index in (shown, *best)])
        votes = (units.positions[shown] + patterns.displacements)[active]
        layers.append(LayerExplanation(name, int(patterns.valid.sum()), regions[shown, active], votes, strongest))
    return layers
