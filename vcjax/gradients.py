"""For functions that `jax.grad` would find flat in silence. Neither helper changes a value."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import jax

from vcjax.errors import InputError

Value = TypeVar("Value")


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def borrowed(twin: Callable[..., Value], value: Value, *arguments: Any) -> Value:
    """`value`, with the derivatives of `twin(*arguments)`, which computes the same in a way that has some."""
    return value


@borrowed.defjvp
def _borrow(twin: Callable[..., Any], primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    return borrowed(twin, *primals), jax.jvp(twin, primals[1:], tangents[1:])[1]


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
def refused(value: Value, reason: str) -> Value:
    """`value`, on its way into a function that changes only in steps. Differentiating it raises, with the `reason`."""
    return value


@refused.defjvp
def _refuse(reason: str, primals: Any, tangents: Any) -> NoReturn:
    raise InputError(f"{reason}, so it has no gradient by them. To hold them constant, use `jax.lax.stop_gradient`.")
