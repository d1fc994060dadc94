"""`vcjax demo`."""

from collections.abc import Callable
from pathlib import Path

from vcjax.config import trust
from vcjax.config.fields import Overrides, flatten
from vcjax.data import vehicles
from vcjax.detection.evaluation import Evaluation
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir
from vcjax.workflows.evaluate import evaluate
from vcjax.workflows.inputs import PathLike, learning_config
from vcjax.workflows.train import train

_TRAINING_PHOTOS, _TEST_PHOTOS = 40, 12
_QUICK = {"train.views": 2, "train.folds": 0, "train.resolution": 224, "concepts.count": 128}


def demo(workdir: PathLike, config: Overrides = None, *, data: PathLike | None = None) -> Evaluation:
    """Trains on drawn vehicles in the clear, and scores the model on others that are partly hidden.

    Their parts are labelled as boxes, masks and points. Given `data`, it trains on those labelled photos instead, and
    scores the model on the ones that it held out.
    """
    if data:
        return train(data, workdir, config)
    home, settings = Workdir(workdir), _QUICK | flatten(config)
    learning_config(home, settings)  # A misspelt field should stop the demo before it draws anything.
    with home.writing():
        drawn = home.stage("vehicles", f"{_TRAINING_PHOTOS} {_TEST_PHOTOS} mixed", lambda driver: _draw())
    train(drawn / "clear", workdir, settings)
    return evaluate(drawn / "hidden", workdir, trust.code_in(settings))


def _draw() -> Callable[[Path], None]:
    def write(folder: Path) -> None:
        log.info("Drawing %d vehicles in the clear, and %d behind occluders.", _TRAINING_PHOTOS, _TEST_PHOTOS)
        vehicles.write(folder / "clear", _TRAINING_PHOTOS, seed=0, mixed=True)
        vehicles.write(folder / "hidden", _TEST_PHOTOS, seed=1, occluded=True, mixed=True)

    return write
