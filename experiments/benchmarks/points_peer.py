"""DeepLabCut with timm's ResNet-50 on the cattle: clear, covered and behind bars.

It runs in an environment of its own, and calls the `vcjax` on the PATH only to fetch the data:

    python -m venv peer && peer/bin/pip install deeplabcut==3.0.2 torch==2.14.1 torchvision==0.29.1
    taskset -c 1 peer/bin/python experiments/benchmarks/points_peer.py --out runs/deeplabcut

DeepLabCut's own schedule, 200 epochs of 448-pixel crops, takes hours on a core. So by default the photos are halved,
a step is one photo with frozen batch statistics, as it advises for a CPU, and the schedule is shortened in proportion.
"""

import argparse
import json
import math
import subprocess
import time
from pathlib import Path

import deeplabcut.pose_estimation_pytorch as dlc
import numpy as np
from deeplabcut.pose_estimation_pytorch.apis.analyze_images import analyze_image_folder
from PIL import Image

SPLITS = [f"bench:cattle/{split}" for split in ("test", "test-l5", "test-l9", "test-bars")]
REACH = 0.03  # Of the photo's longer side.
OWN_EPOCHS, OWN_CROP, OWN_MILESTONES, OWN_RATES = 200, 448, (90, 120), (5e-4, 1e-4, 1e-5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="folder for the model, and each split's COCO results")
    parser.add_argument("--train", default="bench:cattle/train")
    parser.add_argument("--detect", nargs="+", default=SPLITS)
    parser.add_argument("--zoom", type=float, default=0.5, help="resize every photo by this factor")
    parser.add_argument("--epochs", type=int, default=32)
    parser.add_argument("--batch-size", type=int, default=1)
    parser.add_argument("--learning-rate", type=float, default=OWN_RATES[0])
    parser.add_argument("--learn-statistics", action="store_true", help="of batch normalisation")
    parser.add_argument("--seed", type=int, default=42)
    args = parser.parse_args()
    out = args.out.absolute()

    training = prepare(args.train, out, "train", args.zoom)
    config = configure(training["categories"][0]["keypoints"], out, args)
    dlc.fix_seeds(args.seed)
    # It wants a test set, which it never looks at here.
    loader = dlc.COCOLoader(out, config, train_json_filename="train.json", test_json_filename="train.json")
    start = time.process_time()
    dlc.train(loader, config, dlc.Task.BOTTOM_UP, device="cpu")
    print(f"Trained on {len(training['images'])} photos in {time.process_time() - start:.0f} CPU seconds.", flush=True)

    for source in args.detect:
        truth = prepare(source, out, name := Path(source).name, args.zoom)
        photos = [image["file_name"] for image in truth["images"]]
        snapshot = out / f"snapshot-{args.epochs:03}.pt"
        found = analyze_image_folder(config, photos, snapshot, device="cpu", progress_bar=False)
        found = {str(path): own["bodyparts"][0] for path, own in found.items()}
        poses = {image["id"]: found[image["file_name"]] for image in truth["images"]}
        (out / f"{name}.json").write_text(json.dumps(results(truth, poses, args.zoom)))
        print(f"{source}: PCK {share_within_reach(truth, poses):.1f}", flush=True)


def prepare(source: str, out: Path, name: str, zoom: float) -> dict:
    """A split as COCO keypoints in DeepLabCut's layout, resized."""
    converted = out / "data" / name / "annotations.json"
    subprocess.run(["vcjax", "inspect", source, "--out", converted], check=True, stdout=subprocess.DEVNULL)
    coco = json.loads(converted.read_text())
    for folder in out / "images" / name, out / "annotations":
        folder.mkdir(parents=True, exist_ok=True)
    for image in coco["images"]:
        size, path = (round(image["width"] * zoom), round(image["height"] * zoom)), out / "images" / name
        Image.open(converted.parent / image["path"]).resize(size).save(path := path / f"{image['id']}.png")
        image |= {"file_name": str(path), "width": size[0], "height": size[1]}
    for animal in coco["annotations"]:
        points = np.reshape(animal["keypoints"], (-1, 3)) * (zoom, zoom, 1)
        animal |= {"keypoints": points.ravel().tolist(), "bbox": [zoom * own for own in animal["bbox"]]}
        animal |= {"category_id": 1, "area": animal["area"] * zoom**2}
    coco["categories"][0]["id"] = 1
    (out / "annotations" / f"{name}.json").write_text(json.dumps(coco))
    return coco


def configure(parts: list[str], out: Path, args: argparse.Namespace) -> dlc.config.PoseConfig:
    """Its defaults for one animal, but for the weights and what the budget needs."""
    project = {"project_path": out, "bodyparts": parts, "multianimalproject": False}
    config = dlc.config.PoseConfig.build(project, out / "pytorch_config.yaml", top_down=False, net_type="resnet_50")
    rates = [rate * args.learning_rate / OWN_RATES[0] for rate in OWN_RATES]
    changes = {
        "model.backbone.model_name": "resnet50.a1_in1k",
        "model.backbone.freeze_bn_stats": not args.learn_statistics,
        "data.train.crop_sampling.width": round(OWN_CROP * args.zoom),
        "data.train.crop_sampling.height": round(OWN_CROP * args.zoom),
        "train_settings.batch_size": args.batch_size,
        "train_settings.epochs": args.epochs,
        "runner.optimizer.params.lr": rates[0],
        "runner.scheduler.params.lr_list": [[rate] for rate in rates[1:]],
        "runner.scheduler.params.milestones": [math.ceil(own * args.epochs / OWN_EPOCHS) for own in OWN_MILESTONES],
        "runner.eval_interval": args.epochs + 1,
    }
    for field, value in changes.items():
        config.set_nested(field, value)
    return config


def results(truth: dict, poses: dict[int, np.ndarray], zoom: float) -> list[dict]:
    """COCO results in the original photos' pixels, with each point as an empty box."""
    parts = truth["categories"][0]["keypoints"]
    return [
        {"image_id": photo, "part": part, "bbox": [x / zoom, y / zoom, 0, 0], "score": score}
        for photo, pose in poses.items()
        for part, (x, y, score) in zip(parts, pose.tolist(), strict=True)
    ]


def share_within_reach(truth: dict, poses: dict[int, np.ndarray]) -> float:
    """In percent of the labelled points, hidden ones included."""
    sides, hits = {image["id"]: max(image["width"], image["height"]) for image in truth["images"]}, []
    for animal in truth["annotations"]:
        points, photo = np.reshape(animal["keypoints"], (-1, 3)), animal["image_id"]
        errors = np.linalg.norm(poses[photo][:, :2] - points[:, :2], axis=1)
        hits.extend(errors[points[:, 2] > 0] <= REACH * sides[photo])
    return 100 * float(np.mean(hits))


if __name__ == "__main__":
    main()
