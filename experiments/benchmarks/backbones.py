"""Times the backbones beside PyTorch, transformers and ONNX Runtime, on JAX's default device, with each one's error.

    python experiments/benchmarks/backbones.py [--photos DATA] [--vgg16-weights FILE] [--random] [NAME ...]

With --random it needs no download and no photos. Both sides go from uint8 photos to features, all on the device.
"""

import argparse
import functools
import importlib.util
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
from vcjax.backbones.precision import PRECISIONS

BASELINE = "PyTorch float32"

Contender = Callable[[], object]
Peer = torch.nn.Module


class Cells(torch.nn.Module):
    """From standardised pixels to the default layer, channels last."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        output = self.model(pixels)
        return output.permute(0, 2, 3, 1) if torch.is_tensor(output) else peers.cells(self.model, output[0])


def load_peer(name: str, args: argparse.Namespace, folder: Path, device: str) -> tuple[Peer, Path | None]:
    """The model, and where its weights are if they are not the hub's."""
    if name == "vgg16":
        vgg, weights = peers.vgg16(args, folder)
        model = vgg.features[: peers.VGG_DEPTHS["pool4"]].to(memory_format=torch.channels_last)
    else:
        model, weights = peers.dinov2(name, folder, random=args.random)
    return Cells(model).eval().to(device), weights


def in_onnx_int8(peer: Peer, images: torch.Tensor, folder: Path) -> Contender:
    """ONNX Runtime's dynamic quantisation, which like vcjax's needs no calibration."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    exact, rounded = folder / "float32.onnx", folder / "int8.onnx"
    torch.onnx.export(peer, (peers.standardize(images),), exact, input_names=["pixels"], dynamo=False)
    quantize_dynamic(exact, rounded, op_types_to_quantize=["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = timing.cores()
    session = onnxruntime.InferenceSession(rounded, options)
    return lambda: session.run(None, {"pixels": peers.standardize(images).contiguous().numpy()})[0]


def run_peer(peer: Peer, images: torch.Tensor, precision: str) -> torch.Tensor:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=precision == "bfloat16"):
        features = peer(peers.standardize(images))
    if images.is_cuda:
        torch.cuda.synchronize()
    return features


def measure(name: str, args: argparse.Namespace, folder: Path, device: str) -> Iterator[tuple[object, ...]]:
    peer, weights = load_peer(name, args, folder, device)
    net = backbones.load(name, weights)
    size = tuple(int(net.lattice().stride) * cells for cells in args.cells)
    images = np.stack(peers.photos(None if args.random else args.photos, [size] * args.batch))
    ours, theirs = jax.device_put(images), torch.tensor(images, device=device)

    contenders: dict[str, Contender] = {}
    for precision in dict.fromkeys(["float32", *args.precisions]):
        if precision != "int8":
            contenders[f"PyTorch {precision}"] = functools.partial(run_peer, peer, theirs, precision)
        elif name != "vgg16" and device == "cpu" and importlib.util.find_spec("onnxruntime"):
            contenders["ONNX Runtime int8"] = in_onnx_int8(peer, theirs, folder)
        contenders[f"vcjax {precision}"] = functools.partial(net.with_precision(precision), ours)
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
    parser.add_argument("--batch", type=int, default=1 if device == "cpu" else 64, help="as the commands run")
    parser.add_argument("--cells", type=int, nargs=2, default=[14, 28], help="by default, a car seen from the side")
    parser.add_argument("--rounds", type=int, default=9 if device == "cpu" else 20)
    usable = [each for each in PRECISIONS if each != "bfloat16" or backbones.has_fast_bfloat16()]
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=usable)
    args = parser.parse_args()

    torch.set_num_threads(timing.cores())
    torch.backends.cudnn.allow_tf32 = False  # Float32 means float32, on both sides.
    torch.backends.cudnn.benchmark = True
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        rows = [row for name in args.names for row in measure(name, args, Path(folder), device)]
    timing.print_table(
        f"Batches of {args.batch} photos of {args.cells[0]} x {args.cells[1]} cells; "
        f"{timing.hardware()}, torch {torch.__version__}",
        ["backbone", "run by", "ms a photo", "speed", "warm-up, s", "relative RMS error"],
        rows,
    )


if __name__ == "__main__":
    main()
