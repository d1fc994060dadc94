"""Whether the browser puts the object's concepts before the background's, on photos that are not cropped.

    python experiments/benchmarks/concept_order.py bench:car-parts/test

The order uses no labels. To judge it, a cell is the object's if it lies in the convex hull of its photo's part boxes,
and a concept is the object's if most of its cells are.
"""

import argparse
import tempfile

import numpy as np
import scipy.spatial
from sklearn.metrics import roc_auc_score

import vcjax
from vcjax import data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--workdir", help="keeps the report")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        atlas = vcjax.learn_concepts(args.data, args.workdir or temporary)

    parts = {example.photo.name: example.parts for example in data.load(args.data).examples}
    inside, cells = np.zeros((2, len(atlas.dictionary)))
    for cover in atlas.covers:
        np.add.at(cells, cover.concepts, 1)
        if boxes := [part.box for part in parts[cover.view.photo.name]]:
            corners = cover.view.from_photo(np.array(boxes))[:, [0, 1, 0, 3, 2, 1, 2, 3]].reshape(-1, 2)
            hull = scipy.spatial.Delaunay(corners)
            np.add.at(inside, cover.concepts, hull.find_simplex(atlas.lattice.centers(*cover.concepts.shape)) >= 0)
    of_object = inside > cells / 2
    print(f"{of_object.sum()} of {len(cells)} concepts are the object's.")
    for name, order in (("object first", atlas.objectness), ("in most photos", atlas.photos), ("largest", atlas.sizes)):
        first = of_object[np.argsort(-order)[:100]].sum()
        print(f"{name:16} AUC {roc_auc_score(of_object, order):.3f}, and {first} of the first 100")


if __name__ == "__main__":
    main()
