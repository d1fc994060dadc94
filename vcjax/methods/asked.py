"""The methods that learn from answers, as a detector runs them. `vcjax.asking` fits them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax import aog
from vcjax.aog.packing import judge_parse, unpack_graph
from vcjax.backbones import Backbone, FeatureMap
from vcjax.backbones.layers import observe
from vcjax.concepts import Dictionary
from vcjax.errors import require_range
from vcjax.methods.base import Method, Params
from vcjax.methods.decoding import Peaks
from vcjax.methods.instances import Instances
from vcjax.probe.blobs import find_blobs
from vcjax.probe.cells import Basis, Cells, pack, project
from vcjax.probe.judging import judge_blobs

CANDIDATES = 8
CROPPED_CELLS, UNCROPPED_CELLS = 256, 588
GRAPH_SIDE = 224


@dataclasses.dataclass(frozen=True)
class Probe(Method):
    """A linear map of the part, and a box for each of its blobs."""

    layers: ClassVar[Mapping[str, str]] = {"vgg16": "relu5_2"}
    overlap: ClassVar[float] = 1.0  # Each blob is taken away before the next is found.

    def find(self, params: Params, dictionary: Dictionary, features: FeatureMap, peaks: Peaks) -> Instances:
        cells = project(Basis(**params["basis"]), jax.vmap(pack)(features.values, features.valid))
        blobs = find_blobs(Cells(cells.values.astype(jnp.float16), cells.shape), params["weights"], count=CANDIDATES)
        boxes, logits = judge_blobs(params, blobs, cells.shape)
        return _instances(boxes * features.lattice.stride, logits)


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


def _instances(boxes: Float[Array, "n candidates 4"], logits: Float[Array, "n candidates"]) -> Instances:
    return Instances(boxes, logits, jnp.zeros(logits.shape, jnp.int32), jnp.isfinite(logits))
