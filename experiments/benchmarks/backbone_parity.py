"""Checks that the backbones agree with PyTorch and transformers to 1e-4 in float32, alone and padded in a batch.

    python experiments/benchmarks/backbone_parity.py [--photos DATA] [--vgg16-weights FILE] [--random] [NAME ...]

A NAME may be the hub's id of a DINOv2. It exits with status 1 if any does not.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import backbone_peers as peers
import numpy as np
import timing
import torch

from vcjax import backbones

TOLERANCE = 1e-4
SIZES = [(131, 203), (170, 117)]  # Not square, and not whole cells.

Outputs = dict[str, np.ndarray]
Peer = Callable[[torch.Tensor], dict[str, torch.Tensor]]


def load_pair(name: str, args: argparse.Namespace, folder: Path) -> tuple[backbones.Backbone, Peer]:
    if name == "vgg16":
        vgg, weights = peers.vgg16(args, folder, classifier=True)

        def run_vgg(pixels: torch.Tensor) -> dict[str, torch.Tensor]:
            maps = {
                layer: vgg.features[:depth](pixels).permute(0, 2, 3, 1) for layer, depth in peers.VGG_DEPTHS.items()
            }
            return maps | {"logits": vgg(pixels)}

        return backbones.load(name, weights, classifier=True), run_vgg

    dino, dino_weights = peers.dinov2(name, folder, random=args.random)

    def run_dino(pixels: torch.Tensor) -> dict[str, torch.Tensor]:
        output = dino(pixels, output_hidden_states=True)
        return {
            "block9": peers.cells(dino, output.hidden_states[9]),
            "norm": peers.cells(dino, output.last_hidden_state),
        }

    return backbones.load(name, dino_weights), run_dino


def run_batch(net: backbones.Backbone, photos: list[np.ndarray], layers: list[str]) -> Iterator[Outputs]:
    """Each photo's outputs, from one batch whose padding is white."""
    sizes = np.array([photo.shape[:2] for photo in photos])
    images = np.full((len(photos), *sizes.max(0), 3), 255, np.uint8)
    for image, photo in zip(images, photos, strict=True):
        image[: photo.shape[0], : photo.shape[1]] = photo
    maps = net.features(images, sizes, [layer for layer in layers if layer != "logits"])
    for index in range(len(photos)):
        outputs = {layer: np.asarray(m.values)[index][np.asarray(m.valid)[index]] for layer, m in maps.items()}
        if "logits" in layers:
            outputs["logits"] = np.asarray(net.classify(images, sizes))[index]
        yield outputs


def compare(net: backbones.Backbone, peer: Peer, photos: list[np.ndarray]) -> Iterator[tuple[str, str, float, float]]:
    references = [peer(peers.standardize(torch.tensor(photo[None]))) for photo in photos]
    layers = list(references[0])
    alone, padded = list(run_batch(net, photos[:1], layers)), list(run_batch(net, photos, layers))

    def worst(results: list[Outputs], layer: str) -> float:
        pairs = zip(results, references, strict=False)
        return float(np.max([peers.relative_error(ours[layer], theirs[layer].numpy()) for ours, theirs in pairs]))

    return ((net.name, layer, worst(alone, layer), worst(padded, layer)) for layer in layers)


def main() -> None:
    parser = peers.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", default=backbones.NAMES)
    args = parser.parse_args()

    photos = peers.photos(None if args.random else args.photos, SIZES)
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        rows = [row for name in args.names for row in compare(*load_pair(name, args, Path(folder)), photos)]
    title = f"Relative error against torch {torch.__version__} on the CPU; vcjax on {timing.hardware()}"
    timing.print_table(title, ["backbone", "layer", "alone", "padded in a batch"], rows)
    if not all(error < TOLERANCE for row in rows for error in row[2:]):
        sys.exit(f"Some errors exceed {TOLERANCE}.")


if __name__ == "__main__":
    main()
