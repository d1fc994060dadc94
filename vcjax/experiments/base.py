"""What all experiments share."""

import dataclasses
import shutil
from pathlib import Path

from vcjax.data import vehicles
from vcjax.runtime import devices
from vcjax.store import files


@dataclasses.dataclass(frozen=True)
class ExperimentOptions:
    """The `experiment` section of a config.

    Attributes:
        kind: Which experiment it is.
        data: The photos. With none it draws a few vehicles, which shows only that the experiment runs.
    """

    kind: str = ""
    data: str = ""


def drawn_vehicles(folder: Path, name: str, count: int, *, seed: int, occluded: bool = False) -> Path:
    """A folder of labelled vehicles for a quick run, drawn once."""
    target = folder / name
    if devices.is_leader() and not target.exists():
        files.sweep(folder)
        with files.partial(folder) as aside:
            vehicles.write(Path(aside, name), count, seed=seed, occluded=occluded)
            shutil.move(Path(aside, name), target)
    devices.barrier()
    return target
