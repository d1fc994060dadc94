"""Train torchvision's Faster R-CNN on one COCO file and write COCO results for others.

This is the peer that vcjax is compared with, so it shares no code with vcjax. docs/faster-rcnn.md
gives its environment and the commands.
"""

import argparse
import json
import math
import random
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torchvision
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.ops import box_area, box_convert, clip_boxes_to_image
from torchvision.transforms.v2 import functional as transforms

IMAGENET_MEAN = [0.485, 0.456, 0.406]
IMAGENET_STD = [0.229, 0.224, 0.225]
ANCHOR_ASPECTS = (0.25, 0.5, 1.0, 2.0, 4.0)  # wider than the usual three: bumpers and doors are long and thin
MILD_SCALES = (0.85, 1.18)
COLOUR_FACTORS = (0.7, 1.3)
MIN_SHARE_IN_CROP = 0.3  # a part that a crop cuts to less than this is no longer a target
WARM_UP_SHARE = 0.1
REPORT_EVERY = 100
DETECTION_MARGIN = 32  # most training photos have padding on every side, so test photos get some too
DETECTION_SIZE_STEP = 128  # cuDNN plans afresh for each input shape, so keep the shapes few

Target = dict[str, Tensor]


@dataclass(frozen=True)
class Model:
    stages: dict[str, int]  # the ResNet stages that feed the pyramid, and their channels
    pyramid_channels: int
    anchor_sizes: tuple[tuple[int, ...], ...]  # for each stage, and for one coarser level
    head_width: int
    proposals: int
    sampled_proposals: int


MODELS = {
    # torchvision's usual sizes.
    "resnet50": Model(
        stages={"layer1": 256, "layer2": 512, "layer3": 1024, "layer4": 2048},
        pyramid_channels=256,
        anchor_sizes=((32,), (64,), (128,), (256,), (512,)),
        head_width=1024,
        proposals=1000,
        sampled_proposals=512,
    ),
    # Cut down to train in minutes on a CPU, on photos of about 300 pixels.
    "resnet18": Model(
        stages={"layer2": 128, "layer3": 256, "layer4": 512},
        pyramid_channels=96,
        anchor_sizes=((20, 28), (40, 56), (80, 112), (160, 224)),
        head_width=512,
        proposals=200,
        sampled_proposals=96,
    ),
}


@dataclass(frozen=True)
class Photo:
    image_id: int
    pixels: Tensor  # uint8 (3, height, width), already on the device
    boxes: Tensor  # (parts, 4) corners, which may stick out of the photo
    part_names: list[str]
    zoom: float  # from the photo's pixels to the detector's


@dataclass(frozen=True)
class Split:
    name: str
    photos: list[Photo]
    category_ids: dict[str, int]


def find_photo(folder: Path, entry: dict[str, Any]) -> Path:
    candidates = [folder / entry[key] for key in ("path", "file_name") if entry.get(key)]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise SystemExit(f"no photo for image {entry['id']}; tried {', '.join(map(str, candidates))}")


