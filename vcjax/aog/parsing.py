"""Parsing an object with the graph (Eq. 1 to 4, and the appendix's scores of units)."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8

from vcjax.aog.graph import DEFAULT_WEIGHTS, Patterns, Template, Weights, reach
from vcjax.aog.responses import Responses, decode, is_active
from vcjax.arrays import AnyArray
from vcjax.geometry import Lattice, boxes

# The template's centre climbs to an optimum from each of the best points of this grid.
_SEARCH = Lattice(stride=16, receptive_field=16)
_STARTS, _CLIMBS = 8, 3


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Units:
    """The unit that each pattern of one layer chose.

    Attributes:
        positions: p_u, its centre in pixels.
        scores: S_u.
        responses: Its normalised response, or S_none.
        active: Whether it passes ReLU. Padding never does.
    """

    positions: Float[Array, "*objects patterns 2"]
    scores: Float[Array, "*objects patterns"]
    responses: Float[Array, "*objects patterns"]
    active: Bool[Array, "*objects patterns"]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Branch:
    """How one template explains objects.

    Attributes:
        score: S_v, as a mean over its patterns, since a sum would favour the template that has the most.
        box: The corners (x0, y0, x1, y1) of its region.
        layers: The units that it rests on, shallowest layer first.
    """

    score: Float[AnyArray, "*objects"]
    box: Float[AnyArray, "*objects 4"]
    layers: tuple[Units, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Parse:
    """What the top OR node chose.

    Attributes:
        score: S_top.
        box: The corners (x0, y0, x1, y1) of the part, on the object as it is.
        template: The index of its template.
        mirrored: Whether that template matched the object's mirror image.
    """

    score: Float[AnyArray, " objects"]
    box: Float[AnyArray, "objects 4"]
    template: Int[AnyArray, " objects"]
    mirrored: Bool[AnyArray, " objects"]


def parse(
    graph: Sequence[Template],
    responses: Sequence[Responses],
    mirrored: Sequence[Responses],
    *,
    weights: Weights = DEFAULT_WEIGHTS,
) -> Parse:
    """Finds the part on each object, given each layer's responses to the objects and to their mirror images."""
    branches = [[parse_branch(template, side, weights=weights) for side in (responses, mirrored)] for template in graph]
    scores = jnp.array([[branch.score for branch in sides] for sides in branches])
    regions = jnp.array([[branch.box for branch in sides] for sides in branches])
    return choose_template(scores, regions, width=responses[0].codes.shape[-1] * responses[0].lattice.stride)


def choose_template(
    scores: Float[AnyArray, "templates 2 objects"], regions: Float[AnyArray, "templates 2 objects 4"], *, width: float
) -> Parse:
    """The top OR node (Eq. 1 and 2), over each branch's parse of the objects and then of their mirror images."""
    xp = scores.__array_namespace__()  # NumPy's arrays stay NumPy's, so a growing graph compiles nothing.
    objects = xp.arange(scores.shape[-1])
    template, side = xp.divmod(scores.reshape(-1, len(objects)).argmax(0), 2)
    box, mirrored = regions[template, side, objects], side == 1
    flipped = xp.stack([width - box[:, 2], box[:, 1], width - box[:, 0], box[:, 3]], axis=-1)
    return Parse(scores[template, side, objects], xp.where(mirrored[:, None], flipped, box), template, mirrored)


@functools.partial(jax.jit, static_argnames="weights")
def parse_branch(template: Template, responses: Sequence[Responses], *, weights: Weights = DEFAULT_WEIGHTS) -> Branch:
    """Parses objects with one template. Objects go one by one, since each one's work fits in a processor's cache."""
    units = [_gather_units(patterns, layer.codes) for patterns, layer in zip(template.layers, responses, strict=True)]
    shapes = [(layer.codes.shape[-2], layer.codes.shape[-1]) for layer in responses]
    return jax.lax.map(lambda codes: _parse_object(template, codes, shapes, weights), units)


def _parse_object(
    template: Template, codes: Sequence[Array], shapes: Sequence[tuple[int, int]], weights: Weights
) -> Branch:
    # The pair term looks at the layer above, so layers are parsed from the deepest down.
    layers: list[Units] = []
    above = None
    for patterns, own, shape in zip(template.layers[::-1], codes[::-1], shapes[::-1], strict=True):
        units = _choose_units(patterns, own, shape, above, weights)
        above = (units.positions - patterns.lattice.to_pixels(patterns.centers), units.active)
        layers.insert(0, units)

    units = jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *layers)
    shares = jnp.concatenate([patterns.valid * patterns.lattice.stride**weights.depth for patterns in template.layers])
    shares /= jnp.maximum(shares.sum(), 1e-9)
    votes = units.positions + jnp.concatenate([patterns.displacements for patterns in template.layers])
    height, width = (int(cells * template.layers[0].lattice.stride) for cells in shapes[0])
    center, errors = _place(votes, shares * units.active, height, width, weights.truncation)
    scores = units.scores - weights.spatial * errors / weights.length**2  # Eq. 3
    score = (shares * scores).sum() + weights.frequency * jnp.log(template.count)
    return Branch(score, boxes.clip(boxes.around(center, template.size), width, height), tuple(layers))


