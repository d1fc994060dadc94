"""One reader for each form of DATA, and the table that names them."""

from pathlib import Path
from typing import Protocol

from vcjax.data.collector import Collector
from vcjax.data.readers import coco, photos
from vcjax.data.source import Source


class Reader(Protocol):
    """What the module of a form provides."""

    def find(self, source: Source) -> list[Path]:
        """The files that show DATA to be of this form. It looks at names and first bytes only."""

    def read(self, source: Source, found: list[Path], collector: Collector) -> None:
        """Gives the collector each photo of the chosen split."""


# The first tier that finds anything decides, and two forms in one tier are ambiguous.
TIERS: tuple[dict[str, Reader], ...] = (
    {"coco": coco},
    {"photos": photos},
)
READERS = {name: reader for tier in TIERS for name, reader in tier.items()}
