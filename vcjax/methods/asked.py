"""The methods that learn from answers, as a detector runs them. `vcjax.asking` fits them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax import aog
from vcjax.arrays import AnyArray
from vcjax.backbones import Backbone, FeatureMap
from vcjax.backbones.layers import observe
from vcjax.concepts import Dictionary
from vcjax.errors import require_range
from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Method, Params
from vcjax.methods.decoding import Peaks
from vcjax.methods.instances import Instances
from vcjax.probe import refinement
from vcjax.probe.blobs import Blobs, find_blobs
from vcjax.probe.cells import Basis, Cells, project

CANDIDATES = 8
CROPPED_CELLS, UNCROPPED_CELLS = 256, 588
GRAPH_SIDE = 224


@dataclasses.dataclass(frozen=True)
class Probe(Method):
    """A linear map of the part, and a box for each of its blobs."""

    layers: ClassVar[Mapping[str, str]] = {"vgg16": "relu5_2"}
    overlap: ClassVar[float] = 1.0  # Each blob is taken away before the next is found.

    def find(self, params: Params, dictionary: Dictionary, features: FeatureMap, peaks: Peaks) -> Instances:
        cells = project(Basis(**params["basis"]), jax.vmap(_packed)(features.values, features.valid))
        blobs = find_blobs(Cells(cells.values.astype(jnp.float16), cells.shape), params["weights"], count=CANDIDATES)
        boxes, logits = judge_blobs(params, blobs, cells.shape)
        return _instances(boxes * features.lattice.stride, logits)


@jax.jit
def judge_blobs(params: Params, blobs: Blobs, shapes: AnyArray) -> tuple[Array, Float[Array, "photos blobs"]]:
    """The blobs' corrected boxes, in cells and within their photos, and the log-odds that each is the part."""
    boxes = refinement.refine(refinement.Refinement(**params["refinement"]), blobs)
    boxes = boxes.clip(0, jnp.tile(shapes[:, None, ::-1], 2))
    logits = jax.lax.cummin(2 * jnp.log(blobs.strengths / params["cuts"]), axis=1)
    return boxes, jnp.where(box_ops.area(boxes) > 0, logits, -jnp.inf)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class BothSides(FeatureMap):
    """The graph's layers of some views, and of their mirror images."""

    plain: Sequence[FeatureMap]
    mirrored: Sequence[FeatureMap]


@dataclasses.dataclass(frozen=True)
class Graph(Method):
    """The And-Or graph. Its weights differ from the paper's, with which unannotated objects outvote annotated ones.

    Attributes:
        spatial: lambda_inf, on the error of a pattern's vote. The paper has 5.
        unannotated: lambda_unant, on how well a pattern responds on all objects. The paper has 5.
        closeness: lambda_close, on a pattern's distance from the part. The paper has 0.4.
        frequency: How much a template gains from having more answers. The paper has 0.
        depth: A pattern counts in proportion to its layer's stride, raised to this power. The paper has 0.
        patterns: The most patterns that a template takes from one layer. Parsing time grows with it.
    """

    spatial: float = 15.0
    unannotated: float = 0.3
    closeness: float = 8.0
    frequency: float = 0.3
    depth: float = 1.0
    patterns: int = 48

    layers: ClassVar[Mapping[str, str]] = {"vgg16": ",".join(f"conv{i}_{j}" for i in (3, 4, 5) for j in (1, 2, 3))}

    def __post_init__(self) -> None:
        for name in ("spatial", "unannotated", "closeness", "frequency"):
            require_range(f"aog.{name}", getattr(self, name), 0, 1000)
        require_range("aog.depth", self.depth, 0, 4)
        require_range("aog.patterns", self.patterns, 1, 512)

    @property
    def weights(self) -> aog.Weights:
        return aog.Weights(**{name: value for name, value in vars(self).items() if name != "patterns"})

    def observe(self, backbone: Backbone, layer: str, images: Array, sizes: Array) -> BothSides:
        """The views are squares of one size, and `layer` lists several between commas."""
        side = round(GRAPH_SIDE * backbone.zoom)
        images = images[:, :side, :side]
        both = observe(
            backbone, jnp.concatenate([images, images[:, :, ::-1]]), jnp.tile(sizes, (2, 1)), layer.split(",")
        )
        plain, mirrored = jax.tree.transpose(
            jax.tree.structure(both), None, jax.tree.map(lambda x: jnp.split(x, 2), both)
        )
        return BothSides(plain[0].values, plain[0].valid, plain[0].lattice, plain, mirrored)

    def find(self, params: Params, dictionary: Dictionary, features: FeatureMap, peaks: Peaks) -> Instances:
        assert isinstance(features, BothSides)
        moments = [aog.responses.Moments(**params["moments"][str(depth)]) for depth in range(len(features.plain))]
        plain, mirrored = (
            [aog.normalize(layer.values, own, layer.lattice) for layer, own in zip(side, moments, strict=True)]
            for side in (features.plain, features.mirrored)
        )
        _, graph = unpack_graph(params, [layer.lattice for layer in features.plain])
        parse = aog.parse(graph, plain, mirrored, weights=self.weights)
        return _instances(parse.box[:, None], judge_parse(params, parse)[:, None])


def judge_parse(params: Params, parse: aog.Parse) -> Any:
    """The log-odds that each object has the part."""
    return (parse.score - params["cut"]) / params["spread"]


def pack_graph(graph: dict[int, aog.Template]) -> Params:
    """The templates, by number, as the nested dicts that are stored."""

    def arrays(patterns: aog.Patterns) -> Params:
        return {name: value for name, value in vars(patterns).items() if name != "lattice"}

    return {
        str(number): {
            "size": template.size,
            "count": template.count,
            "layers": {str(depth): arrays(patterns) for depth, patterns in enumerate(template.layers)},
        }
        for number, template in graph.items()
    }


def unpack_graph(params: Params, lattices: Sequence[Lattice]) -> tuple[list[int], list[aog.Template]]:
    def template(packed: Params) -> aog.Template:
        layers = (aog.Patterns(**packed["layers"][str(depth)], lattice=own) for depth, own in enumerate(lattices))
        return aog.Template(tuple(layers), packed["size"], packed["count"])

    numbers = sorted(map(int, params["templates"]))
    return numbers, [template(params["templates"][str(number)]) for number in numbers]


def _packed(values: Array, valid: Array) -> Cells:
    shape = jnp.stack([valid[:, 0].sum(), valid[0].sum()])
    return Cells(values[jnp.divmod(jnp.arange(valid.size), jnp.maximum(shape[1], 1))], shape)


def _instances(boxes: Float[Array, "n candidates 4"], logits: Float[Array, "n candidates"]) -> Instances:
    return Instances(boxes, logits, jnp.zeros(logits.shape, jnp.int32), jnp.isfinite(logits))
