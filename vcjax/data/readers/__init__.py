"""One reader for each form of DATA, and the table that names them."""

from pathlib import Path
from typing import Protocol

from vcjax.data.collector import Collector
from vcjax.data.readers import (
    animal_part,
    box_table,
    coco,
    cub,
    cvat,
    deeplabcut,
    label_studio,
    labelme,
    masks,
    pascal3d,
    pascal_part,
    photos,
    tfds,
    vehicle_occlusion,
    vehicle_semantic_part,
    voc,
    yolo,
)
from vcjax.data.source import Source


class Reader(Protocol):
    """What the module of a form provides."""

    def find(self, source: Source) -> list[Path]:
        """The files that show DATA to be of this form. It looks at names and first bytes only."""

    def read(self, source: Source, found: list[Path], collector: Collector) -> None:
        """Gives the collector each photo of the chosen split."""


# The first tier that finds anything decides, and two forms in one tier are ambiguous. A data set comes before those
# that it is built on: PASCAL3D+, for one, contains all of VOC.
TIERS: tuple[dict[str, Reader], ...] = (
    {"vehicle-occlusion": vehicle_occlusion},
    {"vehicle-semantic-part": vehicle_semantic_part},
    {"pascal3d": pascal3d, "cub": cub, "animal-part": animal_part, "tfds": tfds},
    {"pascal-part": pascal_part},
    {"coco": coco, "voc": voc, "labelme": labelme, "yolo": yolo, "cvat": cvat},
    {"label-studio": label_studio, "deeplabcut": deeplabcut, "csv": box_table},
    {"masks": masks},
    {"photos": photos},
)
READERS = {name: reader for tier in TIERS for name, reader in tier.items()}
