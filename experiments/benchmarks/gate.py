"""How well each backbone's familiarity tells a hidden cell from a clear one.

    python experiments/benchmarks/gate.py CLEAR OCCLUDED dinov2_small facebook/dinov2-with-registers-small

Concepts are learned from the photos of CLEAR. OCCLUDED is a folder that `vcjax occlude` made of other photos.
"""

import argparse
from pathlib import Path

import jax
import numpy as np
import timing
from PIL import Image
from sklearn.metrics import roc_auc_score

from vcjax import backbones, data, learned_votes
from vcjax.cluster import kmeans
from vcjax.concepts import unit

_ROWS, _COLUMNS, _CONCEPTS = 14, 22, 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clear")
    parser.add_argument("occluded", type=Path)
    parser.add_argument("backbones", nargs="+")
    args = parser.parse_args()
    clear = [Image.fromarray(example.photo.read()) for example in data.load(args.clear).examples]
    names = sorted(path.name for path in (args.occluded / "masks").iterdir())
    occluded, masks = ([Image.open(args.occluded / folder / name) for name in names] for folder in ("images", "masks"))
    hidden = np.ravel([mask.convert("L").resize((_COLUMNS, _ROWS), Image.Resampling.BOX) for mask in masks]) > 127
    rows = [[name, 100 * roc_auc_score(~hidden, familiarity(name, clear, occluded))] for name in args.backbones]
    timing.print_table(f"{len(clear)} clear photos, {len(names)} occluded", ["backbone", "area under ROC, %"], rows)


def familiarity(name: str, clear: list[Image.Image], occluded: list[Image.Image]) -> np.ndarray:
    net = backbones.load(name)
    side = round(net.lattice().stride)

    def features(photo: Image.Image) -> jax.Array:
        return net(np.asarray(photo.resize((_COLUMNS * side, _ROWS * side)))[None])[0]

    cells = unit(np.reshape([*map(features, clear)], (-1, net.channels())))
    centers, valid = kmeans.fit(jax.random.key(0), cells, _CONCEPTS).centers, np.ones((_ROWS, _COLUMNS), bool)
    gate, measure = learned_votes.Gate(centers, 0.0, 1.0), jax.jit(learned_votes.familiarity, static_argnums=0)
    return np.ravel([measure(learned_votes.Config(), gate, features(photo)[None], valid[None]) for photo in occluded])


if __name__ == "__main__":
    main()
