"""The scoreboard: trains the default method on each benchmark, and writes the table in docs/results.md.

    python experiments/benchmarks/results.py [--runs FOLDER] [--seeds 0 1 2] [NAME ...]

It resumes. By default each state of the source has a folder of its own, so no figure comes from other code.
"""

import argparse
import collections
import dataclasses
import json
import re
import statistics
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

import drawn
import numpy as np
import objects

import vcjax
from vcjax import data
from vcjax.cli import runtime
from vcjax.data import Example, shapes
from vcjax.detection import evaluation, photos
from vcjax.detection.evaluation import Found
from vcjax.runtime.progress import log
from vcjax.writers import coco_scores, results

CHECKOUT = Path(__file__).resolve().parents[2]
PAGE, START, END = CHECKOUT / "docs/results.md", "<!-- `make results` writes this table. -->\n", "<!-- Up to here. -->"
_POSE_REACH = 0.03

Figures = dict[str, float]


@dataclasses.dataclass(frozen=True)
class Run:
    """`tests` are splits beside `train`, and `score` is the figure that the table shows."""

    label: str
    train: str
    score: str
    tests: Sequence[str] = ("test",)
    config: dict[str, object] = dataclasses.field(default_factory=dict)
    questions: int = 0


_HIDDEN = ("test", "test-l5", "test-l9")
_POOL = {"data.unlabelled": "bench:car-bench/train"}
RUNS = {
    "cars": Run("Cars, 20 photos, masks", "cars/train", "mIoU", (*_HIDDEN, "test-far")),
    "cattle": Run("Cattle, 20 photos, points", "cattle/train", "pose", (*_HIDDEN, "test-bars")),
    "ten-a": Run("Cropped cars, ten photos", "car-bench/ten-a", "mAP", _HIDDEN),
    "ten-a-pool": Run("The same, and 390 unlabelled", "car-bench/ten-a", "mAP", _HIDDEN, _POOL),
    "asked": Run("Ten questions about wheels", "car-bench/train", "mAP", _HIDDEN, {"questions.part": "wheel"}, 10),
    "car-bench": Run("Cropped cars, 400 photos", "car-bench/train", "mAP", (*_HIDDEN, "test-scaled")),
    "workers": Run("Workers, 20 photos, boxes", "workers/train", "mAP"),
    "cells": Run("Blood cells, 20 photos, boxes", "cells/train", "mAP"),
    "doors": Run("Doors, 20 photos, boxes", "doors/train", "mAP"),
    "steel": Run("Flaws in steel, ten shots", "steel/train", "COCO AP"),
    "toilets": Run("Toilets, ten photos, masks", "toilets/train", "mIoU"),
    "lamps": Run("Lamps, ten photos, masks", "lamps/train", "mIoU"),
    "open-field": Run("A mouse from above, 20 photos, points", "open-field/train", "PCK"),
    "treadmill": Run("A mouse on a treadmill, 20 photos, points", "treadmill/train", "PCK"),
    "dots": Run("300 drawn dots in 800 x 600, ten pictures", "dots/train", "mAP"),
    "specks": Run("20 drawn specks in 4000 x 3000, eight pictures", "specks/train", "mAP"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default all of {', '.join(RUNS)}")
    parser.add_argument("--runs", type=Path, help="where models and figures are kept")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    folder = args.runs or CHECKOUT / "runs/results" / source_state()
    runtime.start_jax(args)
    with runtime.logging_to_stderr(log):
        for seed in args.seeds:
            for name in args.names or RUNS:
                measure(RUNS[name], folder / f"{name}-{seed}", seed)
    page = PAGE.read_text("utf-8")
    PAGE.write_text(
        re.sub(f"(?<={re.escape(START)}).*(?={END})", lambda _: table(folder), page, flags=re.DOTALL), "utf-8"
    )


def source_state() -> str:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=CHECKOUT, check=True, capture_output=True, text=True).stdout

    return git("rev-parse", "--short", f"{git('stash', 'create').strip() or 'HEAD'}:vcjax").strip()


def measure(run: Run, folder: Path, seed: int) -> None:
    def once(name: str, compute: Callable[[], Figures]) -> None:
        if not (file := folder / f"{name}.json").exists():
            file.write_text(json.dumps(compute()))
        print(folder.name, name, file.read_text(), flush=True)

    def source(split: str) -> str | Path:
        kind = run.train.partition("/")[0]
        return drawn.write(folder / split, kind, split) if kind in drawn.KINDS else f"bench:{kind}/{split}"

    def learn() -> Figures:
        train, config = source(run.train.partition("/")[2]), run.config | {"seed": seed}
        if run.questions:
            vcjax.ask(train, folder / "workdir", config, oracle=run.questions)
            return {}
        return evaluation.means(vcjax.train(train, folder / "workdir", config))

    folder.mkdir(parents=True, exist_ok=True)
    once("printed", learn)
    model = vcjax.load(folder / "workdir")
    for split in run.tests:
        once(split, lambda split=split: figures(model, data.load(source(split)), folder / f"{split}-found.json"))


def figures(model: vcjax.Model, dataset: data.Dataset, out: Path) -> Figures:
    """Also writes the detections as COCO results, for any other scorer."""
    examples, ids = dataset.examples, results.category_ids(dataset, dict.fromkeys(model.parts, 0))
    found = photos.detect(model.detector, examples)
    pairs = [*zip(examples, found, strict=True)]
    out.write_text(json.dumps([results.to_result(example, one, ids) for example, own in pairs for one in own]))
    rankings = evaluation.rank(examples, found, model.parts)
    every = evaluation.means(evaluation.summarise(examples, found, rankings, model.threshold))
    coco = coco_scores.average_precisions(examples, found, model.detector.parts)
    every |= {"COCO AP": coco.get("boxes", coco.get("keypoints")), "threshold": model.threshold}
    if "PCK" in every:
        every["pose"] = pose(examples, found)

    shown = [(example, [one for one in own if one.score >= model.threshold]) for example, own in pairs]
    owners = [{one.object_id for one, _ in objects.right(example, own)} for example, own in shown]
    every["one object"] = 100 * np.mean([len(own) == 1 for own in owners if own] or [0])
    every["empty photos with a box"] = sum(bool(own) for example, own in shown if not example.parts)
    scores, hits = np.concatenate([[own.scores, own.hits] for own in rankings.values()], axis=1)
    return every | {"overconfidence": 100 * np.mean((scores - hits)[scores >= 0.5]) if any(scores >= 0.5) else 0}


def pose(examples: Sequence[Example], found: Found) -> float:
    """The share of labelled points whose part's best guess lies within 3% of the photo's longer side."""
    hits = []
    for example, own in zip(examples, found, strict=True):
        best = {one.part: one.point for one in reversed(own)}
        reach = _POSE_REACH * max(example.photo.width, example.photo.height)
        hits += [np.hypot(*np.subtract(best.get(a.name, np.inf), shapes.centre(a.box))) <= reach for a in example.parts]
    return 100 * np.mean(hits)


def table(folder: Path) -> str:
    rows = [["Learned from", "Score", "Clear", "40-60% hidden", "60-80% hidden", "Also", "`train` printed", "Seeds"]]
    rows.append(["---"] * len(rows[0]))
    for name, run in RUNS.items():
        seeds = [own for own in folder.glob(f"{name}-[0-9]*") if (own / f"{run.tests[-1]}.json").exists()]
        means = collections.defaultdict(str)
        for split in ("printed", *run.tests) if seeds else ():
            values = [json.loads((own / f"{split}.json").read_text()).get(run.score) for own in seeds]
            means[split] = "" if None in values else f"{statistics.mean(values):.1f}"
        more = ", ".join(f"{means[own]} on `{own}`" for own in run.tests if own not in _HIDDEN and seeds)
        rows.append([run.label, run.score, *(means[own] for own in _HIDDEN), more, means["printed"], str(len(seeds))])
    return "\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows) + "\n"


if __name__ == "__main__":
    main()
