"""What `ask` begins with in a workdir: the parts and their shapes, a model, and the labels that it was trained on."""

from pathlib import Path
from typing import cast

from vcjax import data
from vcjax.asking import answers
from vcjax.asking import storage as asked
from vcjax.asking.answers import AnswerStore, History
from vcjax.asking.full import Source
from vcjax.asking.marks import Shape
from vcjax.config.resolving import Config, resolve
from vcjax.detection import storage
from vcjax.detection.expert import Expert
from vcjax.errors import InputError
from vcjax.runtime.progress import log
from vcjax.store import migrations
from vcjax.store.workdir import Workdir
from vcjax.workflows.opening import open_folder

_UNNAMED = "part"


def choose_parts(workdir: Workdir, config: Config, dataset: data.Dataset) -> dict[str, Shape]:
    """The parts to ask about, each drawn as its labels are, or else as in its answers or the model."""
    shapes: dict[str, Shape | None] = dict.fromkeys(dataset.parts)
    for label in (label for example in dataset.examples for label in example.parts if not label.ignore):
        if shapes[label.name] in (None, "box"):
            shapes[label.name] = "point" if label.point else "mask" if label.mask else "box"
    if (workdir.path / answers.FILE).exists():
        with workdir.writing():
            store = AnswerStore.mended(workdir.path / answers.FILE)
        said = {mark.part: mark.shape for answer in store.history(*store.parts()).log for mark in answer.marks}
        shapes |= {part: shapes.get(part) or said.get(part) for part in store.parts()}
    if folder := _model_folder(workdir):
        stored = storage.describe(folder)
        forms = {part["name"]: part.get("form") for part in stored["parts"] if isinstance(part, dict)}
        shapes |= {part: shapes.get(part) or forms.get(part) for part in migrations.part_names(stored)}
    named = config.questions.part
    names = [named] if named in shapes else [name.strip() for name in named.split(",") if name.strip()] or [*shapes]
    if not names:
        log.info("The part is called %r. --config.questions.part=NAME asks about one by name.", _UNNAMED)
    if config.method == "aog":  # It learns the box round a mask.
        shapes = {part: "box" if shape == "mask" else shape for part, shape in shapes.items()}
    return {name: shapes.get(name) or cast(Shape, config.questions.shape) for name in names or [_UNNAMED]}


def model(workdir: Workdir, config: Config, history: History) -> tuple[Expert, Source] | None:
    """The workdir's fitted model, and what that has learned from."""
    if not (folder := _model_folder(workdir)):
        return None
    try:
        (expert,) = open_folder(folder, config).experts
    except InputError as error:
        log.warning("The first guesses do without the workdir's model: %s", error)
        return None
    is_taught = "answers" in storage.describe(folder)
    seen = [own.digest for own in history.standing.values() if is_taught and own.digest in expert.trained_on]
    return expert, Source("full", len(seen), len(expert.trained_on - {*seen}))


def training_data(workdir: Workdir) -> list[data.Dataset]:
    """The DATA that `train` was given here, with its labels as they now are. It is a list of one, or of none."""
    if not (folder := _intact(workdir, "model")):
        return []
    stored = storage.describe(folder)
    try:
        if not stored.get("source"):
            raise InputError("it does not say where they are")
        return [data.load(stored["source"], **resolve({"data": stored["config"]["data"]}).data.for_loading())]
    except InputError as error:
        log.warning("The trained model's labels cannot join the answers, unless they are in DATA: %s", error)
        return []


def builds_on(workdir: Workdir, dataset: data.Dataset) -> bool:
    """Whether `dataset` has all the photos of the workdir's trained model."""
    digests, folder = {example.photo.digest for example in dataset.examples}, _intact(workdir, "model")
    return folder is not None and digests.issuperset(storage.describe(folder)["trained_on"])


def _model_folder(workdir: Workdir) -> Path | None:
    trained, taught = _intact(workdir, "model"), _intact(workdir, asked.FITTED)
    return taught if taught and (not trained or asked.supersedes(workdir, storage.describe(taught))) else trained


def _intact(workdir: Workdir, stage: str) -> Path | None:
    """A damaged model is no reason to refuse answers, from which a new one is fitted."""
    try:
        return workdir.folder(stage)
    except InputError:
        return None
