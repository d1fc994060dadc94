"""Detecting the parts that a workdir was taught by `vcjax ask`."""

import dataclasses
from collections.abc import Sequence

from vcjax import data
from vcjax.asking import answers, catalog, storage
from vcjax.asking.answers import AnswerStore, Kind
from vcjax.asking.learner import THRESHOLD
from vcjax.asking.loop import QuestionLoop
from vcjax.asking.pool import make_pool, subjects_of, with_answered
from vcjax.config.resolving import Config, resolve
from vcjax.data.example import Example
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.features.extractor import Extractor
from vcjax.methods.base import Params
from vcjax.runtime.progress import log
from vcjax.store.workdir import Workdir

_PHOTOS_AT_ONCE = 128


@dataclasses.dataclass(frozen=True)
class _TaughtPart:
    name: str
    config: Config
    extractor: Extractor
    model: Params

    def detect(self, examples: Sequence[Example]) -> list[list[Detection]]:
        owners, subjects = zip(
            *((index, s) for index, e in enumerate(examples) for s in subjects_of(e, whole=self.config.scale.search)),
            strict=True,
        )
        predictions = catalog.restore_finder(self.config, self.extractor, subjects, self.model).find(self.model)
        found: list[list[Detection]] = [[] for _ in examples]
        for owner, boxes, scores in zip(owners, predictions.boxes.tolist(), predictions.scores.tolist(), strict=True):
            found[owner] += [Detection(self.name, tuple(b), s) for b, s in zip(boxes, scores, strict=True) if s > 0]
        return found


class TaughtDetector:
    """Each part with the method and backbone that it was last asked about with."""

    threshold = THRESHOLD

    def __init__(self, taught: Sequence[_TaughtPart], trained_on: frozenset[str]) -> None:
        self._taught = taught
        self.parts = {part.name: number for number, part in enumerate(taught, 1)}
        self.trained_on = trained_on

    def detect(self, examples: Sequence[Example], *, explain: bool = False) -> list[list[Detection]]:
        detections = []
        for start in range(0, len(examples), _PHOTOS_AT_ONCE):
            by_part = [part.detect(examples[start : start + _PHOTOS_AT_ONCE]) for part in self._taught]
            for own in zip(*by_part, strict=True):
                detections.append(sorted((d for found in own for d in found), key=lambda d: -d.score))
        return detections


def load_detector(workdir: Workdir, config: Config) -> TaughtDetector:
    """`config` is that of the last `ask`, but for the fields that only detection reads."""
    path = workdir.path / answers.FILE
    if not path.is_file():
        raise InputError(f"{path} is missing, and the model derives from it.")
    store = AnswerStore(path)
    standing = {part: store.history(part).latest.values() for part in store.parts()}
    taught = [_load(workdir, store, part, config) for part, own in standing.items() if any(a.boxes for a in own)]
    if not taught:
        raise InputError(f"No answer in {workdir.path} has a box yet, so there is no model. Run `vcjax ask` again.")
    seen = frozenset(answer.digest for own in standing.values() for answer in own if answer.kind is not Kind.SKIPPED)
    return TaughtDetector(taught, seen)


def saved_description(workdir: Workdir, store: AnswerStore, part: str) -> storage.Description | None:
    """The description of a part's saved model, if that has all of its answers."""
    folder = workdir.folder(storage.stage_name(part))
    description = folder and storage.describe(folder)
    current = storage.inputs_of(store.history(part).revision, store.origin(part))
    return description if description and description.inputs == current else None


def _load(workdir: Workdir, store: AnswerStore, part: str, latest: Config) -> _TaughtPart:
    source, stored = store.origin(part)
    asked = resolve(stored)
    if asked.backbone.name == latest.backbone.name:  # The weights may have moved since.
        asked = asked.updated({f"backbone.{name}": getattr(latest.backbone, name) for name in ("weights", "precision")})
    config = dataclasses.replace(asked, scale=latest.scale)
    catalog.check(config)
    extractor = catalog.load_extractor(config)
    description, folder = saved_description(workdir, store, part), workdir.folder(storage.stage_name(part))
    if not (description and folder):
        return _TaughtPart(part, config, extractor, _rebuild(source, asked, extractor, store, part))
    if description.checksum != extractor.backbone.checksum:
        raise InputError(
            f"The model of {part!r} was learned on other {config.backbone.name} weights than those of "
            f"{config.backbone.weights or 'the hub'}. Name the right ones with --config.backbone.weights."
        )
    return _TaughtPart(part, config, extractor, storage.load(folder))


def _rebuild(source: str, config: Config, extractor: Extractor, store: AnswerStore, part: str) -> Params:
    log.warning(
        "`vcjax ask` has not saved its last answers' model of %r, so it is learned again from %s.", part, source
    )
    try:
        examples = data.load(source, **dataclasses.asdict(config.data)).examples
    except InputError as error:
        raise InputError(f"{error}. The answers are safe: run `vcjax ask` on the photos where they are now.") from None
    pool = with_answered(make_pool(examples, whole=config.scale.search), store.history(part).latest.values())
    model = QuestionLoop(part, pool, catalog.make_learner(config, extractor, pool), store, active=False, seed=0).model()
    if model is None:
        raise InputError(f"No photo on which {part!r} was drawn is left in {source}. Run `vcjax ask` where they are.")
    return model