def read_split(path: Path, options: argparse.Namespace) -> Split:
    coco = json.loads(path.read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    parts_by_image = defaultdict(list)
    for part in coco.get("annotations", []):
        if not part.get("iscrowd"):
            parts_by_image[part["image_id"]].append(part)
    photos = []
    for entry in coco["images"]:
        with Image.open(find_photo(path.parent, entry)) as image:
            pixels = transforms.pil_to_tensor(image.convert("RGB")).to(options.device)
        parts = parts_by_image[entry["id"]]
        boxes = torch.tensor([part["bbox"] for part in parts], dtype=torch.float32).reshape(-1, 4)
        boxes = box_convert(boxes, "xywh", "xyxy")
        zoom = options.zoom or options.long_side / max(pixels.shape[1:])
        photos.append(Photo(entry["id"], pixels, boxes, [names[part["category_id"]] for part in parts], zoom))
    return Split(path.absolute().parent.name, photos, {name: category_id for category_id, name in names.items()})


def mirrored_name(name: str, known_names: list[str]) -> str:
    """The name that a part takes in a mirror image; its own where the data has no such counterpart."""
    opposite = {"left": "right", "right": "left", "Left": "Right", "Right": "Left"}
    swapped = re.sub("|".join(opposite), lambda match: opposite[match[0]], name)
    return swapped if swapped in known_names else name


def zoomed(photo: Photo, zoom: float) -> tuple[Tensor, Tensor]:
    """The photo resized, in [0, 1], and the exact factors that take box corners there."""
    height, width = photo.pixels.shape[1:]
    size = [max(round(height * zoom), 1), max(round(width * zoom), 1)]
    pixels = transforms.resize(photo.pixels / 255, size, antialias=True)
    return pixels, torch.tensor([size[1] / width, size[0] / height] * 2)


def on_canvas(pixels: Tensor, left: int, top: int, width: int, height: int) -> Tensor:
    """Normalise a photo and place it on a canvas of the mean colour, cropping what sticks out."""
    padding = (left, width - left - pixels.shape[2], top, height - top - pixels.shape[1])
    return nn.functional.pad(transforms.normalize(pixels, IMAGENET_MEAN, IMAGENET_STD), padding)


def augmented(
    photo: Photo, part_names: list[str], options: argparse.Namespace, rng: random.Random
) -> tuple[Tensor, Target]:
    # Half the samples stay near the photo's own scale, so that a wide range does not starve the commonest one.
    smallest, largest = rng.choice([options.scales, MILD_SCALES])
    pixels, factors = zoomed(photo, photo.zoom * math.exp(rng.uniform(math.log(smallest), math.log(largest))))
    boxes, names = photo.boxes * factors, photo.part_names
    height, width = pixels.shape[1:]
    if rng.random() < 0.5:
        pixels = pixels.flip(2)
        boxes = torch.stack([width - boxes[:, 2], boxes[:, 1], width - boxes[:, 0], boxes[:, 3]], dim=1)
        names = [mirrored_name(name, part_names) for name in names]
    for adjust in (transforms.adjust_brightness, transforms.adjust_contrast, transforms.adjust_saturation):
        pixels = adjust(pixels, rng.uniform(*COLOUR_FACTORS))

    side = options.canvas
    left, top = (round(rng.random() * (side - extent)) for extent in (width, height))
    cropped = clip_boxes_to_image(boxes + torch.tensor([left, top] * 2), (side, side))
    kept = box_area(cropped) > MIN_SHARE_IN_CROP * box_area(boxes)
    labels = torch.tensor([part_names.index(name) + 1 for name in names], dtype=torch.int64)  # 0 is background
    target = {"boxes": cropped[kept].to(pixels.device), "labels": labels[kept].to(pixels.device)}
    return on_canvas(pixels, left, top, side, side), target


class MixedPrecisionBackbone(BackboneWithFPN):
    """Runs in bfloat16 on a GPU. The heads cannot: torchvision would round anchors and boxes to it as well."""

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        with torch.autocast("cuda", torch.bfloat16, enabled=images.is_cuda):
            levels = super().forward(images.contiguous(memory_format=torch.channels_last))
        return {name: level.to(torch.float32, memory_format=torch.contiguous_format) for name, level in levels.items()}


class BatchOnlyTransform(GeneralizedRCNNTransform):
    """Photos arrive normalised and zoomed; a short-side resize would undo the scale jitter."""

    def __init__(self) -> None:
        super().__init__(min_size=0, max_size=0, image_mean=[], image_std=[])

    def normalize(self, image: Tensor) -> Tensor:
        return image

    def resize(self, image: Tensor, target: Target | None = None) -> tuple[Tensor, Target | None]:
        return image, target


def build_detector(backbone_name: str, weights: Path | None, part_count: int) -> FasterRCNN:
    resnet = torchvision.models.get_model(backbone_name)
    resnet.fc = nn.Identity()
    state = load_file(weights or hf_hub_download(f"timm/{backbone_name}.a1_in1k", "model.safetensors"))
    resnet.load_state_dict({name: value for name, value in state.items() if not name.startswith("fc.")})
    for early_layer in (resnet.conv1, resnet.bn1, resnet.layer1):
        early_layer.requires_grad_(False)
    model = MODELS[backbone_name]
    levels = {stage: str(level) for level, stage in enumerate(model.stages)}
    backbone = MixedPrecisionBackbone(resnet, levels, list(model.stages.values()), model.pyramid_channels)
    detector = FasterRCNN(
        backbone.to(memory_format=torch.channels_last),
        rpn_anchor_generator=AnchorGenerator(model.anchor_sizes, [ANCHOR_ASPECTS] * len(model.anchor_sizes)),
        rpn_pre_nms_top_n_train=model.proposals,
        rpn_post_nms_top_n_train=model.proposals,
        rpn_pre_nms_top_n_test=model.proposals,
        rpn_post_nms_top_n_test=model.proposals,
        box_head=TwoMLPHead(model.pyramid_channels * 7 * 7, model.head_width),
        box_predictor=FastRCNNPredictor(model.head_width, part_count + 1),
        box_batch_size_per_image=model.sampled_proposals,
        box_score_thresh=0.001,  # average precision rewards the faint detections too
    )
    detector.transform = BatchOnlyTransform()
    return detector


def shuffled_forever(photos: list[Photo], rng: random.Random) -> Iterator[Photo]:
    while True:
        yield from rng.sample(photos, len(photos))


def learning_rate_factor(progress: float) -> float:
    """Linear warm-up, then cosine decay, as `progress` goes from 0 to 1."""
    return min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2


def train(detector: FasterRCNN, photos: list[Photo], part_names: list[str], options: argparse.Namespace) -> None:
    detector.train()
    for module in detector.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()  # small, padded batches would spoil ImageNet's statistics
    parameters = [parameter for parameter in detector.parameters() if parameter.requires_grad]
    groups = [
        {"params": [parameter for parameter in parameters if parameter.ndim > 1], "weight_decay": 0.05},
        {"params": [parameter for parameter in parameters if parameter.ndim <= 1], "weight_decay": 0.0},
    ]
    on_cpu = options.device.type == "cpu"
    optimiser = torch.optim.AdamW(groups, fused=on_cpu, foreach=not on_cpu)
    rng = random.Random(options.seed)
    stream = shuffled_forever(photos, rng)
    step, progress, recent_losses, start = 0, 0.0, [], time.monotonic()
    while progress < 1:
        batch = [augmented(photo, part_names, options, rng) for photo in islice(stream, options.batch_size)]
        loss = sum(detector([image for image, _ in batch], [target for _, target in batch]).values())
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(parameters, max_norm=5.0)
        for group in optimiser.param_groups:
            group["lr"] = options.learning_rate * learning_rate_factor(progress)
        optimiser.step()
        recent_losses.append(loss.detach())

        step, seconds = step + 1, time.monotonic() - start
        progress = max(step / options.steps, seconds / options.seconds)
        if step % REPORT_EVERY == 0 or progress >= 1:
            mean_loss = torch.stack(recent_losses).mean().item()
            if not math.isfinite(mean_loss):
                raise SystemExit(f"training diverged by step {step}; lower --learning-rate")
            epoch = step * options.batch_size / len(photos)
            print(f"step {step}  epoch {epoch:.1f}  loss {mean_loss:.3f}  {seconds:.1f} s", flush=True)
            recent_losses.clear()


@torch.inference_mode()
def detect(detector: FasterRCNN, split: Split, part_names: list[str]) -> list[dict[str, Any]]:
    """COCO results under the split's own category ids, which are matched to the training parts by name."""
    detector.eval()
    results = []
    for photo in split.photos:
        pixels, factors = zoomed(photo, photo.zoom)
        height, width = (
            math.ceil((extent + 2 * DETECTION_MARGIN) / DETECTION_SIZE_STEP) * DETECTION_SIZE_STEP
            for extent in pixels.shape[1:]
        )
        (found,) = detector([on_canvas(pixels, DETECTION_MARGIN, DETECTION_MARGIN, width, height)])
        corners = clip_boxes_to_image((found["boxes"].cpu() - DETECTION_MARGIN) / factors, photo.pixels.shape[1:])
        boxes = box_convert(corners, "xyxy", "xywh").tolist()
        for box, label, score in zip(boxes, found["labels"].tolist(), found["scores"].tolist(), strict=True):
            category_id, bbox = split.category_ids.get(part_names[label - 1]), [round(value, 2) for value in box]
            if category_id is not None and min(bbox[2:]) > 0:
                results.append({"image_id": photo.image_id, "category_id": category_id, "bbox": bbox, "score": score})
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--train", type=Path, required=True, help="COCO file to train on")
    add("--detect", type=Path, nargs="+", required=True, help="COCO files to detect on")
    add("--out", type=Path, required=True, help="folder for the results, each named after its COCO file's folder")
    add("--backbone", choices=MODELS, default="resnet50", help="resnet18 suits a CPU")
    add("--weights", type=Path, help="safetensors file to use instead of the hub's timm/BACKBONE.a1_in1k")
    resolution = parser.add_mutually_exclusive_group()
    resolution.add_argument("--long-side", type=int, default=768, help="resize every photo to this long side")
    resolution.add_argument("--zoom", type=float, help="resize every photo by this factor, whatever its size")
    add("--canvas", type=int, default=768, help="side of the square that training photos are padded or cropped to")
    add("--scales", type=float, nargs=2, default=(0.5, 1.5), metavar=("MIN", "MAX"), help="range of scale jitter")
    add("--steps", type=int, default=2000, help="optimiser steps")
    add("--seconds", type=float, default=math.inf, help="hurry the schedule, so that training ends in this time")
    add("--batch-size", type=int, default=4, help="photos in a step")
    add("--learning-rate", type=float, default=2e-4, help="AdamW's peak rate")
    add("--seed", type=int, default=0, help="fixes the initial heads, the order of photos and the augmentation")
    add("--device", type=torch.device, default="cuda" if torch.cuda.is_available() else "cpu", help="torch device")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.manual_seed(options.seed)
    torch.set_flush_denormal(True)  # Denormal numbers slow a CPU greatly.
    torch.set_float32_matmul_precision("high")
    # Read everything first, so that a missing photo does not cost a training run.
    training = read_split(options.train, options)
    splits = [read_split(path, options) for path in options.detect]
    if len({split.name for split in splits}) < len(splits):
        raise SystemExit("two --detect files lie in folders of the same name, so their results would collide")
    part_names = sorted({name for photo in training.photos for name in photo.part_names})
    if not part_names:
        raise SystemExit(f"{options.train} has no boxes to train on")
    options.out.mkdir(parents=True, exist_ok=True)

    print(f"{len(training.photos)} photos, {len(part_names)} parts, {options.backbone} on {options.device}", flush=True)
    detector = build_detector(options.backbone, options.weights, len(part_names)).to(options.device)
    train(detector, training.photos, part_names, options)
    for split in splits:
        results, path = detect(detector, split, part_names), options.out / f"{split.name}.json"
        path.write_text(json.dumps(results))
        print(f"{path}: {len(results)} detections in {len(split.photos)} photos", flush=True)


if __name__ == "__main__":
    main()
