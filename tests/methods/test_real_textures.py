"""The gate of the real DINOv2, with no help from the rule for flat paint."""

import huggingface_hub
import jax
import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import vcjax
from vcjax import backbones, data
from vcjax.backbones import FeatureMap
from vcjax.cluster import kmeans
from vcjax.concepts import Dictionary, unit
from vcjax.methods import Sample, TrainingSet, occluders
from vcjax.runtime.driver import Driver

SIDE, CELLS = 224, 16


def test_a_part_under_a_real_texture_is_never_called_visible(shared):
    if not isinstance(huggingface_hub.try_to_load_from_cache("facebook/dinov2-small", "model.safetensors"), str):
        pytest.skip("DINOv2's weights have not been downloaded")
    net = backbones.load("dinov2_small")
    examples = data.load(shared / "data/car-bench/train").examples[::25][:16]
    photos = [np.array(Image.fromarray(example.photo.read()).resize((SIDE, SIDE))) for example in examples]
    boxes = [
        np.array([part.box for part in x.parts]) * SIDE / np.tile([x.photo.width, x.photo.height], 2) for x in examples
    ]

    def features(pixels):
        return np.asarray(net(pixels[None])[0], np.float16)

    maps, lattice = [*map(features, photos[:12])], net.lattice()
    centers = kmeans.fit(jax.random.key(0), unit(np.reshape(maps, (-1, net.channels()))), 64, restarts=1).centers
    samples = [
        Sample(own.shape[:2], own.copy, at, np.zeros(len(at), int), np.ones(1, bool), np.zeros((0, 4)), None, number)
        for number, (own, at) in enumerate(zip(maps, boxes, strict=False))
    ]
    gate = occluders.fit(jax.random.key(0), TrainingSet(samples, lattice, 1, Dictionary(centers)), Driver())

    def visibility(pixels, x0, y0, x1, y1):
        hidden = occluders.occlusion(
            gate, FeatureMap(features(pixels)[None], np.ones((1, CELLS, CELLS), bool), lattice)
        )
        share = np.kron(hidden[0], np.ones((SIDE // CELLS,) * 2))[y0:y1, x0:x1].mean()
        return vcjax.Detection("part", (x0, y0, x1, y1), 1.0, float(share)).visibility

    clear, covered = [], []
    for pixels, own in zip(photos[12:], boxes[12:], strict=True):
        x0, y0, x1, y1 = box = own[0].clip(0, SIDE).astype(int)
        clear.append(visibility(pixels, *box))
        for texture in load_sample_images().images:
            pixels[y0:y1, x0:x1] = texture[150:, 200:][: y1 - y0, : x1 - x0]
            covered.append(visibility(pixels, *box))
    assert clear.count("visible") >= 3 and "visible" not in covered, (clear, covered)
