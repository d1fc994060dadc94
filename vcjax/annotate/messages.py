"""What the page and the loop say to each other, as JSON."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from vcjax.asking.answers import StaleQuestionError
from vcjax.asking.loop import Question, QuestionLoop, guesser_of
from vcjax.asking.marks import Mark
from vcjax.asking.pool import Subject
from vcjax.errors import InputError

_EXAMPLES = 3
_MARK = "part", "box", "point", "polygons", "hidden"


def state(loop: QuestionLoop, pool_size: int, key: str | None) -> dict[str, Any]:
    """The next question, and also the `chosen` one that has `key`."""
    # The revision is read first. Should another process answer meanwhile, the page's next reply is refused.
    history, question = loop.history(), loop.next()
    examples: dict[int, list[dict[str, Any]]] = {}
    for known in history.standing.values() if loop.has_templates else ():
        if known.template:
            example = {"key": known.key, "mirrored": known.mirrored, "version": hash(known.boxes)}
            examples.setdefault(known.template, []).append(example)
    return {
        "part": loop.part,
        "parts": [{"name": name, "shape": shape} for name, shape in loop.parts.items()],
        "revision": history.revision,
        "can_undo": bool(history.log),
        "answers": len(history.standing),
        "drawn": sum(answer.drawn for answer in history.standing.values()),
        "advice": loop.advice(),
        "pool": pool_size,
        "question": question and _describe(question),
        "chosen": key and _describe(*loop.questions([key])),
        "templates": [{"number": number, "examples": examples[number][:_EXAMPLES]} for number in sorted(examples)],
    }


def gallery(loop: QuestionLoop, showing: str, name: str, limit: int) -> dict[str, Any]:
    """A `name` is sought among all photos."""
    guesser, history = guesser_of(loop), loop.history()

    def is_listed(subject: Subject) -> bool:
        if name:
            return name.casefold() in subject.photo.name.casefold()
        if subject.key in history.settled:
            return showing == "answered"
        return showing in (("predicted", "doubtful") if guesser.unknown(subject.key, history) else ("labelled",))

    keys = [subject.key for subject in guesser.pool if is_listed(subject)]
    if showing == "doubtful":
        keys.sort(key=lambda key: guesser.certainty(key, history.parts))
    return {"questions": [_describe(question) for question in loop.questions(keys[:limit])], "total": len(keys)}


def answer(loop: QuestionLoop, reply: Any) -> None:
    """The guesses may have changed since the page showed them, so it sends the marks that were `offered`."""
    revision = _revision_of(loop, reply)
    (question,) = loop.questions([_field(reply, "key", str)])
    if question.revision != revision:
        raise StaleQuestionError("The answers have changed since this was asked, so it was not recorded.")
    parts = {_field(part, "name", str): _field(part, "shape", str) for part in _field(reply, "parts", list)}
    if not parts:
        raise InputError("The reply is about no part.")
    for name, shape in parts.items():
        loop.add_part(name, shape)
    (question,) = loop.questions([question.key])
    known = {mark: mark for mark in question.marks}  # These know whether somebody drew them.
    offered = tuple(known.get(mark, mark) for mark in _marks(reply, "offered"))
    guessed = tuple(part for part in question.guessed if part in parts)
    question = dataclasses.replace(question, parts=(*parts,), guessed=guessed, marks=offered)
    match _field(reply, "verdict", str):
        case "accept":
            loop.accept(question)
        case "marks":
            template, mirrored = _field(reply, "template", int, str), _field(reply, "mirrored", bool)
            loop.correct(question, _marks(reply, "marks"), template=template, mirrored=mirrored)
        case "absent":
            loop.absent(question)
        case "skip":
            loop.skip(question)
        case verdict:
            raise InputError(f"There is no verdict {verdict!r}.")


def undo(loop: QuestionLoop, reply: Any) -> dict[str, Any] | None:
    """Takes back the last answer, and gives its marks, so that the page can offer them again."""
    log = loop.history().log
    loop.undo(revision=_revision_of(loop, reply))
    fields = "key", "template", "mirrored", "drawn"
    return {field: getattr(log[-1], field) for field in fields} | {"marks": _plain(log[-1].marks)} if log else None


def _revision_of(loop: QuestionLoop, reply: Any) -> int:
    """The revision that the page saw. A tab may outlive its server, and meet one that asks about another part."""
    if _field(reply, "part", str) != loop.part:
        raise StaleQuestionError("The questions are now about another part, so that was not recorded.")
    return _field(reply, "revision", int)


def _describe(question: Question) -> dict[str, Any]:
    return {
        "key": question.key,
        "name": question.photo.name,
        "region": question.region,
        "marks": _plain(question.marks),
        "guessed": question.guessed,
        "source": question.source._asdict(),
        "template": question.template,
        "mirrored": question.mirrored,
        "answer": question.answer and question.answer.kind,
    }


def _plain(marks: Sequence[Mark]) -> list[dict[str, Any]]:
    return [{field: getattr(mark, field) for field in _MARK} for mark in marks]


def _marks(reply: Any, name: str) -> list[Mark]:
    return [
        Mark(
            _field(own, "part", str), own.get("box"), own.get("point"), own.get("polygons", ()), bool(own.get("hidden"))
        )
        for own in _field(reply, name, list)
    ]


def _field(reply: Any, name: str, *kinds: type) -> Any:
    if not isinstance(reply, dict) or type(reply.get(name)) not in kinds:
        raise InputError(f"The reply's {name!r} is missing, or is of the wrong type.")
    return reply[name]
