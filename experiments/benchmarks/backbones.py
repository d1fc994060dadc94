"""Times the backbones beside PyTorch and transformers, on JAX's default device, with each one's error.

    python experiments/benchmarks/backbones.py [--photos FOLDER] [--vgg16-weights FILE] [--random] [NAME ...]

With --random it needs no download and no photos. Both sides go from uint8 photos to features, all on the device.
"""

import argparse
import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import backbone_peers as peers
import jax
import numpy as np
import timing
import torch

from vcjax import backbones

ROWS, COLUMNS = 14, 28  # In cells: a car seen from the side.
BASELINE = "PyTorch float32"

Contender = Callable[[], object]
Peer = Callable[[torch.Tensor], torch.Tensor]


def load_peer(name: str, args: argparse.Namespace, folder: Path, device: str) -> tuple[Peer, Path | None]:
    """A function from standardised pixels to the default layer, channels last, and where its weights are."""
    if name == "vgg16":
        vgg, weights = peers.vgg16(args.vgg16_weights, folder)
        to_pool4 = vgg.features[: peers.VGG_DEPTHS["pool4"]].to(device, memory_format=torch.channels_last)
        return lambda pixels: to_pool4(pixels).permute(0, 2, 3, 1), weights
    dino, dino_weights = peers.dinov2(name, folder, random=args.random)
    dino.to(device)
    return lambda pixels: dino(pixels).last_hidden_state[:, 1:], dino_weights


def run_peer(peer: Peer, images: torch.Tensor, precision: str) -> torch.Tensor:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=precision == "bfloat16"):
        features = peer(peers.standardize(images))
    if images.is_cuda:
        torch.cuda.synchronize()
    return features


def measure(name: str, args: argparse.Namespace, folder: Path, device: str) -> Iterator[tuple[object, ...]]:
    peer, weights = load_peer(name, args, folder, device)
    nets = [backbones.load(name, weights, precision=precision) for precision in args.precisions]
    stride = int(nets[0].lattice().stride)
    images = np.stack(
        peers.photos(None if args.random else args.photos, [(ROWS * stride, COLUMNS * stride)] * args.batch)
    )
    ours, theirs = jax.device_put(images), torch.tensor(images, device=device)

    contenders: dict[str, Contender] = {}
    for net in nets:
        contenders[f"PyTorch {net.precision}"] = functools.partial(run_peer, peer, theirs, net.precision)
        contenders[f"vcjax {net.precision}"] = functools.partial(net, ours)
    results = timing.race(contenders, rounds=args.rounds)

    reference = to_numpy(results[BASELINE].output)
    for contender, result in results.items():
        difference = to_numpy(result.output).reshape(reference.shape) - reference
        error = float(np.linalg.norm(difference) / np.linalg.norm(reference))
        speed = results[BASELINE].seconds / result.seconds
        yield name, contender, 1000 * result.seconds / args.batch, f"{speed:.2f}x", result.warm_up, error


def to_numpy(features: object) -> np.ndarray:
    return features.float().cpu().numpy() if isinstance(features, torch.Tensor) else np.asarray(features)


def main() -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Leaves PyTorch some of the GPU's memory.
    device = {"cpu": "cpu", "gpu": "cuda"}[jax.default_backend()]
    parser = peers.argument_parser(__doc__)
    parser.add_argument("names", nargs="*", default=["vgg16", "dinov2_small"])
    parser.add_argument("--batch", type=int, default=4 if device == "cpu" else 64)
    parser.add_argument("--rounds", type=int, default=5 if device == "cpu" else 20)
    parser.add_argument(
        "--bfloat16",
        action=argparse.BooleanOptionalAction,
        default=backbones.has_fast_bfloat16(),
        help="time bfloat16 too; by default, only where the device has it",
    )
    args = parser.parse_args()
    args.precisions = ["float32", "bfloat16"] if args.bfloat16 else ["float32"]

    torch.backends.cudnn.allow_tf32 = False  # Float32 means float32, on both sides.
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        rows = [row for name in args.names for row in measure(name, args, Path(folder), device)]
    timing.print_table(
        f"Batches of {args.batch} photos of {ROWS} x {COLUMNS} cells; {timing.hardware()}, torch {torch.__version__}",
        ["backbone", "run by", "ms a photo", "speed", "warm-up, s", "relative RMS error"],
        rows,
    )


if __name__ == "__main__":
    main()
