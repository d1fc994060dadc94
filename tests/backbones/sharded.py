"""Runs both architectures on a batch that is sharded over two devices. A test starts it in a process of its own."""

import re
import sys

import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from safetensors.numpy import load_file

from tests.backbones import oracles
from tests.backbones.tiny import padded_batch, pattern
from vcjax import backbones


def check(net, photos, oracle, axis_type):
    mesh = jax.make_mesh((2,), ("photos",), axis_types=(axis_type,))
    batch = jax.device_put(padded_batch(photos, (42, 42)), NamedSharding(mesh, PartitionSpec("photos")))
    compiled = jax.jit(lambda net, *batch: net.features(*batch)[net.layer]).lower(net, *batch).compile()
    assert not re.search("all-gather|all-reduce|all-to-all|collective-permute", compiled.as_text())
    features = compiled(net, *batch)
    assert [len(shard.data) for shard in features.values.addressable_shards] == [2, 2]
    for photo, values, valid in zip(photos, np.asarray(features.values), np.asarray(features.valid), strict=True):
        assert oracles.relative_error(values[valid], oracle(photo)[net.layer].reshape(-1, net.channels())) < 1e-5


if __name__ == "__main__":
    photos = [pattern(42, 42), pattern(32, 40), pattern(41, 33), pattern(34, 34)]
    dino, vgg = backbones.load("dinov2_small", sys.argv[1]), backbones.load("vgg16", sys.argv[2], "conv2_1")
    dino_tensors, vgg_tensors = load_file(f"{sys.argv[1]}/model.safetensors"), load_file(sys.argv[2])
    check(dino, photos, lambda photo: oracles.dinov2(dino_tensors, photo, heads=2), AxisType.Auto)
    check(vgg, photos, lambda photo: oracles.vgg16(vgg_tensors, photo), AxisType.Explicit)
