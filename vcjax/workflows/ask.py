"""`vcjax ask`."""

import dataclasses
from collections.abc import Sequence

from vcjax.asking import catalog
from vcjax.config.fields import Overrides, flatten
from vcjax.data import Dataset, naming
from vcjax.errors import InputError
from vcjax.methods.catalog import ASKED, DEFAULT
from vcjax.store.workdir import Workdir
from vcjax.workflows import beginning
from vcjax.workflows.inputs import PathLike, announce_device, learning_config, read_data
from vcjax.workflows.interview import Interview


def ask(data: PathLike, workdir: PathLike, config: Overrides = None, *, oracle: int | None = None) -> Interview:
    """Opens the questions about the photos in `data`, from the labels, answers and model that there are.

    Args:
        data: The pool: a folder, an annotation file, `tfds:NAME` or `bench:NAME/SPLIT`. It may be partly labelled.
        workdir: Where the answers, the model and the labels go. It may hold a trained model.
        config: As for `train`. `questions.part` names the parts. `method` may also be `probe` or `aog`.
        oracle: Answers from the labels in `data` until the workdir holds this many answers, and then saves.

    Returns:
        The loop, for answering in Python or serving with `vcjax.annotate.serving`.
    """
    home, given = Workdir(workdir), flatten(config)
    settings = learning_config(home, given, default_method=DEFAULT, is_method=ASKED.__contains__)
    catalog.check(settings)
    dataset = read_data(data, settings.data)
    dataset = dataclasses.replace(dataset, source=naming.anchored(dataset.source))
    named = settings.questions.part
    # The workdir's last choice lapses for data whose only part is another.
    if "questions.part" not in given and len(dataset.parts) == 1 and {*dataset.parts}.isdisjoint(named.split(",")):
        named = ""
    background = settings.questions.background and naming.anchored(settings.questions.background)
    settings = settings.updated({"questions.part": named, "questions.background": background})
    parts = beginning.choose_parts(home, settings, dataset)
    if settings.method == "aog" and [*parts.values()] != ["box"]:
        raise InputError(
            f"method=aog asks about the boxes of one part, not several parts or other shapes. "
            f"Choose with --config.questions.part: {', '.join(parts)}."
        )
    if oracle is not None:
        _check_oracle(oracle, dataset, [*parts], is_named=bool(named))

    announce_device()
    interview = Interview(home, settings, dataset, parts, by_oracle=oracle is not None)
    if oracle is not None:
        interview.answer_from_labels(oracle)
        interview.save()
    return interview


def _check_oracle(count: int, dataset: Dataset, parts: Sequence[str], *, is_named: bool) -> None:
    if count < 1:
        raise InputError(f"--questions must be 1 or more, not {count}.")
    labelled = {label.name for example in dataset.examples for label in example.parts if not label.ignore}
    if (missing := [part for part in parts if part not in labelled]) and (is_named or len(missing) == len(parts)):
        others = f" Its parts are {', '.join(dataset.parts)}." if dataset.parts else ""
        raise InputError(f"--oracle answers from labels, and {dataset.source} has none for {missing[0]!r}.{others}")
