"""Each asked part's model is a stage of the workdir, which is stored again whenever the part's answers change."""

from collections.abc import Iterator
from pathlib import Path

from vcjax.asking import answers
from vcjax.asking.answers import AnswerStore, History, Kind
from vcjax.detection import storage
from vcjax.detection.storage import Description
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.workdir import Workdir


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


def models(workdir: Workdir) -> Iterator[tuple[Path, Description]]:
    """The stored model of each part that has answers, in the order that they were first asked about."""
    if not (workdir.path / answers.FILE).is_file():
        return
    store = AnswerStore(workdir.path / answers.FILE)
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
