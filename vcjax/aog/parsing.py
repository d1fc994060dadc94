"""Parsing an object with the graph (Eq. 1 to 4, and the appendix's scores of units)."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from vcjax.aog.graph import DEFAULT_WEIGHTS, Patterns, Template, Weights, reach
from vcjax.aog.responses import Responses, decode, is_active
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
        box: The corners of its region.
        layers: The units that it rests on, shallowest layer first.
    """

    score: Float[Array, "*objects"]
    box: Float[Array, "*objects 4"]
    layers: tuple[Units, ...]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Parse:
    """What the top OR node chose.

    Attributes:
        score: S_top.
        box: The corners of the part, on the object as it is.
        template: The index of its template.
        mirrored: Whether that template matched the object's mirror image.
    """

    score: Float[Array, " objects"]
    box: Float[Array, "objects 4"]
    template: Int[Array, " objects"]
    mirrored: Bool[Array, " objects"]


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
    scores: Float[Array, "templates 2 objects"], regions: Float[Array, "templates 2 objects 4"], *, width: float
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
    return jax.lax.map(lambda one: _parse_object(template, one, weights), tuple(responses))


def _parse_object(template: Template, responses: Sequence[Responses], weights: Weights) -> Branch:
    # The pair term looks at the layer above, so layers are parsed from the deepest down.
    layers: list[Units] = []
    above = None
    for patterns, layer in zip(template.layers[::-1], responses[::-1], strict=True):
        units = _choose_units(patterns, layer, above, weights)
        above = (units.positions - patterns.lattice.to_pixels(patterns.centers), units.active)
        layers.insert(0, units)

    units = jax.tree.map(lambda *leaves: jnp.concatenate(leaves), *layers)
    valid = jnp.concatenate([patterns.valid for patterns in template.layers])
    votes = units.positions + jnp.concatenate([patterns.displacements for patterns in template.layers])
    height, width = (int(cells * responses[0].lattice.stride) for cells in responses[0].codes.shape[-2:])
    center, errors = _place(votes, units.active, height, width, weights.truncation)
    scores = units.scores - weights.spatial * errors / weights.length**2  # Eq. 3
    score = jnp.where(valid, scores, 0).sum() / jnp.maximum(valid.sum(), 1) + weights.frequency * jnp.log(
        template.count
    )
    return Branch(score, boxes.clip(boxes.around(center, template.size), width, height), tuple(layers))


def _choose_units(patterns: Patterns, layer: Responses, above: tuple[Array, Array] | None, weights: Weights) -> Units:
    """Each pattern's OR node. `above` is how far each pattern of the layer above moved, and whether it is active."""
    codes, cells, in_range = _candidates(patterns, layer.codes)
    moves = [(cells[axis] - patterns.centers[:, axis, None]) * layer.lattice.stride for axis in (0, 1)]
    responses = decode(codes, weights.inactive)
    scores = weights.response * responses - weights.deformation * (moves[0] ** 2 + moves[1] ** 2) / weights.length**2
    if above is not None:
        scores -= weights.pair * _mean_strain(moves, patterns.neighbors, *above) / weights.length
    scores = jnp.where(in_range, scores, -jnp.inf)
    best = jnp.arange(len(scores)), scores.argmax(axis=1)
    positions = layer.lattice.to_pixels(jnp.stack([cells[0][best], cells[1][best]], axis=-1))
    return Units(positions, scores[best], responses[best], is_active(codes[best]) & patterns.valid)


def _candidates(patterns: Patterns, codes: Array) -> tuple[Array, tuple[Array, Array], Array]:
    """The code and (column, row) of the units round each pattern, as (patterns, units), and which are in its range."""
    rows, columns = codes.shape[-2:]
    reach_x, reach_y = reach(columns), reach(rows)
    width, height = 2 * reach_x + 1, 2 * reach_y + 1
    # At an edge of the map the window moves inwards, and then holds units that are out of range.
    left = (patterns.centers[:, 0] - reach_x).clip(0, columns - width)
    top = (patterns.centers[:, 1] - reach_y).clip(0, rows - height)
    windows = jax.vmap(lambda *start: jax.lax.dynamic_slice(codes, start, (1, height, width)).ravel())
    down, across = jnp.divmod(jnp.arange(height * width), width)
    x, y = left[:, None] + across, top[:, None] + down
    in_range = (jnp.abs(x - patterns.centers[:, :1]) <= reach_x) & (jnp.abs(y - patterns.centers[:, 1:]) <= reach_y)
    return windows(patterns.channels, top, left), (x, y), in_range


def _mean_strain(moves: Sequence[Array], neighbors: Array, moves_above: Array, active_above: Array) -> Array:
    """How far each unit has moved relative to its pattern's neighbours. A silent neighbour has no say."""
    paired = neighbors >= 0
    counts = paired & active_above[neighbors]
    theirs = moves_above[neighbors]
    total = jnp.zeros_like(moves[0], jnp.float32)
    for k in range(neighbors.shape[1]):  # Unrolled, this fuses into one pass; a third axis would be written out.
        squared = (moves[0] - theirs[:, k, :1]) ** 2 + (moves[1] - theirs[:, k, 1:]) ** 2
        total += counts[:, k, None] * jnp.sqrt(squared)
    return total / jnp.maximum(paired.sum(1, keepdims=True), 1)


def _place(votes: Array, active: Array, height: int, width: int, truncation: float) -> tuple[Array, Array]:
    """The AND node's centre (Eq. 4), and each vote's truncated squared error. A silent pattern's vote is wrong."""

    def errors(centers: Array) -> Array:
        squared = (votes[:, 0] - centers[..., :1]) ** 2 + (votes[:, 1] - centers[..., 1:]) ** 2
        return jnp.where(active, jnp.minimum(squared, truncation**2), truncation**2)

    grid = jnp.asarray(_SEARCH.centers(-(-height // 16), -(-width // 16)).reshape(-1, 2))
    _, starts = jax.lax.top_k(-errors(grid).sum(-1), min(_STARTS, len(grid)))

    def climb(_: int, centers: Array) -> Array:
        """The mean of the votes in reach never has a larger truncated error."""
        near = (errors(centers) < truncation**2)[..., None]
        return centers + jnp.where(near, votes - centers[:, None], 0).sum(1) / jnp.maximum(near.sum(1), 1)

    centers = jax.lax.fori_loop(0, _CLIMBS, climb, grid[starts])
    center = centers[errors(centers).sum(-1).argmin()]
    return center, errors(center)
