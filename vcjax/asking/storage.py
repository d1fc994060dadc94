"""Each asked part's model is a stage of the workdir, which is stored again whenever the part's answers change.

When the questions end, the default method is fitted to all answers and labels, as one more stage that supersedes those.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from vcjax.asking import answers, marks
from vcjax.asking.advice import Advice
from vcjax.asking.answers import AnswerStore, History
from vcjax.asking.marks import Mark
from vcjax.data.example import Box
from vcjax.detection import storage
from vcjax.detection.storage import Description
from vcjax.methods.catalog import ASKED
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir

FITTED = "asked-model"


def stage_name(part: str) -> str:
    return f"ask-{files.fingerprint(part)[:8]}"


def inputs_of(revision: int, origin: object) -> str:
    """Names the answers, data and config that a model rests on. Stored models hold it, so it may never change."""
    return files.fingerprint(1, revision, origin)


def photos_of(history: History) -> frozenset[str]:
    return frozenset(answer.digest for answer in history.standing.values())


def current(workdir: Workdir, store: AnswerStore, part: str) -> Description | None:
    """The description of a part's stored model, if that has all of its answers."""
    folder = workdir.folder(stage_name(part))
    stored = storage.describe(folder) if folder else None
    return (
        stored if stored and stored["inputs"] == inputs_of(store.history(part).revision, store.origin(part)) else None
    )


def guesses(stored: Description | None, part: str) -> dict[str, list[Mark]]:
    """What a saved quick model makes of its pool, by each subject's key."""
    predictions = stored["predictions"] if stored else {}
    return {key: [marks.from_plain(plain, part) for plain in own] for key, own in predictions.items()}


def advice(workdir: Workdir, store: AnswerStore, parts: Iterable[str]) -> dict[str, Advice]:
    advice = {}
    for part in parts:
        if (stored := current(workdir, store, part)) and stored["predictions"] and stored.get("agreement"):
            boxes: dict[str, list[Box]] = {}
            for key, own in guesses(stored, part).items():
                boxes.setdefault(key.partition("_")[0], []).extend(mark.box for mark in own)
            advice[part] = Advice(boxes, stored["agreement"])
    return advice


def supersedes(workdir: Workdir, stored: Description) -> bool:
    """Whether a model of answers also learned from the labels of the workdir's trained model."""
    return "builds_on" in stored and stored["builds_on"] == workdir.fingerprint("model")


def models(workdir: Workdir) -> list[tuple[Path, Description]]:
    """The models to use: the fitted one, and before it the quick ones of the parts that it is not for."""
    if not (workdir.path / answers.FILE).is_file():
        return []
    store = AnswerStore(workdir.path / answers.FILE)
    inputs = {
        part: inputs_of(store.history(part).revision, origin)
        for part in store.parts()
        if (origin := store.origin(part))[1].get("method") not in ASKED
    }
    fitted = storage.describe(folder) if (folder := workdir.folder(FITTED)) else {"answers": {}}
    taught = fitted["answers"].keys() & inputs.keys() if fitted["answers"].keys() <= {*store.parts()} else set()
    quick = [model for model in _quick_models(workdir, store) if model[1]["parts"][0]["name"] not in taught]
    if waiting := [name for _, stored in quick if (name := stored["parts"][0]["name"]) in inputs]:
        log.warning(
            "%s: a quick model stands in, until `vcjax ask` is run again and left to finish.", ", ".join(waiting)
        )
    if behind := [part for part in inputs if part in taught and inputs[part] != fitted["answers"][part]]:
        log.warning("The model lacks the last answers about %s. Run `vcjax ask` and let it finish.", ", ".join(behind))
    return [*quick, (folder, fitted)] if folder and taught else quick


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
            form = next((own.get("form", "box") for own in stored.get("parts", ()) if isinstance(own, dict)), "box")
            yield folder, stored | {"parts": [{"name": part, "id": number, "form": form}]}
