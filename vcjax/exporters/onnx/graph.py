"""Building an ONNX graph from a traced JAX function, given a rule for each primitive."""

import collections
import hashlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import onnx
from jax.extend import core

from vcjax.errors import InputError

# Takes the graph, the equation and its operands. Gives the result's name, or a list of them.
Rule = Callable[..., str | list[str]]


class Value(NamedTuple):
    """A tensor of the graph, with the shape and the type that JAX gave it."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype


def held_as(dtype: Any) -> np.dtype:
    """Runtimes have few operators for narrow floats, so those are computed in float32."""
    return np.dtype(np.float32 if dtype in (jnp.bfloat16, jnp.float16) else dtype)


def result(equation: core.JaxprEqn) -> Any:
    """The shape and type of an equation's first result."""
    return equation.outvars[0].aval


class Graph:
    """The nodes of a model or, given a `parent`, of a loop's body or a branch. All share one set of constants."""

    def __init__(self, rules: Mapping[str, Rule], parent: "Graph | None" = None) -> None:
        self._rules = rules
        self._nodes: list[onnx.NodeProto] = []
        self._numbers: Iterator[int] = parent._numbers if parent else itertools.count()
        self._constants: dict[str, np.ndarray] = parent._constants if parent else {}

    def nested(self) -> "Graph":
        return Graph(self._rules, self)

    def placeholder(self, shape: Sequence[int], dtype: Any) -> Value:
        return Value(f"v{next(self._numbers)}", tuple(shape), np.dtype(dtype))

    def constant(self, array: Any, dtype: Any = None) -> Value:
        """Equal ones are stored once."""
        array = np.asarray(array, dtype)
        held = np.asarray(array, held_as(array.dtype), order="C")
        name = "c" + hashlib.sha256(f"{held.dtype}{held.shape}".encode() + held.tobytes()).hexdigest()[:16]
        self._constants.setdefault(name, held)
        return Value(name, array.shape, array.dtype)

    def node(self, operator: str, /, *inputs: Any, **attributes: Any) -> str:
        """An input is a value or its name, a constant array, or a list of whole numbers such as a shape."""
        return self.nodes(operator, 1, *inputs, **attributes)[0]

    def nodes(self, operator: str, results: int, /, *inputs: Any, **attributes: Any) -> list[str]:
        """`node`, for an operator with several results."""
        outputs = [f"v{next(self._numbers)}" for _ in range(results)]
        self._nodes.append(onnx.helper.make_node(operator, [*map(self._name, inputs)], outputs, **attributes))
        return outputs

    def cast(self, value: Value | str, dtype: Any) -> str:
        if isinstance(value, Value) and held_as(value.dtype) == dtype:
            return value.name
        return self.node("Cast", value, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def inline(self, traced: Any, arguments: Sequence[Value]) -> list[Value]:
        """Adds a jaxpr's equations, with or without constants of its own."""
        jaxpr, constants = getattr(traced, "jaxpr", traced), map(self.constant, getattr(traced, "consts", ()))
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

        def read(atom: Any) -> Value:
            dtype = atom.aval.dtype
            return self.constant(atom.val, dtype) if isinstance(atom, core.Literal) else values[atom]

        for equation in jaxpr.eqns:
            if (primitive := equation.primitive.name) not in self._rules:
                raise untranslatable(primitive)
            names = self._rules[primitive](self, equation, *map(read, equation.invars))
            for own, name in zip(equation.outvars, [names] if isinstance(names, str) else names, strict=True):
                values[own] = Value(name, own.aval.shape, own.aval.dtype)
        return [*map(read, jaxpr.outvars)]

    def call(self, function: Callable[..., Any], *arguments: Value) -> list[Value]:
        """Adds a JAX function, by which a rule can state its primitive in simpler ones."""
        shapes = (jax.ShapeDtypeStruct(value.shape, value.dtype) for value in arguments)
        return self.inline(jax.make_jaxpr(function)(*shapes), arguments)

    def finish(self, inputs: Sequence[Value], outputs: Sequence[Value], names: Sequence[str] = ()) -> onnx.GraphProto:
        """Keeps only the nodes that `outputs` need. Each gets a node and a name of its own, or one of `names`."""
        names = names or [f"v{next(self._numbers)}" for _ in outputs]
        for value, name in zip(outputs, names, strict=True):
            self._nodes.append(onnx.helper.make_node("Identity", [value.name], [name]))
        needed, kept = set(names), collections.deque[onnx.NodeProto]()
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(_read_by(node))
                kept.appendleft(node)
        self._nodes = list(kept)
        renamed = [value._replace(name=name) for value, name in zip(outputs, names, strict=True)]
        return onnx.helper.make_graph(kept, "vcjax", [*map(_described, inputs)], [*map(_described, renamed)])

    def constants(self) -> list[onnx.TensorProto]:
        """Those that are read."""
        read = {name for node in self._nodes for name in _read_by(node)}
        return [onnx.numpy_helper.from_array(array, name) for name, array in self._constants.items() if name in read]

    def _name(self, given: Any) -> str:
        if isinstance(given, Value | str):
            return given.name if isinstance(given, Value) else given
        return self.constant(given, np.int64 if isinstance(given, list | tuple) else None).name


def stated_as(function: Callable[..., Any]) -> Rule:
    """The rule for a primitive that `function(*operands, **parameters)` computes with simpler ones."""

    def rule(graph: Graph, equation: core.JaxprEqn, *operands: Value) -> list[str]:
        return [value.name for value in graph.call(lambda *arrays: function(*arrays, **equation.params), *operands)]

    return rule


def untranslatable(what: str) -> InputError:
    return InputError(f"This model uses JAX's {what}, which vcjax cannot write as ONNX. --stablehlo can export it.")


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)


def _described(value: Value) -> onnx.ValueInfoProto:
    kind = onnx.helper.np_dtype_to_tensor_dtype(held_as(value.dtype))
    return onnx.helper.make_tensor_value_info(value.name, kind, value.shape)
