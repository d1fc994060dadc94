"""Fine-tune a COCO-pretrained DETR on one COCO file, within a budget of CPU time, and write COCO results for others.

This is a peer that vcjax is compared with, so it shares no code with vcjax. docs/detr.md gives its environment and
the commands.
"""

import argparse
import json
import math
import random
import re
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image, ImageEnhance
from safetensors.torch import load_file
from torch import Tensor, nn
from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig
from transformers.image_transforms import center_to_corners_format, corners_to_center_format
from transformers.loss.loss_for_object_detection import box_iou

CHECKPOINT = "facebook/detr-resnet-50"
IMAGENET_MEAN, IMAGENET_STD = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
STRIDE = 32
ZOOMS = (0.75, 1.3)
SMALLEST_CROP = 0.55  # Of each side.
COLOUR_FACTORS = (0.75, 1.25)
MIN_SHARE_IN_CROP = 0.3  # A part that a crop cuts to less than this is no longer a target.
VIEWS_SHARE = 0.2  # Of the budget, for the frozen ResNet.
WARM_UP_SHARE = 0.05
HEAD_RATE_FACTOR = 10  # The class head is new.
BATCH = 2
REPORT_EVERY = 100
WEAKEST_SCORE = 0.002  # Average precision rewards the faint detections too.
OVERLAP = 0.5


@dataclass(frozen=True)
class Photo:
    image_id: int
    image: Image.Image
    boxes: Tensor  # (parts, 4) corners
    part_names: list[str]


@dataclass(frozen=True)
class View:
    features: Tensor  # The ResNet's, as (1, channels, rows, columns).
    target: dict[str, Tensor]


