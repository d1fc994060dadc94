"""Mining a template's latent patterns (Eq. 5 to 8). Every unit of a layer is the centre of one candidate."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from vcjax.aog.graph import DEFAULT_WEIGHTS, Patterns, Template, Weights, reach
from vcjax.aog.responses import Responses, decode
from vcjax.geometry import Lattice, boxes

Candidates = Float[Array, "channels rows columns"]

# A score and the step to its unit share one int32, so that a plain maximum finds both: 8 bits for each axis's step.
_STEP_BITS = 8
_SCORE_UNIT = 2.0**-8
_FITTED_RANKS = 512


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class CandidateStats:
    """Sums, over annotated objects, of how each candidate of one layer parses them.

    Attributes:
        scores: S_u.
        errors_x: From the part's centre to the chosen unit, in pixels.
        errors_y: The same, downwards.
        squared_errors: The squared length of that.
        lattice: Where the cells lie.
    """

    scores: Candidates
    errors_x: Candidates
    errors_y: Candidates
    squared_errors: Candidates
    lattice: Lattice = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class TemplateStats:
    """All that mining needs of a template's annotations. Those of separate objects add, with `+`.

    Attributes:
        count: The number of objects.
        boxes: The sum of their parts' boxes.
        layers: Each layer's candidates.
    """

    count: Float[Array, ""]
    boxes: Float[Array, " 4"]
    layers: tuple[CandidateStats, ...]

    def __add__(self, other: "TemplateStats") -> "TemplateStats":
        return jax.tree.map(jnp.add, self, other)


@functools.partial(jax.jit, static_argnames="weights")
def collect_stats(
    responses: Sequence[Responses], box: Float[Array, " 4"], *, weights: Weights = DEFAULT_WEIGHTS
) -> TemplateStats:
    """The statistics of one object, turned the way that its template faces, whose part is in `box`.

    `box` is corners (x0, y0, x1, y1), in pixels.
    """
    center = boxes.centers(box)
    layers = []
    for layer in responses:
        scores, x, y = _best_units(layer, weights)
        x, y = layer.lattice.to_pixels(x) - center[0], layer.lattice.to_pixels(y) - center[1]
        layers.append(CandidateStats(scores, x, y, x**2 + y**2, layer.lattice))
    return TemplateStats(jnp.float32(1), box, tuple(layers))


@functools.partial(jax.jit, static_argnames="weights")
def unannotated_scores(responses: Sequence[Responses], *, weights: Weights = DEFAULT_WEIGHTS) -> tuple[Candidates, ...]:
    """S_u^unant of each layer's candidates on one object (Eq. 7). `mine` takes its mean over the objects."""
    return tuple(_best_units(layer, weights)[0] for layer in responses)


@functools.partial(jax.jit, static_argnames=("capacity", "weights"))
def mine(
    stats: TemplateStats,
    unannotated: Sequence[Candidates],
    *,
    capacity: int = 48,
    weights: Weights = DEFAULT_WEIGHTS,
) -> Template:
    """Grows a branch from the best candidates of each layer (Eq. 8): as many as `fit_count` says, up to `capacity`.

    `grad` holds that choice fixed, so it reaches only the positions in `stats`, and is zero by any score.
    """
    box = stats.boxes / stats.count
    layers: list[Patterns] = []
    for candidates, prior in zip(stats.layers[::-1], unannotated[::-1], strict=True):
        means = jax.tree.map(lambda total: total / stats.count, candidates)
        patterns = _mine_layer(means, prior, boxes.centers(box), capacity, weights)
        if layers:
            patterns = dataclasses.replace(patterns, neighbors=_nearest(patterns, layers[0], weights.neighbors))
        layers.insert(0, patterns)
    return Template(tuple(layers), boxes.sizes(box), stats.count)


@jax.jit
def fit_count(ranked: Float[Array, " ranks"]) -> Int[Array, ""]:
    """n_k, from a layer's best scores in falling order, padded with -inf.

    Scores fall off as a exp(-sqrt(b rank)) + c, and n_k is 0.5 / b. It is at most the number of scores.
    """
    count = jnp.isfinite(ranked).sum()
    heights = ranked - ranked[count - 1]
    fitted = heights > 0.1 * heights[0]  # Lower down, the logarithm would mostly show the error in c.
    roots, logs = jnp.sqrt(jnp.arange(len(ranked))), jnp.log(jnp.where(fitted, heights, 1))
    roots = jnp.where(fitted, roots - roots.mean(where=fitted), 0)
    slope = (roots * logs).sum() / (roots**2).sum()
    return jnp.ceil(jnp.fmin(0.5 / slope**2, count)).astype(jnp.int32)


