"""What a gradient by DINOv2-small's last blocks costs, beside one by all its weights.

taskset -c 1 python experiments/benchmarks/tuning.py
"""

import dataclasses

import jax
import numpy as np
import timing

from vcjax import backbones

IMAGES = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)


def main() -> None:
    net = backbones.load("dinov2_small")
    last = net.params_of("block11", "block12", "norm")
    by_last = jax.jit(jax.grad(lambda last, net, images: net.with_params(last)(images).std()))
    by_all = jax.jit(jax.grad(lambda params, net, images: dataclasses.replace(net, params=params)(images).std()))
    contenders = {
        "no gradient": lambda: net(IMAGES),
        "the last two blocks": lambda: by_last(last, net, IMAGES),
        "all weights": lambda: by_all(net.params, net, IMAGES),
    }
    rows = [[name, 1000 * own.seconds / len(IMAGES), own.warm_up] for name, own in timing.race(contenders).items()]
    timing.print_table(timing.hardware(), ["", "ms a photo", "compiling, s"], rows)


if __name__ == "__main__":
    main()
