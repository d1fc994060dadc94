"""The splits of a benchmark, for the experiments that train on one and test on others."""

import dataclasses
from pathlib import Path

from vcjax.config import trust
from vcjax.config.resolving import Config
from vcjax.data import Dataset
from vcjax.detection.detector import Detector
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import read_data
from vcjax.workflows.opening import open_detector
from vcjax.workflows.train import train


@dataclasses.dataclass(frozen=True)
class BenchmarkOptions(ExperimentOptions):
    """An experiment on the splits of `data`.

    Attributes:
        train: The split to train on.
        tests: The splits to test on at known scale, from the least occluded to the most.
    """

    train: str = "train"
    tests: tuple[str, ...] = ("test", "test-l1", "test-l5", "test-l9")


@dataclasses.dataclass(frozen=True)
class Benchmark:
    config: Config
    options: BenchmarkOptions
    folder: Path

    def read(self, name: str) -> Dataset:
        source, split = self._locate(name)
        return read_data(source, dataclasses.replace(self.config.data, split=split))

    def workdir(self, method: str, seed: int) -> Path:
        return self.folder / f"{method}-seed{seed}"

    def trained(self, method: str, seed: int) -> Detector:
        source, split = self._locate(self.options.train)
        workdir = self.workdir(method, seed)
        train(source, workdir, self.config.updated({"method": method, "seed": seed, "data.split": split}).to_dict())
        return open_detector(Workdir(workdir), self.code(method)).detector

    def code(self, method: str) -> dict[str, str]:
        """The user's own method and backbone, which a workdir opens only if they are named."""
        return trust.code_in(self.config.to_dict() | {"method": method})

    def _locate(self, name: str) -> tuple[Path | str, str]:
        if not self.options.data:
            training = name == self.options.train
            occluded = not training and name != self.options.tests[0]
            return drawn_vehicles(self.folder, name, 12 if training else 3, seed=int(training), occluded=occluded), ""
        return self.options.data, name
