"""Rules for the primitives that hold functions: calls, loops and branches."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.extend import core

from vcjax.exporters.onnx.graph import Graph, Rule, Value

# A scan of up to so many equations in all is written out. Each step's weights are then constants, which a runtime
# lays out for its kernels once, rather than for every photo.
_MOST_UNROLLED = 20_000

# Takes a loop's body, the step's number and the state. Gives whether to go on, and the new state and any results.
Step = Callable[[Graph, str, list[Value]], tuple[Value | bool, list[Value]]]


def loop(graph: Graph, steps: Any, go_on: Value | bool, state: Sequence[Value], step: Step) -> list[str]:
    """The last state, and then each result of all steps, stacked. `steps` is their greatest number, or ""."""
    body = graph.nested()
    index, going = body.placeholder((), np.int64), body.placeholder((), bool)
    before = [body.placeholder(value.shape, value.dtype) for value in state]
    again, after = step(body, index.name, before)
    proto = body.finish([index, going, *before], [again if isinstance(again, Value) else going, *after])
    return graph.nodes("Loop", len(after), steps, go_on, *state, body=proto)


def _call(graph: Graph, equation: core.JaxprEqn, *operands: Value) -> list[str]:
    traced = equation.params["jaxpr" if "jaxpr" in equation.params else "call_jaxpr"]
    return [value.name for value in graph.inline(traced, operands)]


def _while(graph: Graph, equation: core.JaxprEqn, *operands: Value) -> list[str]:
    own = equation.params
    first, second = own["cond_nconsts"], own["cond_nconsts"] + own["body_nconsts"]

    def test(graph: Graph, state: Sequence[Value]) -> Value:
        return graph.inline(own["cond_jaxpr"], [*operands[:first], *state])[0]

    def go_on(graph: Graph, state: Sequence[Value]) -> Value:
        return graph.call(lambda going: going.any(), test(graph, state))[0]

    def step(body: Graph, _: str, before: list[Value]) -> tuple[Value, list[Value]]:
        after = body.inline(own["body_jaxpr"], [*operands[first:second], *before])
        if (
            math.prod((going := test(body, before)).shape) > 1
        ):  # Under `vmap`, those that have finished keep their state.
            after = [body.call(_where_leading, going, *pair)[0] for pair in zip(after, before, strict=True)]
        return go_on(body, after), after

    return loop(graph, "", go_on(graph, operands[second:]), operands[second:], step)


def _where_leading(which: Any, new: Any, old: Any) -> Any:
    return jnp.where(jnp.expand_dims(which, range(which.ndim, new.ndim)), new, old)


def _scan(graph: Graph, equation: core.JaxprEqn, *operands: Value) -> list[str]:
    traced, length, reverse = (equation.params[name] for name in ("jaxpr", "length", "reverse"))
    # JAX's versions count these differently, but only what is scanned has another shape within.
    fixed = sum(value.shape == aval.shape for value, aval in zip(operands, traced.in_avals, strict=True))
    avals: list[Any] = [own.aval for own in equation.outvars]
    carried = sum(own.shape == aval.shape for own, aval in zip(avals, traced.out_avals, strict=True))
    constants, state, stacks = operands[: fixed - carried], operands[fixed - carried : fixed], operands[fixed:]
    order = np.arange(length)[:: -1 if reverse else 1]

    def apply(graph: Graph, index: Any, state: Sequence[Value]) -> list[Value]:
        items = [Value(graph.node("Gather", stack, index), stack.shape[1:], stack.dtype) for stack in stacks]
        return graph.inline(traced, [*constants, *state, *items])

    if length * _size(traced.jaxpr) > _MOST_UNROLLED:
        names = loop(
            graph,
            np.int64(length),
            True,
            state,
            lambda body, index, state: (True, apply(body, body.node("Gather", order, index), state)),
        )
        return names[:carried] + [graph.node("Gather", name, order) if reverse else name for name in names[carried:]]
    results = {}
    for index in order:
        outputs = apply(graph, index, state)
        state, results[index] = tuple(outputs[:carried]), [graph.node("Unsqueeze", y, [0]) for y in outputs[carried:]]
    pieces = zip(*(results[index] for index in range(length)), strict=True)
    return [value.name for value in state] + [graph.node("Concat", *own, axis=0) for own in pieces]


def _size(jaxpr: core.Jaxpr) -> int:
    """Its equations, with every scan written out."""
    return sum(
        1 + equation.params.get("length", 1) * sum(map(_size, core.jaxprs_in_params(equation.params)))
        for equation in jaxpr.eqns
    )


def _cond(graph: Graph, equation: core.JaxprEqn, which: Value, *operands: Value) -> list[str]:
    branches = equation.params["branches"]

    def from_branch(graph: Graph, index: int) -> list[Value]:
        if index == len(branches) - 1:
            return graph.inline(branches[index], operands)
        this, later = graph.nested(), graph.nested()
        outputs = this.inline(branches[index], operands)
        names = graph.nodes(
            "If",
            len(outputs),
            *graph.call(lambda which: which == index, which),
            then_branch=this.finish([], outputs),
            else_branch=later.finish([], from_branch(later, index + 1)),
        )
        return [value._replace(name=name) for value, name in zip(outputs, names, strict=True)]

    return [value.name for value in from_branch(graph, 0)]


RULES: dict[str, Rule] = {
    **dict.fromkeys(("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2"), _call),
    "while": _while,
    "scan": _scan,
    "cond": _cond,
}