class Precomputed(nn.Module):
    """Stands in for the ResNet, so that the rest of DETR takes its features in place of pixels."""

    def forward(self, features: Tensor, mask: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [(features, mask.bool())]


def read_split(path: Path) -> tuple[list[Photo], dict[str, int]]:
    """The photos, and each category's id."""
    coco = json.loads(path.read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    parts = defaultdict(list)
    for part in coco.get("annotations", []):
        if not part.get("iscrowd"):
            parts[part["image_id"]].append(part)
    photos = []
    for entry in coco["images"]:
        own, image = parts[entry["id"]], Image.open(path.parent / entry.get("path", entry["file_name"])).convert("RGB")
        boxes = torch.tensor([part["bbox"] for part in own], dtype=torch.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        photos.append(Photo(entry["id"], image, boxes, [names[part["category_id"]] for part in own]))
    return photos, {name: category_id for category_id, name in names.items()}


def renamed(name: str) -> str:
    """The checkpoint names its ResNet as timm does. transformers' own ResNet is the same network, and needs no timm."""
    if not (found := re.fullmatch(r"model\.backbone\.conv_encoder\.model\.(?:layer(\d)\.(\d)\.)?(.+)\.(\w+)", name)):
        return name
    stage, block, layer, array = found.groups()
    kind = "convolution" if layer.startswith("conv") or layer == "downsample.0" else "normalization"
    place = "embedder.embedder"
    if stage:
        within = "shortcut" if layer.startswith("downsample") else f"layer.{int(layer[-1]) - 1}"
        place = f"encoder.stages.{int(stage) - 1}.layers.{block}.{within}"
    return f"model.backbone.model.{place}.{kind}.{array}"


def pretrained() -> tuple[nn.Module, DetrForObjectDetection]:
    """COCO's DETR in two pieces: its ResNet, and all that follows."""
    settings = json.loads(Path(hf_hub_download(CHECKPOINT, "config.json")).read_text())
    config = DetrConfig(**settings | {"backbone_config": ResNetConfig(out_features=["stage4"]), "dropout": 0.0})
    stored = load_file(hf_hub_download(CHECKPOINT, "model.safetensors"))
    weights = {renamed(name): array for name, array in stored.items() if not name.endswith("num_batches_tracked")}
    detr, report = DetrForObjectDetection.from_pretrained(
        None, config=config, state_dict=weights, output_loading_info=True
    )
    if any(report.values()):
        raise SystemExit(f"{CHECKPOINT} did not load whole: {report}")
    resnet, detr.model.backbone = detr.model.backbone.model, Precomputed()
    return resnet.eval().to(memory_format=torch.channels_last), detr


def replace_classes(detr: DetrForObjectDetection, count: int) -> None:
    """Gives it `count` new classes. The last output, no object, keeps what COCO taught it."""
    old, new = detr.class_labels_classifier, nn.Linear(detr.config.d_model, count + 1)
    with torch.no_grad():
        new.weight[-1], new.bias[-1] = old.weight[-1], old.bias[-1]
    detr.class_labels_classifier, detr.config.num_labels = new, count


def precision(options: argparse.Namespace) -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=options.bfloat16)


@torch.no_grad()
def see(resnet: nn.Module, image: Image.Image, zoom: float, options: argparse.Namespace) -> Tensor:
    size = [max(round(length * zoom / STRIDE), 2) * STRIDE for length in image.size]
    pixels = (
        torch.from_numpy(np.array(image.resize(size, Image.Resampling.BICUBIC))) / 255 - IMAGENET_MEAN
    ) / IMAGENET_STD
    with precision(options):
        return resnet(pixels[None].permute(0, 3, 1, 2)).feature_maps[-1].bfloat16()


def augmented(
    resnet: nn.Module, photo: Photo, part_names: list[str], options: argparse.Namespace, rng: random.Random
) -> View:
    """A crop at a random scale and in random colours, mirrored half of the time."""
    image, whole = photo.image, rng.random() < 0.4
    width, height = (round(length * (1 if whole else rng.uniform(SMALLEST_CROP, 1))) for length in image.size)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    zoom = options.long_side / max(image.size) * math.exp(rng.uniform(*map(math.log, ZOOMS)))
    image = image.crop((left, top, left + width, top + height))
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        image = enhancer(image).enhance(rng.uniform(*COLOUR_FACTORS))

    corners = (photo.boxes - torch.tensor([left, top] * 2)) / torch.tensor([width, height] * 2)
    boxes, uncut = corners_to_center_format(corners.clamp(0, 1)), corners_to_center_format(corners)
    kept = boxes[:, 2:].prod(1) > MIN_SHARE_IN_CROP * uncut[:, 2:].prod(1)
    if rng.random() < 0.5:
        image, boxes[:, 0] = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), 1 - boxes[:, 0]
    labels = torch.tensor([part_names.index(name) for name in photo.part_names], dtype=torch.int64)
    return View(see(resnet, image, zoom, options), {"boxes": boxes[kept], "class_labels": labels[kept]})


def predict(detr: DetrForObjectDetection, features: Tensor, options: argparse.Namespace) -> tuple[Tensor, Tensor]:
    """The class logits and the boxes of each decoder layer.

    transformers' `auxiliary_loss` would also normalise what passes between the layers, which the weights never saw.
    """
    with precision(options):
        states = detr.model(features.float(), output_hidden_states=True)
    earlier = [detr.model.decoder.layernorm(state.float()) for state in states.decoder_hidden_states[1:-1]]
    layers = torch.stack([*earlier, states.last_hidden_state.float()])
    return detr.class_labels_classifier(layers), detr.bbox_predictor(layers).sigmoid()


def loss_of(detr: DetrForObjectDetection, view: View, options: argparse.Namespace) -> Tensor:
    """DETR's set loss on every decoder layer. The layers are matched as if they were the photos of a batch."""
    logits, boxes = (layers[:, 0] for layers in predict(detr, view.features, options))
    return detr.loss_function(logits, [view.target] * len(logits), logits.device, boxes, detr.config)[0]


def train(
    resnet: nn.Module, detr: DetrForObjectDetection, photos: list[Photo], names: list[str], options: argparse.Namespace
) -> None:
    """The ResNet stays frozen, so it sees each view once, and the budget buys several times as many steps."""
    start, rng = time.process_time(), random.Random(options.seed)

    def spent() -> float:
        return (time.process_time() - start) / options.cpu_seconds

    views: list[View] = []
    while spent() < VIEWS_SHARE:
        views += [augmented(resnet, photo, names, options, rng) for photo in photos]
    print(f"{len(views)} views", flush=True)

    groups = [
        {"params": [*detr.model.parameters(), *detr.bbox_predictor.parameters()], "factor": 1},
        {"params": [*detr.class_labels_classifier.parameters()], "factor": HEAD_RATE_FACTOR},
    ]
    optimiser, before, progress, losses = torch.optim.AdamW(groups, weight_decay=1e-4, fused=True), spent(), 0.0, []
    while progress < 1:
        loss = sum(loss_of(detr, view, options) for view in rng.choices(views, k=BATCH)) / BATCH
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(detr.parameters(), max_norm=0.1)
        schedule = min(progress / WARM_UP_SHARE, 1) * (1 + math.cos(math.pi * progress)) / 2
        for group in optimiser.param_groups:
            group["lr"] = options.learning_rate * group["factor"] * schedule
        optimiser.step()
        losses.append(loss.item())
        progress = (spent() - before) / max(1 - before, 1e-9)
        if len(losses) % REPORT_EVERY == 0 or progress >= 1:
            seconds, recent = spent() * options.cpu_seconds, np.mean(losses[-REPORT_EVERY:])
            print(f"step {len(losses)}  loss {recent:.3f}  {seconds:.0f} CPU-seconds", flush=True)


@torch.no_grad()
def detect(
    resnet: nn.Module, detr: DetrForObjectDetection, photo: Photo, ids: list[int | None], options: argparse.Namespace
) -> list[dict[str, Any]]:
    """COCO results for the classes that have an id. Briefly tuned, DETR repeats boxes, so repeats are suppressed."""
    features = see(resnet, photo.image, options.long_side / max(photo.image.size), options)
    logits, boxes = (layers[-1, 0] for layers in predict(detr, features, options))
    corners = center_to_corners_format(boxes).clamp(0, 1) * torch.tensor(photo.image.size * 2)
    clashes, results = box_iou(corners, corners)[0] > OVERLAP, []
    for category_id, scores in zip(ids, logits.softmax(-1).T[:-1], strict=True):
        left = (scores > WEAKEST_SCORE) & (category_id is not None)
        for query in scores.argsort(descending=True).tolist():
            if left[query]:
                left &= ~clashes[query]
                x0, y0, x1, y1 = corners[query].tolist()
                bbox, score = [round(value, 2) for value in (x0, y0, x1 - x0, y1 - y0)], scores[query].item()
                results.append({"image_id": photo.image_id, "category_id": category_id, "bbox": bbox, "score": score})
    return results


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add = parser.add_argument
    add("--train", type=Path, required=True, help="COCO file to train on")
    add("--detect", type=Path, nargs="+", required=True, help="COCO files to detect on")
    add("--out", type=Path, required=True, help="folder for the results, each named after its COCO file's folder")
    add("--cpu-seconds", type=float, default=600, help="the budget for training, summed over the threads")
    add("--threads", type=int, default=1, help="one thread gets the most out of a budget of CPU time")
    add("--long-side", type=int, default=768, help="resize every photo to this long side")
    add("--learning-rate", type=float, default=1e-4, help="AdamW's peak rate")
    add("--bfloat16", action="store_true", help="faster on a CPU that has it, and far slower on one that does not")
    add("--seed", type=int, default=0, help="fixes the new head and the views, but not how many steps the budget buys")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    torch.manual_seed(options.seed)
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)  # Denormal numbers slow a CPU greatly.
    # Read everything first, so that a missing photo does not cost a training run.
    training, _ = read_split(options.train)
    splits = {path.absolute().parent.name: read_split(path) for path in options.detect}
    if len(splits) < len(options.detect):
        raise SystemExit("two --detect files lie in folders of the same name, so their results would collide")
    part_names = sorted({name for photo in training for name in photo.part_names})
    if not part_names:
        raise SystemExit(f"{options.train} has no boxes to train on")
    options.out.mkdir(parents=True, exist_ok=True)

    resnet, detr = pretrained()
    resnet.to(torch.bfloat16 if options.bfloat16 else torch.float32)  # Autocast would leave its batch norms slow.
    replace_classes(detr, len(part_names))
    train(resnet, detr, training, part_names, options)
    for name, (photos, category_ids) in splits.items():
        ids, path = [category_ids.get(part) for part in part_names], options.out / f"{name}.json"
        results = [result for photo in photos for result in detect(resnet, detr, photo, ids, options)]
        path.write_text(json.dumps(results))
        print(f"{path}: {len(results)} detections in {len(photos)} photos", flush=True)


if __name__ == "__main__":
    main()
