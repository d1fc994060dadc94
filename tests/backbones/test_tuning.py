import dataclasses

import jax
import numpy as np
import pytest

from tests.backbones.oracles import relative_error
from tests.backbones.tiny import pattern, write_tiny_dinov2
from vcjax import backbones
from vcjax.errors import InputError

IMAGES = np.stack([pattern(28, 42), pattern(28, 42)[::-1]])
READOUT = np.random.default_rng(0).standard_normal((2, 3, 32))


@pytest.fixture(scope="module")
def net(tmp_path_factory):
    return backbones.load("dinov2_small", write_tiny_dinov2(tmp_path_factory.mktemp("deep"), depth=4, mixing=1.0))


def response(net):
    return (net(IMAGES) * READOUT).sum()


def test_the_last_blocks_have_the_gradient_that_they_have_among_all(net):
    own = jax.jit(jax.grad(lambda last: response(net.with_params(last))))(net.params_of("block3", "block4", "norm"))
    every = jax.jit(jax.grad(lambda params: response(dataclasses.replace(net, params=params))))(net.params)
    expected = {f"block{at + 1}": jax.tree.map(lambda stack, at=at: stack[at], every["blocks"]) for at in (2, 3)}
    expected["norm"] = every["norm"]
    assert max(jax.tree.leaves(jax.tree.map(relative_error, own, expected))) < 1e-4


def test_the_blocks_before_them_keep_nothing_for_the_gradient(net):
    def kept(*groups):
        back = jax.eval_shape(
            lambda own: jax.vjp(lambda x: response(net.with_params(x)), own)[1], net.params_of(*groups)
        )
        return sum(leaf.size for leaf in jax.tree.leaves(back))

    assert kept("block4") < kept("block1") / 3


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_changed_block_acts_as_it_does_in_the_stack(net, precision):
    tuned = net.with_params(jax.tree.map(lambda own: 2 * own, net.params_of("block3")))
    blocks = jax.tree.map(lambda stack: stack.at[2].multiply(2), net.params["blocks"])
    stacked = dataclasses.replace(net, params=net.params | {"blocks": blocks})
    found, expected = (own.with_precision(precision).features(IMAGES, layers=net.layers) for own in (tuned, stacked))
    for layer in net.layers:
        assert relative_error(found[layer].values, expected[layer].values) < 1e-5


def test_unknown_and_rounded_groups_are_refused(net):
    for mistake in lambda: net.params_of("block5"), lambda: net.with_params({"block5": {}}):
        with pytest.raises(InputError, match=r"no parameters 'block5'.*block4"):
            mistake()
    with pytest.raises(InputError, match="rounded to int8"):
        net.with_precision("int8").params_of("norm")
