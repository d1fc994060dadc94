"""`vcjax ask`."""

import dataclasses

from vcjax.asking import catalog
from vcjax.config.fields import Overrides, flatten
from vcjax.data import Dataset, naming
from vcjax.errors import InputError
from vcjax.methods.catalog import ASKED, DEFAULT
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data
from vcjax.workflows.interview import Interview

_UNNAMED = "part"


def ask(data: PathLike, workdir: PathLike, config: Overrides = None, *, oracle: int | None = None) -> Interview:
    """Opens the questions about one part of the photos in `data`, where the workdir's answers left off.

    Args:
        data: The pool: a folder, an annotation file, or `tfds:NAME`. Of its labels, only objects are used.
        workdir: Where the answers, the model and the labels go. Several parts can share one.
        config: As for `train`. `questions.part` names the part. `method` may also be `probe` or `aog`.
        oracle: Answers from the labels in `data` until the workdir holds this many answers, and then saves.

    Returns:
        The loop, for answering in Python or serving with `vcjax.annotate.serving`.
    """
    home, given = Workdir(workdir), flatten(config)
    settings = learning_config(home, given, default_method=DEFAULT, is_method=ASKED.__contains__)
    catalog.check(settings)
    dataset = read_data(data, settings.data)
    part = _choose_part(str(given.get("questions.part") or ""), dataset, settings.questions.part)
    background = settings.questions.background and naming.anchored(settings.questions.background)
    questions = dataclasses.replace(settings.questions, part=part, background=background)
    if oracle is not None:
        _check_oracle(oracle, dataset, part)

    announce_device()
    source = dataclasses.replace(dataset, source=naming.anchored(dataset.source))
    interview = Interview(home, dataclasses.replace(settings, questions=questions), source)
    if oracle is not None:
        interview.answer_from_labels(oracle)
        interview.save()
    return interview


def _choose_part(given: str, dataset: Dataset, last: str) -> str:
    if given:
        return given
    if len(dataset.parts) == 1:
        return next(iter(dataset.parts))
    if last:
        return last
    if dataset.parts:
        raise InputError(
            f"{dataset.source} has several parts. Choose with --config.questions.part: {', '.join(dataset.parts)}."
        )
    log.info("The part is called %r. --config.questions.part=NAME asks about one by name.", _UNNAMED)
    return _UNNAMED


def _check_oracle(count: int, dataset: Dataset, part: str) -> None:
    if count < 1:
        raise InputError(f"--questions must be 1 or more, not {count}.")
    if not any(label.name == part and not label.ignore for example in dataset.examples for label in example.parts):
        others = f" Its parts are {', '.join(dataset.parts)}." if dataset.parts else ""
        raise InputError(f"--oracle answers from labels, and {dataset.source} has none for {part!r}.{others}")
