"""Small random graphs and responses, and the paper's scores written out as plain loops."""

import itertools

import numpy as np

from vcjax.aog import Patterns, Responses, Template, Weights
from vcjax.geometry import Lattice

SIDE = 112
LATTICES = (Lattice(8, 40), Lattice(16, 80))
CHANNELS = 3
REACH = {14: 2, 7: 1}
# Strong enough that every term decides some choice.
WEIGHTS = Weights(deformation=9, pair=6, spatial=5, unannotated=2, closeness=1, frequency=1, depth=1, neighbors=2)


def random_responses(rng, *objects):
    layers = []
    for lattice in LATTICES:
        shape = (*objects, CHANNELS, *lattice.shape(SIDE, SIDE))
        layers.append(
            Responses(np.where(rng.random(shape) < 0.7, -128, rng.integers(60, size=shape)).astype(np.int8), lattice)
        )
    return layers


def random_template(rng, count=6):
    layers = []
    for lattice in LATTICES:
        cells = lattice.shape(SIDE, SIDE)[0]
        centers = rng.integers(cells, size=(count, 2))
        centers[:2] = (0, cells - 1), (cells - 1, 0)  # Between them, these touch all four borders.
        displacements = (56 - lattice.to_pixels(centers) + rng.normal(0, 15, (count, 2))).astype(np.float32)
        neighbors = rng.integers(-1, count - 1, (count, 2)) if lattice is LATTICES[0] else np.full((count, 1), -1)
        valid = np.arange(count) < count - 1
        layers.append(Patterns(rng.integers(CHANNELS, size=count), centers, displacements, neighbors, valid, lattice))
    return Template(tuple(layers), rng.uniform(20, 40, 2).astype(np.float32), np.float32(rng.integers(1, 5)))


def units_in_range(codes, stride, channel, center):
    """Each unit's S^rsp + S^loc, its move from the centre in pixels, and whether it is active."""
    cells = codes.shape[-1]
    for y, x in itertools.product(range(cells), repeat=2):
        move = np.array([x, y]) - center
        if np.abs(move).max() <= REACH[cells]:
            active = codes[channel, y, x] != -128
            response = codes[channel, y, x] / 10 if active else WEIGHTS.inactive
            deformation = np.sum((move * stride / WEIGHTS.length) ** 2)
            yield WEIGHTS.response * response - WEIGHTS.deformation * deformation, move * stride, active
