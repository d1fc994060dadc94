"""How near a model's ONNX export comes to `model.detector`, and how quick it is beside `detect`.

python experiments/benchmarks/export.py WORKDIR [--photos DATA] [--precision P]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import timing
from PIL import Image, ImageOps

import vcjax
from vcjax import data

HEIGHT, WIDTH = 480, 640
REACH = 2  # In pixels.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir")
    parser.add_argument("--photos", default="bench:cars/val")
    parser.add_argument("--count", type=int, default=20, help="how many photos to detect in")
    parser.add_argument("--precision", help="by default the model's own")
    args = parser.parse_args()
    config = {"backbone.precision": args.precision} if args.precision else {}
    photos = (Image.fromarray(example.photo.read()) for example in data.load(args.photos).examples[: args.count])
    images = np.stack([ImageOps.pad(photo, (WIDTH, HEIGHT)) for photo in photos])

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = timing.cores()
    with tempfile.TemporaryDirectory() as scratch:
        vcjax.export(args.workdir, path := Path(scratch, "model.onnx"), config, onnx=(HEIGHT, WIDTH))
        start = time.process_time()
        session = onnxruntime.InferenceSession(path, options)
        print(f"The file has {path.stat().st_size / 1e6:.0f} MB, and opens in {time.process_time() - start:.1f} s.")
    model, names = vcjax.load(args.workdir, config), [output.name for output in session.get_outputs()]
    contenders = {
        "detect": lambda: list(model.detect_all(images)),
        "model.detector": lambda: [vars(model.detector(image)) for image in images],
        "ONNX Runtime": lambda: [dict(zip(names, (own[0] for own in run(session, x)), strict=True)) for x in images],
    }
    times = timing.race(contenders, rounds=1)
    rows = [[name, 1000 * own.seconds / len(images), own.warm_up] for name, own in times.items()]
    timing.print_table(timing.hardware(), ["", "ms a photo", "compiling, s"], rows)

    pairs = zip(times["model.detector"].output, times["ONNX Runtime"].output, strict=True)
    apart, scores = np.concatenate([differences(*pair, model.threshold) for pair in pairs]).T
    row = [len(apart), int((apart <= REACH).sum()), float(np.median(apart)), float(apart.max()), float(scores.max())]
    header = ["boxes", f"within {REACH} px", "median, px", "most, px", "most in score"]
    timing.print_table("From the detector's boxes that are worth showing to the nearest in ONNX", header, [row])


def run(session: onnxruntime.InferenceSession, image: np.ndarray) -> list[np.ndarray]:
    return session.run(None, {"images": image[None]})


def differences(own: dict, exported: dict, threshold: float) -> np.ndarray:
    """For each box, how far off the nearest of the same part is in its worst corner, and in its score."""
    boxes, scores, parts = (np.asarray(own[name])[own["scores"] >= threshold] for name in ("boxes", "scores", "parts"))
    alike = (parts[:, None] == exported["parts"]) & exported["valid"]
    apart = np.where(alike, abs(boxes[:, None] - exported["boxes"]).max(-1), np.inf)
    return np.stack([apart.min(1), abs(scores - exported["scores"][apart.argmin(1)])], axis=1)


if __name__ == "__main__":
    main()
