"""What the experiments on concepts share."""

import dataclasses
import zlib
from collections.abc import Sequence
from pathlib import Path

from vcjax.concepts import Dictionary
from vcjax.config.options import TrainOptions
from vcjax.config.resolving import Config
from vcjax.data import Dataset
from vcjax.dictionaries.trials import Trial
from vcjax.errors import InputError
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.features.extractor import Extractor
from vcjax.features.views import View
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.training.plan import Plan, labelled_views
from vcjax.workflows.concepts import dictionary_stage
from vcjax.workflows.inputs import read_data


@dataclasses.dataclass(frozen=True)
class SplitOptions(ExperimentOptions):
    """Labelled photos, in two sets.

    Attributes:
        splits: The split of `data` to learn and pick on, and the one to score on.
    """

    splits: tuple[str, ...] = ("train", "test")

    def __post_init__(self) -> None:
        if len(self.splits) != 2:
            raise InputError(f"experiment.splits must name a training and a test split, not {self.splits}.")


def read_split(config: Config, data: str, split: str, folder: Path, *, kind: int = 0) -> Dataset:
    """A split of `data`. With no data it draws a few vehicles, which differ by split; an odd `kind` is occluded."""
    if data:
        return read_data(data, dataclasses.replace(config.data, split=split))
    name = f"drawn-{kind or ''}{split}"
    return read_data(
        drawn_vehicles(folder, name, 6, seed=zlib.crc32(name.encode()), occluded=kind % 2 == 1), config.data
    )


def trial_of(config: Config, options: SplitOptions, folder: Path, more_layers: Sequence[str] = ()) -> Trial:
    """Reads both sets of photos, and caches their features."""
    train, test = (read_split(config, options.data, split, folder) for split in options.splits)
    plan = Plan.make(train, TrainOptions(holdout=0, photos=config.train.photos))
    seen = {example.photo.digest for example in plan.training}
    unseen = [example for example in test.examples if example.photo.digest not in seen]

    extractor = Extractor.load(config.backbone)
    extractor = Extractor(extractor.backbone, list(dict.fromkeys([extractor.layer, *more_layers])))
    splits = [labelled_views(examples, plan.parts, extractor) for examples in (plan.training, unseen)]
    if not any(len(sample.parts) for _, sample in splits[1]):
        raise InputError(f"The split {options.splits[1]!r} has no new photo with the parts of {options.splits[0]!r}.")
    extractor.prepare([view for split in splits for view, _ in split])
    return Trial(extractor, list(plan.parts), *splits)


def dictionary_of(config: Config, extractor: Extractor, views: Sequence[View], folder: Path) -> Dictionary:
    """The config's dictionary, which is kept in `folder` for the next run."""
    with Workdir(folder / files.fingerprint(extractor.layer, vars(config.concepts))[:8]).writing() as home:
        return dictionary_stage(home, config, extractor, views)
