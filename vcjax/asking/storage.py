"""Each asked part's model is a stage of the workdir, which is stored again whenever the part's answers change.

When the questions end, the default method is fitted to all parts' answers, as one more stage that supersedes those.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from vcjax.asking import answers
from vcjax.asking.answers import AnswerStore, History, Kind
from vcjax.data.example import Box
from vcjax.detection import storage
from vcjax.detection.storage import Description
from vcjax.methods.catalog import ASKED
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir
from vcjax.training.guessing import Advice

FITTED = "asked-model"


def stage_name(part: str) -> str:
    return f"ask-{files.fingerprint(part)[:8]}"


def inputs_of(revision: int, origin: object) -> str:
    """Names the answers, data and config that a model rests on. Stored models hold it, so it may never change."""
    return files.fingerprint(1, revision, origin)


def photos_of(history: History) -> frozenset[str]:
    return frozenset(answer.digest for answer in history.latest.values() if answer.kind is not Kind.SKIPPED)


def current(workdir: Workdir, store: AnswerStore, part: str) -> Description | None:
    """The description of a part's stored model, if that has all of its answers."""
    folder = workdir.folder(stage_name(part))
    stored = storage.describe(folder) if folder else None
    return (
        stored if stored and stored["inputs"] == inputs_of(store.history(part).revision, store.origin(part)) else None
    )


def advice(workdir: Workdir, store: AnswerStore, parts: Iterable[str]) -> dict[str, Advice]:
    """What the saved quick models make of their pools."""
    advice = {}
    for part in parts:
        if (stored := current(workdir, store, part)) and stored["predictions"]:
            boxes: dict[str, list[Box]] = {}
            for key, own in stored["predictions"].items():
                boxes.setdefault(key.partition("_")[0], []).extend(own)
            advice[part] = Advice(boxes, stored.get("agreement", 0))
    return advice


def models(workdir: Workdir) -> list[tuple[Path, Description]]:
    """The models to use. A part's quick one comes first, if the fitted one lacks some of its answers."""
    if not (workdir.path / answers.FILE).is_file():
        return []
    store = AnswerStore(workdir.path / answers.FILE)
    quick = {stored["parts"][0]["name"]: (folder, stored) for folder, stored in _quick_models(workdir, store)}
    fitted = storage.describe(folder) if (folder := workdir.folder(FITTED)) else {"answers": {}}
    newer = {part: model for part, model in quick.items() if model[1]["inputs"] != fitted["answers"].get(part)}
    if waiting := [part for part in newer if store.origin(part)[1]["method"] not in ASKED]:
        log.warning(
            "%s: a quick model stands in, until `vcjax ask` is run again and left to finish.", ", ".join(waiting)
        )
    if folder and len(newer) < len(quick) and fitted["answers"].keys() <= quick.keys():
        return [*newer.values(), (folder, fitted)]
    return [*quick.values()]


def _quick_models(workdir: Workdir, store: AnswerStore) -> Iterator[tuple[Path, Description]]:
    for number, part in enumerate(store.parts(), 1):
        history, origin, folder = store.history(part), store.origin(part), workdir.folder(stage_name(part))
        stored = storage.describe(folder) if folder else {}
        if not current(workdir, store, part) and any(answer.boxes for answer in history.latest.values()):
            log.warning("The last answers about %r are in no model yet. Run `vcjax ask` to learn from them.", part)
        # Format 1 left the config with the answers, where a later run may have replaced it.
        if stored.get("inputs") in {inputs_of(revision, origin) for revision in range(history.revision + 1)}:
            stored = {"config": origin[1], "trained_on": photos_of(history)} | stored
        if folder and "config" in stored:
            yield folder, stored | {"parts": [{"name": part, "id": number}]}
