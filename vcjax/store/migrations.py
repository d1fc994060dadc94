"""The only file that knows how earlier releases stored a model. It converts one to today's format, on opening."""

from pathlib import Path
from typing import Any

import jax
import numpy as np

from vcjax.errors import InputError
from vcjax.runtime import checkpoint
from vcjax.store import arrays

MODEL_FORMAT = 3
ARRAYS = "arrays.safetensors"

Tree = dict[str, Any]

_PIXELS = 12, 12, 3
# What `learned_votes` had as constants, where they differ from today's defaults or may come to.
_METHOD: Tree = {
    "dilations": (1, 2, 4, 6, 2, 1),
    "pixel_width": 16,
    "prior_logit": -4.5,
    "logit_gain": 3.0,
    "walk_steps": 3,
    "walk_deviation": 2.0,
    "walk_reach": 10,
    "walk_temperature": 0.1,
    "best_size": 4.0,
    "size_tolerance": 0.8,
    "absent": 0.6,
    "present": 0.72,
    "one_part_margin": 0.25,
    "contrast": 1.5,
    "agreement_reach": 1,
    "mask_bias": 0.0,
    "trust_masks": False,
}
_FINE: Tree = {"subdivisions": 2, "fine_width": 32, "fine_dilations": (1, 1), "agreement": 0.3}
_LARGE = 1000.0


def read_arrays(folder: Path) -> Tree:
    if (folder / ARRAYS).exists():
        return arrays.load(folder / ARRAYS)[0]
    stored = checkpoint.load(folder / "arrays")  # Format 1, in which an asked model is its parameters alone.
    return stored if "params" in stored else {"params": stored, "concepts": np.zeros((0, 0), np.float32)}


def require_known(description: Tree, where: Path) -> None:
    if (version := description["format_version"]) > MODEL_FORMAT:
        raise InputError(f"The model in {where} has format {version}, which needs a newer vcjax.")


def migrate(description: Tree, tree: Tree) -> tuple[Tree, Tree]:
    """A model's description and arrays, in today's format."""
    for step in (_from_1, _from_2)[description["format_version"] - 1 :]:
        description, tree = step(description, tree)
    return description | {"format_version": MODEL_FORMAT}, tree


def part_names(description: Tree) -> list[str]:
    return [part if isinstance(part, str) else part["name"] for part in description["parts"]]


def _from_1(stored: Tree, tree: Tree) -> tuple[Tree, Tree]:
    if "backbone" not in stored:  # It learned from answers.
        return stored | {"gaze": None, "calibration": {"slopes": [1.0], "intercepts": [0.0], "threshold": 0.5}}, tree
    sight = {"layer": stored["backbone"]["layer"], "detail": "", "levels": 1}
    gaze = {"sight": sight, "size": stored["resolution"], "cropped": stored["cropped"], "shape": "side"}
    parts = [{"name": name, "id": id} for name, id in stored["parts"].items()]
    return stored | {"checksum": stored["backbone"]["checksum"], "gaze": gaze, "parts": parts}, tree


def _from_2(stored: Tree, tree: Tree) -> tuple[Tree, Tree]:
    gaze, method = stored["gaze"], stored["config"]["method"]
    stored = {key: value for key, value in stored.items() if key != "gaze"} | {"fitted": {}, "photographs": False}
    if not gaze:
        return stored | {"layer": "", "framing": None}, tree
    framing = {"size": gaze["size"], "crops": gaze["cropped"]}
    stored |= {"layer": gaze["sight"]["layer"], "framing": framing, "photographs": gaze.get("photographs", False)}
    params = {**tree["params"]}
    if method in ("voting", "learned_votes"):
        params["gate"] = {name: params["gate"][name] for name in ("centers", "threshold", "softness")}
    if method == "learned_votes":
        fitted, params = _learned_votes(tree["params"], params["gate"], gaze["sight"])
        if fitted["objects"]:
            usual = gaze["size"] if gaze["cropped"] else 16 * float(params["statistics"]["sizes"][-1].min())
            framing |= {"object_size": usual}
        framing |= {"most_cells": 50_000} if gaze["shape"] == "scene" else {}
        stored["fitted"] = fitted
    return stored, tree | {"params": params}


