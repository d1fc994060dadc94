"""Adds a tiny workdir of each kind and a model file, in the current formats: `python -m tests.stored.make`.

Run it once for each new format version. It leaves alone what is there, which only its own release may have made.
"""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from vcjax.data import vehicles
from vcjax.store import migrations, model_file

HERE = Path(__file__).parent
PHOTO, WEIGHTS = HERE / "vehicle.jpg", HERE / "weights"
OBJECT_BOX = (30, 40, 300, 210)

_SMALL = {"concepts.count": 8, "train.holdout": 0, "train.views": 1, "learned_votes.steps": 60, "aog.patterns": 8}
_TRAINED = ("learned_votes", "voting", "svm", "single_concept", "single_filter")
_ASKED = {
    "probe": {"wheel": "probe"},
    "aog": {"wheel": "aog"},
    "two_parts": {"wheel": "aog", "front_window": "probe"},
    "asked": {"wheel": "learned_votes"},
}


def strongest(workdir):
    """Each part's best box, and its score in percent."""
    found = vcjax.detect(PHOTO, workdir, {"backbone.weights": WEIGHTS})
    return {result["part"]: [*result["bbox"], 100 * result["score"]] for result in reversed(found)}


def results(workdir, case):
    """Every detection as part, corners, score and occlusion: in the `photo`, in an `object` box, or by `search`."""
    model = vcjax.load(
        workdir, {"backbone.weights": WEIGHTS, "scale.search": case == "search", "scale.sides": (160, 224)}
    )
    found = model.detect(PHOTO, object_box=OBJECT_BOX if case == "object" else None, min_score=0)
    return [[d.part, *(round(corner, 2) for corner in d.box), round(d.score, 6), d.occlusion] for d in found]


def drop_pictures(workdir):
    """The report's sections are most of a workdir's size, and nothing derives from them."""
    manifest = json.loads((workdir / "manifest.json").read_text())
    for stage in manifest["stages"].values():
        for name in [name for name in stage["files"] if name.endswith((".html", ".png"))]:
            (workdir / stage["folder"] / name).unlink()
            del stage["files"][name]
    (workdir / "manifest.json").write_text(json.dumps(manifest, indent=1))


def learn(name, data, workdir, config):
    if name == "concepts":
        vcjax.learn_concepts(data, workdir, config)
    if name in _TRAINED:
        vcjax.train(data, workdir, config | {"method": name})
    for part, method in _ASKED.get(name, {}).items():
        vcjax.ask(data, workdir, config | {"method": method, "questions.part": part}, oracle=2)


def outputs(path):
    """Each part's best detection: its box, score, point and the area of its mask."""
    best = {d.part: d for d in reversed(vcjax.load(path).detect(PHOTO, min_score=0))}
    return {
        part: {"box": d.box, "score": d.score, "point": d.point, "area": d.segmentation and int(d.mask.sum())}
        for part, d in best.items()
    }


def add_model_file(scratch):
    """A model of a box, a mask and a point."""
    kept = HERE / f"model-file-{model_file.FORMAT_VERSION}"
    if not kept.exists():
        data = vehicles.write(scratch / "mixed", 6, seed=0, mixed=True).parent
        config = _SMALL | {"backbone.weights": WEIGHTS, "data.parts": "wheel,headlight,mirror", "train.resolution": 224}
        vcjax.train(data, scratch / "exported", config)
        vcjax.export(scratch / "exported", kept / "model.vcjax")
        (kept / "outputs.json").write_text(json.dumps(outputs(kept / "model.vcjax")) + "\n")


def main(scratch):
    data = vehicles.write(scratch / "data", 6, seed=0).parent
    if not WEIGHTS.exists():
        write_tiny_dinov2(WEIGHTS, width=16, depth=1)
        Image.open(min((data / "images").iterdir())).save(PHOTO)
    config = _SMALL | {"backbone.weights": shutil.copytree(WEIGHTS, scratch / "weights")}
    for name in ("concepts", *_TRAINED, *_ASKED):
        learn(name, data, scratch / name, config | {"data.parts": "wheel,front_window"})
        version = json.loads((scratch / name / "manifest.json").read_text())["vcjax_format"]
        kept = HERE / f"format-{max(version, migrations.MODEL_FORMAT)}" / name
        if not kept.exists():
            shutil.copytree(scratch / name, kept, ignore=shutil.ignore_patterns(".vcjax-*", "report.html"))
            drop_pictures(kept)
        if name != "concepts" and not (kept / "results.json").exists():
            cases = ["photo", "object"] + ["search"] * ("aog" not in _ASKED.get(name, {}).values())
            (kept / "results.json").write_text(json.dumps({case: results(kept, case) for case in cases}) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
        add_model_file(Path(folder))
