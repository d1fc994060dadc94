"""Whether parts go to their own car, and whether a scene without a car stays empty.

    python experiments/benchmarks/objects.py --workdir W [--pairs DATA] [--scenes DATA] [--search]

Each two photos of `--pairs` are set side by side. Of `--scenes`, the photos without parts are used.
"""

import argparse
import collections
import statistics
import time
from collections.abc import Iterator, Sequence

import numpy as np
import timing

import vcjax
from vcjax import data
from vcjax.data import Example, Photo
from vcjax.detection import evaluation
from vcjax.detection.detections import Detection
from vcjax.geometry import boxes as box_ops
from vcjax.training import layout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workdir", required=True)
    parser.add_argument("--pairs", default="bench:car-bench/test", help="photos of one object; '' for none")
    parser.add_argument("--scenes", default="bench:car-bench/test-scaled", help="'' for none")
    parser.add_argument("--search", action="store_true", help="also with scale.search")
    args = parser.parse_args()
    models = {search: vcjax.load(args.workdir, {"scale.search": search}) for search in {False, args.search}}
    if args.pairs:
        cars = data.load(args.pairs).examples
        pairs = [*map(side_by_side, cars[::2], cars[1::2])]
        timing.print_table(
            f"{len(pairs)} pairs; {timing.hardware()}",
            ["scale.search", "mAP", "% to their own car", "% with two objects", "median seconds", "mean", "mean CPU"],
            [[search, *measure_pairs(model, pairs)] for search, model in models.items()],
        )
    if args.scenes:
        scenes = [example.photo.read() for example in data.load(args.scenes).examples if not example.parts]
        rows = [[search, sum(map(bool, model.detect_all(scenes)))] for search, model in models.items()]
        timing.print_table(f"{len(scenes)} empty scenes", ["scale.search", "scenes with a box"], rows)


def side_by_side(first: Example, second: Example) -> Example:
    """One photo of both, on grey if their heights differ. Each is an object, which owns its parts."""
    height, left = max(first.photo.height, second.photo.height), first.photo.width
    pixels = np.full((height, left + second.photo.width, 3), 128, np.uint8)
    parts, objects = [], []
    for index, (own, x) in enumerate([(first, 0), (second, left)]):
        width, height = own.photo.width, own.photo.height
        pixels[:height, x : x + width] = own.photo.read()
        objects.append(data.Label("car", tuple(np.add(layout.hull(own), (x, 0, x, 0)))))
        parts += [data.Label(part.name, tuple(np.add(part.box, (x, 0, x, 0))), instance=index) for part in own.parts]
    return Example(first.id, Photo.from_array(pixels), tuple(parts), tuple(objects), first.labelled)


def measure_pairs(model: vcjax.Model, pairs: Sequence[Example]) -> list[float]:
    """The seconds include compiling, which falls on the first photo of each shape."""
    found, seconds, start = [], [], time.process_time()
    for pair in pairs:
        before = time.perf_counter()
        found.append(model.detect(pair.photo.read(), min_score=0))
        seconds.append(time.perf_counter() - before)
    cpu = (time.process_time() - start) / len(pairs)
    rankings = evaluation.rank(pairs, found, model.parts).values()
    precision = np.mean([ranking.average_precision for ranking in rankings if ranking.total])
    shown = [[d for d in own if d.score >= model.threshold] for own in found]
    verdicts = [verdict for pair, own in zip(pairs, shown, strict=True) for verdict in with_their_own(pair, own)]
    two = [len({d.object_id for d in own}) == 2 for own in shown]
    return [precision, 100 * np.mean(verdicts), 100 * np.mean(two), statistics.median(seconds), np.mean(seconds), cpu]


def right(example: Example, found: Sequence[Detection]) -> Iterator[tuple[Detection, data.Label]]:
    """The detections that match a label, each with that."""
    for detection in found:
        labels = [label for label in example.parts if label.name == detection.part]
        overlaps = box_ops.iou(np.array([detection.box]), np.reshape([label.box for label in labels], (-1, 4)))[0]
        if overlaps.max(initial=0) >= 0.5:
            yield detection, labels[overlaps.argmax()]


def with_their_own(pair: Example, found: Sequence[Detection]) -> list[bool]:
    """For each detection that matches a label: is its object the main one of that car, and boxed as that car?"""
    by_car = collections.defaultdict(list)
    for detection, label in right(pair, found):
        by_car[label.instance].append(detection)
    return [
        d.object_box is not None
        and d.object_id == statistics.mode(other.object_id for other in own)
        and box_ops.iou(np.array([d.object_box]), np.array([pair.objects[car].box]))[0, 0] > 0.5
        for car, own in by_car.items()
        for d in own
    ]


if __name__ == "__main__":
    main()
