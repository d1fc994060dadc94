"""Nested dicts of arrays as one safetensors file, with a description in JSON. Nothing in it can run."""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
import safetensors.numpy

from vcjax.store import files


def save(path: Path, tree: dict[str, Any], description: Any = None) -> None:
    with files.replacing(path) as file:
        file.write(encode(tree, description))


def encode(tree: dict[str, Any], description: Any) -> bytes:
    leaves, structure = jax.tree.flatten(tree)
    tensors = {str(index): np.asarray(leaf, order="C") for index, leaf in enumerate(leaves)}
    header = {"vcjax": json.dumps([description, jax.tree.unflatten(structure, tensors)], allow_nan=False)}
    return safetensors.numpy.save(tensors, header)


def load(path: Path) -> tuple[dict[str, Any], Any]:
    """The arrays and their description."""
    with safetensors.safe_open(path, "numpy") as file:
        description, names = json.loads(file.metadata()["vcjax"])
        return jax.tree.map(file.get_tensor, names), description
