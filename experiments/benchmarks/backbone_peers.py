"""The PyTorch models that the backbones are measured against, and the weights and photos that both sides are given."""

import argparse
from pathlib import Path

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from vcjax import data

_MEAN = torch.tensor([0.485, 0.456, 0.406])[:, None, None]
_DEVIATION = torch.tensor([0.229, 0.224, 0.225])[:, None, None]

# How many of torchvision's `features` lead to each layer.
VGG_DEPTHS = {"pool3": 17, "conv4_3": 22, "pool4": 24, "pool5": 31}
_TIMM_NAMES = {"classifier.0": "pre_logits.fc1", "classifier.3": "pre_logits.fc2", "classifier.6": "head.fc"}

transformers.logging.disable_progress_bar()


def argument_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", default="bench:car-bench/test", help="any DATA")
    parser.add_argument("--vgg16-weights", type=Path, help="a safetensors file; by default, the hub's")
    parser.add_argument("--random", action="store_true", help="use random weights, and smooth noise for photos")
    return parser


class VGG16(torch.nn.Module):
    """torchvision's model, tensor names included. torchvision itself does not import beside every build of torch."""

    def __init__(self, *, classifier: bool = False) -> None:
        super().__init__()
        nn = torch.nn
        self.features = nn.Sequential()
        inputs = 3
        for convolutions, channels in ((2, 64), (2, 128), (3, 256), (3, 512), (3, 512)):
            for _ in range(convolutions):
                self.features.extend([nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU(inplace=True)])
                nn.init.kaiming_normal_(self.features[-2].weight, nonlinearity="relu")
                inputs = channels
            self.features.append(nn.MaxPool2d(2))
        if classifier:
            hidden = [nn.Linear(25088, 4096), nn.ReLU(), nn.Dropout(), nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()]
            self.classifier = nn.Sequential(*hidden, nn.Linear(4096, 1000))

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.classifier(torch.nn.functional.adaptive_avg_pool2d(self.features(pixels), 7).flatten(1))


def vgg16(args: argparse.Namespace, folder: Path, *, classifier: bool = False) -> tuple[VGG16, Path | None]:
    """The hub's model and None; or another, and a file in `folder` with its weights. What a file lacks is random."""
    torch.manual_seed(0)
    model = VGG16(classifier=classifier).eval()
    if not (args.vgg16_weights or args.random):
        with safe_open(hf_hub_download("timm/vgg16.tv_in1k", "model.safetensors"), "pt") as file:
            for name, tensor in model.state_dict().items():
                layer, _, kind = name.rpartition(".")
                tensor.copy_(file.get_tensor(f"{_TIMM_NAMES.get(layer, layer)}.{kind}").reshape(tensor.shape))
        return model, None
    if args.vgg16_weights:
        model.load_state_dict(load_file(args.vgg16_weights), strict=False)
    save_file(model.state_dict(), folder / "vgg16.safetensors")
    return model, folder / "vgg16.safetensors"


def dinov2(name: str, folder: Path, *, random: bool = False) -> tuple[torch.nn.Module, Path | None]:
    """The hub's model and None, or a random one of the same size and where in `folder` its weights are."""
    if not random:
        repository = name if "/" in name else f"facebook/{name.replace('_', '-')}"
        return transformers.AutoModel.from_pretrained(repository).eval(), None
    torch.manual_seed(0)
    width = {"dinov2_small": 384, "dinov2_base": 768}[name]
    config = transformers.Dinov2Config(hidden_size=width, num_attention_heads=width // 64, image_size=518)
    model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(folder / name)
    return model, folder / name


def cells(model: torch.nn.Module, tokens: torch.Tensor) -> torch.Tensor:
    """A DINOv2's tokens, without its class token and registers."""
    return tokens[:, 1 + getattr(model.config, "num_register_tokens", 0) :]


def standardize(images: torch.Tensor) -> torch.Tensor:
    """From uint8 (n, height, width, 3). The result is channels-last in memory, PyTorch's quicker layout."""
    return (images.permute(0, 3, 1, 2) / 255 - _MEAN.to(images.device)) / _DEVIATION.to(images.device)


def photos(source: str | None, sizes: list[tuple[int, int]]) -> list[np.ndarray]:
    """DATA's first photos, stretched to these (height, width); without DATA, smooth noise."""
    if source is None:
        noise = np.random.default_rng(0).integers(0, 256, (len(sizes), 24, 48, 3), np.uint8)
        images = [Image.fromarray(each) for each in noise]
    else:
        found = sorted((example.photo for example in data.load(source).examples), key=lambda photo: photo.name)
        images = [Image.fromarray(photo.read()) for photo in found[: len(sizes)]]
    return [np.asarray(images[index % len(images)].resize(size[::-1])) for index, size in enumerate(sizes)]


def relative_error(values: np.ndarray, reference: np.ndarray) -> float:
    """The largest difference, over the largest reference value."""
    return float(np.abs(values.reshape(reference.shape) - reference).max() / np.abs(reference).max())