def _best_units(layer: Responses, weights: Weights) -> tuple[Array, Array, Array]:
    """Every candidate's best S^rsp + S^loc, and that unit's column and row. A squared distance splits by axis."""

    def quantized(scores: Array | float) -> Array:
        return jnp.round(scores / _SCORE_UNIT).astype(jnp.int32) << 2 * _STEP_BITS

    packed = quantized(weights.response * decode(layer.codes, weights.inactive))
    cost = weights.deformation * (layer.lattice.stride / weights.length) ** 2
    rows, columns = packed.shape[1:]
    for axis, shift in ((2, 0), (1, _STEP_BITS)):
        cells, radius = packed.shape[axis], reach(packed.shape[axis])
        padding = [(radius, radius) if other == axis else (0, 0) for other in range(3)]
        padded = jax.lax.optimization_barrier(jnp.pad(packed, padding, constant_values=-(2**30)))
        shifted = (
            jax.lax.slice_in_dim(padded, step, step + cells, axis=axis)
            + ((step << shift) - quantized(cost * (step - radius) ** 2))
            for step in range(2 * radius + 1)
        )
        packed = functools.reduce(jnp.maximum, shifted)
    packed = jax.lax.optimization_barrier(packed)
    mask = 2**_STEP_BITS - 1
    x = jnp.arange(columns) + (packed & mask) - reach(columns)
    y = jnp.arange(rows)[:, None] + (packed >> _STEP_BITS & mask) - reach(rows)
    return (packed >> 2 * _STEP_BITS) * _SCORE_UNIT, x, y


def _mine_layer(means: CandidateStats, prior: Candidates, center: Array, capacity: int, weights: Weights) -> Patterns:
    lattice, shape = means.lattice, means.scores.shape
    distances = means.errors_x**2 + means.errors_y**2  # |Delta p_u|^2
    scores = (
        means.scores
        - weights.spatial * (means.squared_errors - distances) / weights.length**2
        + weights.unannotated * (prior - weights.closeness * distances / weights.length**2)
    )
    # Many candidates choose the same units. Of those, keep the one that is centred on them, if they respond at all.
    cells = lattice.centers(*shape[1:])
    drift = jnp.maximum(
        jnp.abs(center[0] + means.errors_x - cells[..., 0]), jnp.abs(center[1] + means.errors_y - cells[..., 1])
    )
    scores = jnp.where((drift <= lattice.stride / 2) & (means.scores > 0), scores, -jnp.inf)
    scores = jnp.where(scores >= _maximum_3x3(scores), scores, -jnp.inf)

    # Without the barrier XLA merges the slices below into `top_k`, and then sorts the whole layer.
    ranks = min(max(_FITTED_RANKS, capacity), scores.size)
    ranked, best = jax.lax.optimization_barrier(jax.lax.top_k(scores.ravel(), ranks))
    best = best[:capacity]
    channels, rows, columns = jnp.unravel_index(best, shape)
    return Patterns(
        channels=channels,
        centers=jnp.stack([columns, rows], axis=-1),
        displacements=-jnp.stack([means.errors_x.ravel()[best], means.errors_y.ravel()[best]], axis=-1),
        neighbors=jnp.full((len(best), 1), -1),
        valid=jnp.arange(len(best)) < fit_count(ranked),
        lattice=lattice,
    )


def _maximum_3x3(scores: Candidates) -> Candidates:
    rows, columns = scores.shape[1:]
    padded = jax.lax.optimization_barrier(jnp.pad(scores, ((0, 0), (1, 1), (1, 1)), constant_values=-jnp.inf))
    return functools.reduce(jnp.maximum, (padded[:, y : y + rows, x : x + columns] for y in range(3) for x in range(3)))


def _nearest(patterns: Patterns, above: Patterns, count: int) -> Int[Array, "patterns neighbors"]:
    offsets = patterns.lattice.to_pixels(patterns.centers)[:, None] - above.lattice.to_pixels(above.centers)
    nearness = jnp.where(above.valid, -jnp.square(offsets).sum(-1), -jnp.inf)
    nearness, neighbors = jax.lax.top_k(nearness, min(count, len(above.valid)))
    return jnp.where(jnp.isfinite(nearness), neighbors, -1)
