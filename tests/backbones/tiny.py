"""Small random checkpoints, in the layouts of the published ones."""

import json
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

PATCH = 14


def write_tiny_dinov2(folder, *, width=32, heads=2, depth=2, grid=5, mixing=0.1, seed=0) -> Path:
    """Writes a DINOv2 that `load("dinov2_small", weights=folder)` accepts, and returns the folder.

    A cell's features mostly describe the coarse colours of its own patch, so a detector can learn from them. `mixing`
    is how strongly its position and the blocks change that.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    config = {
        "model_type": "dinov2",
        "hidden_size": width,
        "num_attention_heads": heads,
        "num_hidden_layers": depth,
        "patch_size": PATCH,
        "image_size": grid * PATCH,
    }
    (folder / "config.json").write_text(json.dumps(config))
    write_tensors(folder / "model.safetensors", dinov2_tensors(width, depth, grid, mixing, seed))
    return folder


def write_tensors(path, tensors) -> Path:
    save_file({key: np.ascontiguousarray(value, np.float32) for key, value in tensors.items()}, path)
    return path


def dinov2_tensors(width, depth, grid, mixing, seed):
    normal = np.random.default_rng(seed).standard_normal
    # Filters of 3 x 3 flat blocks, unlike white noise, respond alike to a patch that has moved by a pixel.
    blocks = np.arange(PATCH) * 3 // PATCH
    filters = normal((width, 3, 3, 3))[:, :, blocks][..., blocks] + 0.1 * normal((width, 3, PATCH, PATCH))
    tensors = {
        "embeddings.cls_token": normal((1, 1, width)),
        "embeddings.mask_token": np.zeros((1, width)),
        "embeddings.position_embeddings": mixing * normal((1, 1 + grid**2, width)),
        "embeddings.patch_embeddings.projection.weight": filters / 100,
        "embeddings.patch_embeddings.projection.bias": 0.5 * normal(width),
    }

    def add_norm(key):
        tensors[f"{key}.weight"], tensors[f"{key}.bias"] = 1 + 0.1 * normal(width), 0.1 * normal(width)

    def add_dense(key, inputs, outputs):
        tensors[f"{key}.weight"], tensors[f"{key}.bias"] = (
            normal((outputs, inputs)) / inputs**0.5,
            0.1 * normal(outputs),
        )

    for index in range(depth):
        block = f"encoder.layer.{index}"
        for name in ("attention.query", "attention.key", "attention.value", "output.dense"):
            add_dense(f"{block}.attention.{name}", width, width)
        add_dense(f"{block}.mlp.fc1", width, 4 * width)
        add_dense(f"{block}.mlp.fc2", 4 * width, width)
        for half in (1, 2):
            add_norm(f"{block}.norm{half}")
            tensors[f"{block}.layer_scale{half}.lambda1"] = mixing * normal(width)
    add_norm("layernorm")
    return tensors


def vgg16_tensors(seed=0):
    """The 13 convolutions, at their real size: 59 MB."""
    rng = np.random.default_rng(seed)
    indices = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
    widths = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512)
    tensors = {}
    for index, inputs, outputs in zip(indices, widths[:-1], widths[1:], strict=True):
        kernel = rng.standard_normal((outputs, inputs, 3, 3), np.float32)
        tensors[f"features.{index}.weight"] = kernel * (2 / (9 * inputs)) ** 0.5
        tensors[f"features.{index}.bias"] = 0.1 * rng.standard_normal(outputs, np.float32)
    return tensors


def classifier_tensors(hidden=16, classes=10, seed=0):
    """A narrow classifier for VGG-16, in torchvision's layout."""
    normal = np.random.default_rng(seed).standard_normal
    tensors = {}
    for index, inputs, outputs in ((0, 512 * 7 * 7, hidden), (3, hidden, hidden), (6, hidden, classes)):
        tensors[f"classifier.{index}.weight"] = normal((outputs, inputs)) / inputs**0.5
        tensors[f"classifier.{index}.bias"] = 0.1 * normal(outputs)
    return tensors


def pattern(height, width):
    """A uint8 photo of waves and edges that depends on no random generator, for recorded values to rest on."""
    y, x, channel = np.ogrid[:height, :width, :3]
    return ((x * x // 7 + 3 * y * (channel + 1) + x * y // 11 + 40 * channel) % 256).astype(np.uint8)


def padded_batch(photos, shape):
    """Images and sizes, with noise for padding."""
    images = np.random.default_rng(0).integers(0, 256, (len(photos), *shape, 3), np.uint8)
    for image, photo in zip(images, photos, strict=True):
        image[: photo.shape[0], : photo.shape[1]] = photo
    return images, np.array([photo.shape[:2] for photo in photos])