def _learned_votes(old: Tree, gate: Tree, sight: Tree) -> tuple[Tree, Tree]:
    """The method's fields, and its parameters."""
    stacked = (
        old["head"] if old["head"]["output"]["bias"].ndim == 2 else jax.tree.map(lambda own: own[None], old["head"])
    )
    heads = [jax.tree.map(lambda own, at=at: own[at], stacked) for at in range(len(stacked["output"]["bias"]))]
    parts, channels, width = len(old["sizes"]) - 1, len(old["mean"]), heads[0]["kernels"].shape[-1]
    pixels = int(np.prod(_PIXELS))
    detail_mean, detail_deviation = (
        old.get("detail_mean", np.zeros(pixels)),
        old.get("detail_deviation", np.ones(pixels)),
    )
    statistics = {
        "mean": np.r_[old["mean"], detail_mean[:-pixels]],
        "deviation": np.r_[np.full(channels, old["deviation"]), detail_deviation[:-pixels]],
        "pixel_mean": detail_mean[-pixels:].reshape(_PIXELS),
        "pixel_deviation": detail_deviation[-pixels:].reshape(_PIXELS),
        "sizes": old["sizes"],
    }
    fields = _METHOD | {"width": width, "parts": parts, "objects": "objectless" not in old, "octaves": sight["levels"]}
    fields |= {"masks": len(heads[0]["output"]["bias"]) > 5 * parts + 4, "detail": sight["detail"] or "pixels"}
    if sight["detail"]:
        fields, heads = fields | _FINE, [*map(_with_one_embedding, heads)]
    else:
        fields |= {"subdivisions": 1, "fine_width": width + 1, "fine_dilations": (1,), "agreement": 0.0}
        heads = [*map(_with_fine_layers, heads)]
    # Without a mean feature it never doubts, and without a contrast it never calls a photo unfamiliar.
    fields |= {} if "presence" in old else {"absent": -2.0, "present": -1.0}
    fields |= {} if "contrast" in old["gate"] else {"contrast": -1.0}
    looks = old.get("presence") or {"means": np.zeros((parts + 1, channels)), "cells": np.ones(parts + 1, np.int32)}
    # It knows nothing of how sizes look, so it takes every size for a usual one.
    sizes = {"size_weights": 0 * statistics["mean"], "size_bias": np.zeros(()), "size_range": np.array([-99.0, 99.0])}
    params = {"statistics": statistics, "looks": looks | sizes, "gate": gate, "heads": heads}
    return fields, jax.tree.map(lambda own: np.asarray(own, np.int32 if own.dtype == np.int32 else np.float32), params)


def _with_one_embedding(head: Tree) -> Tree:
    kernel = np.concatenate([head[name]["kernel"] for name in ("embedding", "early") if name in head])
    return {name: own for name, own in head.items() if name != "early"} | {"embedding": {"kernel": kernel}}


def _with_fine_layers(head: Tree) -> Tree:
    """A head that voted once for each cell, with fine layers that hand its state on unchanged.

    They would normalise it again. One more channel, which is large and constant, makes that a division by a constant.
    """
    width, output = head["kernels"].shape[-1], head["output"]
    return head | {
        "embedding": {"kernel": np.pad(head["embedding"]["kernel"], [(0, 0), (0, width + 1)])},
        "spreading": {"kernel": np.pad(np.eye(width), [(0, width + 1), (0, 1)])},
        "pixels": {"kernel": np.zeros((int(np.prod(_PIXELS)) // 4, 16)), "bias": np.zeros(16)},
        "quarters": {"kernel": np.zeros((4 * 16, width + 1))},
        "fine_kernels": np.zeros((1, 3, 3, width + 1, width + 1)),
        "fine_biases": _LARGE * np.eye(width + 1)[-1:],
        "output": output | {"kernel": np.pad(output["kernel"], [(0, 1), (0, 0)]) * _LARGE / np.sqrt(width + 1)},
    }
