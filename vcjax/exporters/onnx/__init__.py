"""A detector as an ONNX model. It is the traced detector, translated primitive by primitive, and no second version.

jax2onnx would do this, but cannot be installed beside the Orbax that vcjax needs.
"""

import functools
import json
from collections.abc import Callable, Mapping

import jax
import numpy as np
import onnx

from vcjax.detection.detector import Detector
from vcjax.errors import InputError
from vcjax.exporters.onnx import arithmetic, control, indexing, layout
from vcjax.exporters.onnx.graph import Graph, Value
from vcjax.exporters.outputs import fields

_OPSET = 18  # The first whose scatters can take a maximum.
_RULES = arithmetic.RULES | control.RULES | indexing.RULES | layout.RULES


def serialize(detector: Detector, height: int, width: int) -> bytes:
    """Takes any number of uint8 photos of one size. Gives the fields of `Instances` that the model has, by name."""
    if sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(detector)) > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError("An ONNX file holds at most 2 GB of weights. Export with backbone.precision=int8.")
    model = translate(functools.partial(fields, detector), jax.ShapeDtypeStruct((height, width, 3), np.uint8))
    about = {"parts": json.dumps([*detector.parts]), "threshold": json.dumps(float(detector.threshold))}
    onnx.helper.set_model_props(model, about)
    return model.SerializeToString()


def translate(function: Callable[[jax.Array], Mapping[str, jax.Array]], one: jax.ShapeDtypeStruct) -> onnx.ModelProto:
    """The model that applies `function` to each of a batch of `images`, in turn. Within it, every shape is fixed."""
    traced, shapes = jax.make_jaxpr(function, return_shape=True)(one)
    shapes = dict(sorted(shapes.items()))  # As JAX orders them.
    graph, images = Graph(_RULES), Value("images", ("photos", *one.shape), one.dtype)  # type: ignore[arg-type]

    def step(body: Graph, index: str, _: list[Value]) -> tuple[bool, list[Value]]:
        return True, body.inline(traced, [Value(body.node("Gather", images, index), one.shape, one.dtype)])

    count = graph.node("Gather", graph.node("Shape", images), np.int64(0))
    found = zip(control.loop(graph, count, True, [], step), shapes.values(), strict=True)
    outputs = [Value(name, ("photos", *field.shape), field.dtype) for name, field in found]  # type: ignore[arg-type]
    proto, opsets = graph.finish([images], outputs, [*shapes]), [onnx.helper.make_opsetid("", _OPSET)]
    proto.initializer.extend(graph.constants())
    return onnx.helper.make_model_gen_version(proto, opset_imports=opsets, producer_name="vcjax")
