"""What the experiments on concepts share."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from vcjax.concepts import Dictionary
from vcjax.errors import InputError
from vcjax.pipeline import files
from vcjax.pipeline.concepts import scoring
from vcjax.pipeline.concepts.trials import Trial
from vcjax.pipeline.config import Config
from vcjax.pipeline.features import Extractor
from vcjax.pipeline.options import TrainOptions
from vcjax.pipeline.plan import Plan
from vcjax.pipeline.views import View
from vcjax.pipeline.workdir import Workdir
from vcjax.workflows.concepts import dictionary_stage
from vcjax.workflows.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.workflows.inputs import read_data


@dataclasses.dataclass(frozen=True)
class SplitOptions(ExperimentOptions):
    """The training photos are `data`, with the config's `data.split`.

    Attributes:
        test: The test photos, if they are not in `data`.
        test_split: Their split.
    """

    test: str = ""
    test_split: str = ""


def trial_of(config: Config, options: SplitOptions, folder: Path, more_layers: Sequence[str] = ()) -> Trial:
    """Reads both sets of photos, and caches their features."""
    if options.data:
        train = read_data(options.data, config.data)
        test = read_data(options.test or options.data, dataclasses.replace(config.data, split=options.test_split))
    else:
        train, test = (read_data(drawn_vehicles(folder, f"drawn-{n}", 8, seed=n), config.data) for n in (0, 1))
    plan = Plan.make(train, TrainOptions(holdout=0, photos=config.train.photos))
    seen = {example.photo.digest for example in plan.training}
    unseen = [example for example in test.examples if example.photo.digest not in seen]

    extractor = Extractor.load(config.backbone)
    extractor = Extractor(extractor.backbone, list(dict.fromkeys([extractor.layer, *more_layers])))
    splits = [scoring.samples(examples, plan.parts, extractor) for examples in (plan.training, unseen)]
    if not any(len(sample.parts) for _, sample in splits[1]):
        raise InputError(
            f"{test.source} has no photo with these parts that is not a training photo. "
            "Name the test photos with --config.experiment.test or --config.experiment.test_split."
        )
    extractor.prepare([view for split in splits for view, _ in split])
    return Trial(extractor, list(plan.parts), *splits)


def dictionary_of(config: Config, extractor: Extractor, views: Sequence[View], folder: Path) -> Dictionary:
    """The config's dictionary, which is kept in `folder` for the next run."""
    with Workdir(folder / files.fingerprint(extractor.layer, config.concepts)[:8]).writing() as home:
        return dictionary_stage(home, config, extractor, views)
