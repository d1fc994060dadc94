"""The networks in float64 NumPy, for one photo, straight from PyTorch's tensors."""

import math

import numpy as np
from PIL import Image
from scipy.special import erf, expit, softmax


def relative_error(values, reference):
    assert np.shape(values) == np.shape(reference)
    return np.abs(np.asarray(values) - reference).max() / np.abs(reference).max()


def standardize(photo):
    return (photo / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]


def convolve(maps, weight):
    """`weight` is (outputs, inputs, 3, 3)."""
    padded = np.pad(np.float64(maps), ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), axis=(0, 1))
    return np.tensordot(windows, weight, axes=((2, 3, 4), (1, 2, 3)))


def vgg16(tensors, photo):
    maps, outputs, index = standardize(photo), {}, 0
    for stage, convolutions in enumerate((2, 2, 3, 3, 3), start=1):
        for number in range(1, convolutions + 1):
            maps = convolve(maps, tensors[f"features.{index}.weight"]) + tensors[f"features.{index}.bias"]
            outputs[f"conv{stage}_{number}"] = maps
            outputs[f"relu{stage}_{number}"] = maps = np.maximum(maps, 0)
            index += 2
        rows, columns = maps.shape[0] // 2, maps.shape[1] // 2
        maps = maps[: 2 * rows, : 2 * columns].reshape(rows, 2, columns, 2, -1).max((1, 3))
        outputs[f"pool{stage}"] = maps
        index += 1
    return outputs


def vgg16_logits(tensors, pool5):
    def bins(length):
        return [slice(math.floor(i * length / 7), math.ceil((i + 1) * length / 7)) for i in range(7)]

    def dense(index, inputs):
        return tensors[f"classifier.{index}.weight"] @ inputs + tensors[f"classifier.{index}.bias"]

    pooled = np.array([[pool5[r, c].mean((0, 1)) for c in bins(pool5.shape[1])] for r in bins(pool5.shape[0])])
    return dense(6, np.maximum(dense(3, np.maximum(dense(0, pooled.transpose(2, 0, 1).ravel()), 0)), 0))


def bicubic(array, length):
    """Resizes the first axis as `torch.nn.functional.interpolate(mode="bicubic")` does."""

    def keys(x):
        return 1.25 * x**3 - 2.25 * x**2 + 1 if x <= 1 else -0.75 * x**3 + 3.75 * x**2 - 6 * x + 3

    resized = []
    for index in range(length):
        center = (index + 0.5) * len(array) / length - 0.5
        taps = range(math.floor(center) - 1, math.floor(center) + 3)
        resized.append(sum(keys(abs(tap - center)) * array[min(max(tap, 0), len(array) - 1)] for tap in taps))
    return np.array(resized)


def antialiased(array, length):
    """The same with `antialias=True`, which is Pillow's filter."""
    flat = Image.fromarray(np.float32(array).reshape(len(array), -1))
    return np.asarray(flat.resize((flat.width, length), Image.Resampling.BICUBIC)).reshape(length, *array.shape[1:])


def dinov2(tensors, photo, heads):
    def dense(key, inputs):
        return inputs @ tensors[f"{key}.weight"].T + tensors[f"{key}.bias"]

    def norm(key, inputs):
        centered = inputs - inputs.mean(-1, keepdims=True)
        return (
            centered / np.sqrt(inputs.var(-1, keepdims=True) + 1e-6) * tensors[f"{key}.weight"] + tensors[f"{key}.bias"]
        )

    rows, columns = photo.shape[0] // 14, photo.shape[1] // 14
    patches = standardize(photo)[: 14 * rows, : 14 * columns].reshape(rows, 14, columns, 14, 3)
    embedding = "embeddings.patch_embeddings.projection"
    cells = np.tensordot(patches, tensors[f"{embedding}.weight"], ((4, 1, 3), (1, 2, 3))) + tensors[f"{embedding}.bias"]
    positions = tensors["embeddings.position_embeddings"][0]
    side = math.isqrt(len(positions) - 1)
    registers = tensors.get("embeddings.register_tokens", np.zeros((1, 0, cells.shape[-1])))[0]
    resize = antialiased if len(registers) else bicubic
    cells += resize(resize(positions[1:].reshape(side, side, -1), rows).swapaxes(0, 1), columns).swapaxes(0, 1)
    tokens = np.vstack([tensors["embeddings.cls_token"][0] + positions[0], registers, *cells])

    def perceptron(key, inputs):
        if f"{key}.weights_in.weight" in tensors:
            gate, values = np.split(dense(f"{key}.weights_in", inputs), 2, axis=1)
            return dense(f"{key}.weights_out", gate * expit(gate) * values)
        hidden = dense(f"{key}.fc1", inputs)
        return dense(f"{key}.fc2", hidden * (1 + erf(hidden / math.sqrt(2))) / 2)

    outputs = {}
    while f"{(block := f'encoder.layer.{len(outputs)}')}.norm1.weight" in tensors:
        normed = norm(f"{block}.norm1", tokens)
        qkv = [dense(f"{block}.attention.attention.{name}", normed) for name in ("query", "key", "value")]
        each_head = zip(*(np.split(part, heads, axis=1) for part in qkv), strict=True)
        attended = np.hstack([softmax(q @ k.T / math.sqrt(q.shape[1]), axis=1) @ v for q, k, v in each_head])
        tokens = tokens + tensors[f"{block}.layer_scale1.lambda1"] * dense(f"{block}.attention.output.dense", attended)
        change = perceptron(f"{block}.mlp", norm(f"{block}.norm2", tokens))
        tokens = tokens + tensors[f"{block}.layer_scale2.lambda1"] * change
        outputs[f"block{len(outputs) + 1}"] = tokens
    outputs["norm"] = norm("layernorm", tokens)
    return {name: tokens[1 + len(registers) :].reshape(cells.shape) for name, tokens in outputs.items()}
