"""Tables 1 and 2 on car-bench: single filters, concepts and an SVM as detectors of parts.

    vcjax run --config=experiments/concepts_as_detectors.py --workdir runs/detectors

For the paper's own data add --config.data.object=car, and --config.experiment.data=pascal3d:ROOT for the keypoints of
Table 1, or --config.experiment.data=ROOT for the semantic parts of Table 2.

About 2 CPU-minutes from cached features. mAP: filter 26.4, merged concepts 45.4, concepts 46.8, SVM 57.0.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_detectors", "data": "bench:car-bench"}})
    config.update(backbone={"name": "vgg16"}, concepts={"border": 32})
    if mode == "quick":
        config.experiment.data = ""
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
