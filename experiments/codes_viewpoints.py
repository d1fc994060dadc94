"""Section 6 on car-bench: cars clustered into viewpoints by their sparse codes.

    vcjax run --config=experiments/codes_viewpoints.py --workdir runs/viewpoints

Car-bench has no azimuths, so a viewpoint is which of three parts show, from left to right. For PASCAL3D+ add
--config.data.object=car --config.experiment.data=pascal3d:ROOT --config.experiment.markers="()".

3 CPU-minutes from cached features. Purity: 79.1 for one-hot codes, 75.5 for k-means on raw feature maps.
"""

from ml_collections import ConfigDict


def get_config(mode: str = "") -> ConfigDict:
    config = ConfigDict({"experiment": {"kind": "concept_viewpoints", "data": "bench:car-bench"}})
    config.experiment.markers = ("front_bumper", "front_door", "back_bumper")
    config.update(backbone={"name": "vgg16"}, concepts={"count": 200})
    if mode == "quick":
        config.experiment.update(data="", markers=("headlight", "tail_light"))
        config.update(backbone={"name": "dinov2_small"}, concepts={"count": 16})
    return config
