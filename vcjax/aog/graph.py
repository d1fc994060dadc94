"""The And-Or graph: a part (OR) of templates (AND) of latent patterns (OR) of units.

Positions are (x, y), in the pixels of an object that has been warped to 224 x 224.
"""

import dataclasses

import jax
from jaxtyping import Array, Bool, Float, Int

from vcjax.geometry import Lattice


@dataclasses.dataclass(frozen=True, kw_only=True)
class Weights:
    """The constants of parsing and mining. Hashable, so it can be static under `jit`.

    Attributes:
        response: lambda_rsp, on a unit's normalised response.
        inactive: S_none, the response of a unit that ReLU silences.
        deformation: lambda_loc, on a unit's squared distance from its pattern's centre.
        pair: lambda_pair, on how far a unit has moved relative to its neighbours in the layer above.
        spatial: lambda_inf, on the squared distance from a pattern's vote to the template.
        truncation: d, the distance in pixels beyond which a vote is simply wrong.
        unannotated: lambda_unant, on how well a pattern responds on all objects.
        closeness: lambda_close, on the squared distance from a pattern to its template.
        frequency: On the logarithm of how many annotations a template has, in its score. The paper has no such term.
        depth: A pattern counts in proportion to its layer's stride, raised to this power. In the paper all count alike.
        length: The unit of distance, in pixels. The paper gives none, and in pixels its weights forbid all movement.
        neighbors: How many patterns of the layer above a pattern is paired with.
    """

    response: float = 1.5
    inactive: float = -3.0
    deformation: float = 1 / 3
    pair: float = 10.0
    spatial: float = 5.0
    truncation: float = 37.0
    unannotated: float = 5.0
    closeness: float = 0.4
    frequency: float = 0.0
    depth: float = 0.0
    length: float = 70.0
    neighbors: int = 15


DEFAULT_WEIGHTS = Weights()


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Patterns:
    """A template's latent patterns in one layer, padded to a fixed number so that all templates compile as one.

    Each is an OR node over the units of one channel within `reach` of its centre.

    Attributes:
        channels: D_u.
        centers: p_u bar, as the (column, row) of a cell.
        displacements: Delta p_u, from the chosen unit to the template's centre.
        neighbors: The patterns that each is paired with in the next deeper layer, or -1. The deepest has none.
        valid: Which are patterns, rather than padding. Their count is n_k.
        lattice: Where the layer's cells lie.
    """

    channels: Int[Array, " patterns"]
    centers: Int[Array, "patterns 2"]
    displacements: Float[Array, "patterns 2"]
    neighbors: Int[Array, "patterns neighbors"]
    valid: Bool[Array, " patterns"]
    lattice: Lattice = dataclasses.field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Template:
    """One appearance of the part: an AND node, and a branch of the graph. A graph is a sequence of these.

    Attributes:
        layers: Its patterns, shallowest layer first.
        size: The (width, height) of its box.
        count: How many annotations it was mined from.
    """

    layers: tuple[Patterns, ...]
    size: Float[Array, " 2"]
    count: Float[Array, ""]


def reach(cells: int) -> int:
    """How many cells a unit may lie from its pattern's centre, for a range that spans about a third of the map."""
    return round(0.15 * cells)
