"""`train` or `ask`, and then `evaluate` on each test set. A sweep that names no kind runs this."""

import dataclasses
from pathlib import Path

from vcjax.config import trust
from vcjax.config.resolving import Config
from vcjax.detection.evaluation import means
from vcjax.experiments.base import ExperimentOptions, drawn_vehicles
from vcjax.workflows.ask import ask
from vcjax.workflows.evaluate import evaluate
from vcjax.workflows.inputs import read_data
from vcjax.workflows.train import train


@dataclasses.dataclass(frozen=True)
class Options(ExperimentOptions):
    """`data` is the DATA to train on, with `data.split` as for `train`.

    Attributes:
        tests: The DATA to test on. Each gives a row, after that of the score which `train` expects.
        test_split: The split to take of each of them.
        questions: Above 0, the labels only answer so many questions about `questions.part`, as for `ask --oracle`.
    """

    tests: tuple[str, ...] = ()
    test_split: str = ""
    questions: int = 0


def run(config: Config, options: Options, folder: Path) -> list[dict[str, object]]:
    data = options.data or drawn_vehicles(folder, "vehicles", 12, seed=0)
    tests: dict[str, str | Path] = {test: test for test in options.tests}
    if not (options.data or tests):
        tests = {
            name: drawn_vehicles(folder, name, 4, seed=1, occluded=name == "hidden") for name in ("clear", "hidden")
        }
    for test in tests.values():  # A wrong name is refused before the long wait.
        read_data(test, dataclasses.replace(config.data, split=options.test_split), quiet=True)
    scores, fields = {}, {"data.split": options.test_split} | trust.code_in(config.to_dict())
    if options.questions:
        fields |= {"data.parts": config.questions.part} if config.questions.part else {}  # Others would score 0.
        ask(data, folder / "model", config.to_dict(), oracle=options.questions)
    else:
        scores["validation"] = train(data, folder / "model", config.to_dict())
    for name, test in tests.items():
        scores[name] = evaluate(test, folder / "model", fields)
    return [{"scored on": name, **figures} for name, own in scores.items() if (figures := means(own))]
