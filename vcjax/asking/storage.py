"""A part's model as a stage of the workdir. It is a cache of what the answers give, and can be rebuilt from them."""

import dataclasses
import json
from collections.abc import Sequence
from pathlib import Path

from vcjax.asking.loop import Question
from vcjax.data.example import Box
from vcjax.errors import InputError
from vcjax.methods.base import Params
from vcjax.runtime import checkpoint
from vcjax.store import files

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Description:
    """What a saved model rests on.

    Attributes:
        inputs: `inputs_of` the answers and origin that it was learned from.
        checksum: Of the backbone's weights.
        predictions: The boxes on the unanswered objects of its pool, by key.
    """

    inputs: str
    checksum: str
    predictions: dict[str, list[Box]]


def stage_name(part: str) -> str:
    return f"ask-{files.fingerprint(part)[:8]}"


def inputs_of(revision: int, origin: object) -> str:
    return files.fingerprint(FORMAT_VERSION, revision, origin)


def save(folder: Path, model: Params, inputs: str, checksum: str, unanswered: Sequence[Question]) -> None:
    checkpoint.save(folder / "arrays", model)
    description = Description(inputs, checksum, {question.key: list(question.boxes) for question in unanswered})
    files.write_json(folder / "model.json", {"format_version": FORMAT_VERSION, **vars(description)})


def describe(folder: Path) -> Description:
    fields = json.loads((folder / "model.json").read_bytes())
    if (version := fields.pop("format_version")) > FORMAT_VERSION:
        raise InputError(f"The model in {folder} has format {version}, which needs a newer vcjax.")
    return Description(**fields)


def load(folder: Path) -> Params:
    return checkpoint.load(folder / "arrays")
