"""Adds a tiny workdir of each kind, in the current format: `python -m tests.stored.make`.

Run it once for each new format version. Never make the folders of a released one again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from PIL import Image

import vcjax
from tests.backbones.tiny import write_tiny_dinov2
from vcjax.data import vehicles
from vcjax.store.workdir import FORMAT_VERSION

HERE = Path(__file__).parent
PHOTO, WEIGHTS = HERE / "vehicle.jpg", HERE / "weights"


def strongest(workdir):
    """Each part's best box, and its score in percent."""
    found = vcjax.detect(PHOTO, workdir, {"backbone.weights": WEIGHTS})
    return {result["part"]: [*result["bbox"], 100 * result["score"]] for result in reversed(found)}


def drop_pictures(workdir):
    """The report's sections are most of a workdir's size, and nothing derives from them."""
    manifest = json.loads((workdir / "manifest.json").read_text())
    for stage in manifest["stages"].values():
        for name in [name for name in stage["files"] if name.endswith((".html", ".png"))]:
            (workdir / stage["folder"] / name).unlink()
            del stage["files"][name]
    (workdir / "manifest.json").write_text(json.dumps(manifest, indent=1))


def main(scratch):
    data = vehicles.write(scratch / "data", 6, seed=0).parent
    if not WEIGHTS.exists():
        write_tiny_dinov2(WEIGHTS, width=16, depth=1)
        Image.open(min((data / "images").iterdir())).save(PHOTO)
    config = {"backbone.weights": shutil.copytree(WEIGHTS, scratch / "weights"), "data.parts": "wheel"}
    config |= {"concepts.count": 8, "train.holdout": 0, "train.views": 1, "learned_votes.steps": 60, "aog.patterns": 8}
    vcjax.learn_concepts(data, scratch / "concepts", config)
    for method in ("learned_votes", "voting", "svm"):
        vcjax.train(data, scratch / method, config | {"method": method})
    for method in ("probe", "aog"):
        vcjax.ask(data, scratch / method, config | {"method": method}, oracle=2)
    for name in ("concepts", "learned_votes", "voting", "svm", "probe", "aog"):
        derived = shutil.ignore_patterns(".vcjax-*", "report.html")
        kept = shutil.copytree(scratch / name, HERE / f"format-{FORMAT_VERSION}" / name, ignore=derived)
        drop_pictures(kept)
        if name != "concepts":
            (kept / "expected.json").write_text(json.dumps(strongest(kept)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