def _steps(rows: int, columns: int) -> Int[np.ndarray, "units 2"]:
    """From a pattern's centre to each of its units, as (x, y) in cells."""
    down, across = np.mgrid[-reach(rows) : reach(rows) + 1, -reach(columns) : reach(columns) + 1]
    return np.stack([across.ravel(), down.ravel()], axis=-1)


def _gather_units(patterns: Patterns, codes: Array) -> Int8[Array, "objects patterns units"]:
    """Off the map this reads the nearest unit, which `_choose_units` rules out."""
    rows, columns = codes.shape[-2:]
    cells = (patterns.centers[:, None] + _steps(rows, columns)).clip(0, np.array([columns - 1, rows - 1]))
    places = (patterns.channels[:, None] * rows + cells[..., 1]) * columns + cells[..., 0]
    return codes.reshape(len(codes), -1).at[:, places].get(mode="promise_in_bounds")


def _choose_units(
    patterns: Patterns, codes: Array, shape: tuple[int, int], above: tuple[Array, Array] | None, weights: Weights
) -> Units:
    """Each pattern's OR node. `above` is how far each pattern of the layer above moved, and whether it is active."""
    steps = _steps(*shape)
    x, y = (patterns.centers[:, axis, None] + steps[:, axis] for axis in (0, 1))
    moves = np.float32(steps * patterns.lattice.stride)
    responses = decode(codes, weights.inactive)
    scores = weights.response * responses - weights.deformation * np.square(moves).sum(-1) / weights.length**2
    if above is not None:
        scores -= weights.pair * _mean_strain(np.asarray(moves), patterns.neighbors, *above) / weights.length
    scores = jnp.where((x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0]), scores, -jnp.inf)
    best = scores.argmax(axis=1)
    code, score = (values[jnp.arange(len(best)), best] for values in (codes, scores))
    positions = patterns.lattice.to_pixels(patterns.centers + jnp.asarray(steps)[best])
    return Units(positions, score, decode(code, weights.inactive), is_active(code) & patterns.valid)


def _mean_strain(moves: np.ndarray, neighbors: Array, moves_above: Array, active_above: Array) -> Array:
    """How far each unit has moved relative to its pattern's neighbours. A silent neighbour has no say.

    All patterns have the same moves to choose from, so each neighbour's distances are taken once, and then shared.
    """
    paired = (neighbors[..., None] == jnp.arange(len(moves_above))).sum(1)
    distances = jnp.sqrt((moves[:, 0] - moves_above[:, :1]) ** 2 + (moves[:, 1] - moves_above[:, 1:]) ** 2)
    shares = paired * active_above / jnp.maximum(paired.sum(1, keepdims=True), 1)
    return jnp.matmul(shares, distances, precision="highest")


def _place(votes: Array, shares: Array, height: int, width: int, truncation: float) -> tuple[Array, Array]:
    """The AND node's centre (Eq. 4), and each vote's truncated squared error. A vote with no share is wrong."""
    x, y = jax.lax.optimization_barrier((votes[:, 0], votes[:, 1]))

    def errors(centers: Array) -> Array:
        return jnp.minimum((x - centers[..., :1]) ** 2 + (y - centers[..., 1:]) ** 2, truncation**2)

    def summed(values: Array, factors: Array) -> Array:
        """Over the votes, by their shares. On a CPU, a product is several times quicker than `sum`."""
        return jnp.matmul(values.astype(jnp.float32), factors * shares[:, None], precision="highest")

    def climb(_: int, centers: Array) -> Array:
        """The mean of the votes in reach never has a larger truncated error."""
        totals = summed(errors(centers) < truncation**2, jnp.column_stack([votes, ones]))
        return jnp.where(totals[:, 2:] > 0, totals[:, :2] / jnp.maximum(totals[:, 2:], 1e-9), centers)

    ones = jnp.ones((len(votes), 1))
    grid = jnp.asarray(_SEARCH.centers(-(-height // 16), -(-width // 16)).reshape(-1, 2))
    _, starts = jax.lax.top_k(-summed(errors(grid), ones)[:, 0], min(_STARTS, len(grid)))
    centers = jax.lax.fori_loop(0, _CLIMBS, climb, grid[starts])
    center = centers[summed(errors(centers), ones).argmin()]
    return center, jnp.where(shares > 0, errors(center), truncation**2)
