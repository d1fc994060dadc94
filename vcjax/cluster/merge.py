"""Choosing K: the Davies-Bouldin index, and greedy merging of clusters that overlap (section 4.2).

>>> x = jnp.concatenate([jax.random.normal(jax.random.key(0), (200, 8)), jnp.full((50, 8), 9.0)])
>>> merged = greedy(jnp.stack([x[:100].mean(0), x[100:200].mean(0), x[-1]]), x)
>>> int(merged.count), bool(merged.groups[0] == merged.groups[1])
(2, True)
"""

import dataclasses

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int

from vcjax.cluster import kmeans, points
from vcjax.cluster.points import Centers, Points, Weights
from vcjax.cluster.sharding import on_any_mesh

__all__ = ["Merged", "davies_bouldin", "greedy"]

# The authors measure a cluster by its closest members, so that a few strays do not stretch it.
_CORE = 0.95


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Merged:
    """Merged clusters, best first. Shapes do not depend on the data, so take `centers[:count]` outside `jit`.

    Attributes:
        centers: The mean of each group's centres, weighted by their sizes. Rows from `count` on are zero.
        sizes: How many points each group has.
        groups: The group of each old cluster, so that `groups[labels]` relabels points; -1 if it had no points.
        count: The number of groups.
    """

    centers: Centers
    sizes: Int[Array, " k"]
    groups: Int[Array, " k"]
    count: Int[Array, ""]


def _index(centers: Centers, spreads: Float[Array, " k"], sizes: Int[Array, " k"]) -> Float[Array, " k"]:
    rivals = (sizes > 0) & ~jnp.eye(len(centers), dtype=bool)
    apart = jnp.sqrt(jnp.where(rivals, points.squared_distances(centers, centers), 1))  # Its gradient at 0 is NaN.
    ratios = (spreads[:, None] + spreads) / apart
    return jnp.where(sizes > 0, jnp.max(ratios, axis=1, where=rivals, initial=0), jnp.nan)


@points.refusing_wide_integers
@jax.jit
@on_any_mesh
def davies_bouldin(centers: Centers, x: ArrayLike) -> Float[Array, " k"]:
    """DB(k) of each cluster: low if it is tight and far from the others, NaN if no point is nearest to it.

    Their mean is the usual index of a clustering. Distances are not squared, though the paper prints them so.
    """
    labels, squared = kmeans.assign(centers, x)
    sizes = jnp.bincount(labels, length=len(centers))
    distances = jnp.where(squared == 0, 0, jnp.sqrt(points.nonzero(squared)))
    return _index(centers, points.totals(distances, labels, len(centers)) / points.nonzero(sizes), sizes)


def _cores(labels: Array, distances: Array, sizes: Array) -> tuple[Float[Array, " k"], Float[Array, " k"]]:
    """The mean and the greatest distance among each cluster's closest members."""
    labels, distances = jax.lax.sort((labels, distances), num_keys=2)
    starts, kept = jnp.cumsum(sizes) - sizes, jnp.ceil(_CORE * sizes).astype(int)
    inside = jnp.arange(len(labels)) < (starts + kept)[labels]
    summed = points.totals(jnp.where(inside, distances, 0), labels, len(sizes))
    return summed / points.nonzero(kept), distances[starts + kept - 1]


@points.refusing_wide_integers
@jax.jit
@on_any_mesh
def greedy(centers: Centers, x: ArrayLike, *, overlap: float = 0.2, small: float = 0.001) -> Merged:
    """Merges clusters as the authors' code does: the best cluster left absorbs those that overlap it, and so on.

    The best cluster is the one with a low Davies-Bouldin index and many points. `grad` holds the groups and their
    sizes fixed, so it flows to `centers`, and is zero by `x`.

    Args:
        centers: The clusters' centres. Each point belongs to the nearest.
        x: The points, or a sample of them.
        overlap: A cluster is absorbed if this share of its points is within the radius that holds 95% of the other's.
        small: Clusters with less than this share of the points come last. The authors use 100 in about 100,000.
    """
    x, weights = points.checked(x, None)
    k = len(centers)
    labels, squared = kmeans.assign(centers, x)
    sizes = jnp.bincount(labels, length=k)
    spreads, radii = _cores(labels, jnp.sqrt(squared), sizes)
    shares = sizes / len(x)
    order = jnp.lexsort((_index(centers, spreads, sizes) - k * shares, shares < small))

    def visit(x: Points, weights: Weights, labels: Array) -> tuple[Array, None]:
        within = points.squared_distances(points.widened(x, weights), centers) < radii**2
        return points.totals(within * weights[:, None], labels, k), None

    # absorbs[t, m]: enough of m's points lie within t's radius.
    absorbs = points.sweep(visit, x, weights, labels)[0].T / points.nonzero(sizes) >= overlap

    def take(state: tuple[Array, Array], best: Array) -> tuple[tuple[Array, Array], None]:
        groups, count = state
        free = (groups < 0) & (sizes > 0)
        joining = free[best] & free & absorbs[best].at[best].set(True)
        return (jnp.where(joining, count, groups), count + free[best]), None

    (groups, count), _ = jax.lax.scan(take, (jnp.full(k, -1), jnp.array(0)), order)
    merged_sizes = jax.ops.segment_sum(sizes, groups, k)
    summed = points.totals(sizes[:, None] * centers, groups, k)
    return Merged(summed / points.nonzero(merged_sizes)[:, None], merged_sizes, groups, count)
