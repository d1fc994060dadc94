"""The methods that learn from answers, as a detector runs them. `vcjax.asking` fits them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from vcjax import aog
from vcjax.arrays import AnyArray
from vcjax.backbones import FeatureMap
from vcjax.concepts import Dictionary
from vcjax.errors import require_range
from vcjax.geometry import Lattice
from vcjax.geometry import boxes as box_ops
from vcjax.methods.base import Method, Params, PartMaps
from vcjax.probe import refinement
from vcjax.probe.blobs import Blobs, find_blobs
from vcjax.probe.cells import Basis, Cells, project

CANDIDATES = 8
CROPPED_CELLS, UNCROPPED_CELLS = 256, 588


@dataclasses.dataclass(frozen=True)
class Probe(Method):
    """A linear map of the part, and a box for each of its blobs."""

    layers: ClassVar[Mapping[str, str]] = {"vgg16": "relu5_2"}
    overlap: ClassVar[float] = 1.0  # Each blob is taken away before the next is found.

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        cells = project(Basis(**params["basis"]), jax.vmap(_packed)(features.values, features.valid))
        blobs = find_blobs(Cells(cells.values.astype(jnp.float16), cells.shape), params["weights"], count=CANDIDATES)
        boxes, logits = judge_blobs(params, blobs, cells.shape)
        return _listed(boxes * features.lattice.stride, logits, features.lattice)


@jax.jit
def judge_blobs(params: Params, blobs: Blobs, shapes: AnyArray) -> tuple[Array, Float[Array, "photos blobs"]]:
    """The blobs' corrected boxes, in cells and within their photos, and the log-odds that each is the part."""
    boxes = refinement.refine(refinement.Refinement(**params["refinement"]), blobs)
    boxes = boxes.clip(0, jnp.tile(shapes[:, None, ::-1], 2))
    logits = jax.lax.cummin(2 * jnp.log(blobs.strengths / params["cuts"]), axis=1)
    return boxes, jnp.where(box_ops.area(boxes) > 0, logits, -jnp.inf)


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

    def predict(self, params: Params, dictionary: Dictionary, features: FeatureMap) -> PartMaps:
        """`features` is a chain of layers, each the `overview` of the last, with the mirror image's as its `detail`."""
        layers: list[Any] = [features]
        while layers[-1].overview is not None:
            layers.append(layers[-1].overview)
        moments = [aog.responses.Moments(**params["moments"][str(depth)]) for depth in range(len(layers))]
        plain = [aog.normalize(layer.values, own, layer.lattice) for layer, own in zip(layers, moments, strict=True)]
        mirrored = [aog.normalize(layer.detail, own, layer.lattice) for layer, own in zip(layers, moments, strict=True)]
        _, graph = unpack_graph(params, [layer.lattice for layer in layers])
        parse = aog.parse(graph, plain, mirrored, weights=self.weights)
        return _listed(parse.box[:, None], judge_parse(params, parse)[:, None], features.lattice)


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


def _listed(boxes: Array, logits: Float[Array, "n candidates"], lattice: Lattice) -> PartMaps:
    """Maps of one part with a row for each candidate, and blank rows between, so that each is a peak."""
    scores = jax.lax.pad(logits, -jnp.inf, [(0, 0, 0), (0, 1, 1)])
    return PartMaps(scores[:, :, None, None], jnp.asarray(boxes).repeat(2, axis=1)[:, :, None, None], lattice)
