"""What the page and the loop say to each other, as JSON."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vcjax.asking.answers import StaleQuestionError
from vcjax.asking.loop import Question, QuestionLoop
from vcjax.errors import InputError
from vcjax.geometry import boxes

_EXAMPLES = 3
_UNMOVED_IOU = 0.7


def state(loop: QuestionLoop, pool_size: int, key: str | None) -> dict[str, Any]:
    """The next question, and also the `chosen` one that has `key`."""
    # The revision is read first. Should another process answer meanwhile, the page's next reply is refused.
    history, answers, question = loop.history(), loop.answers, loop.next()
    examples: dict[int, list[dict[str, Any]]] = {}
    for known in loop.questions():
        if known.answer and known.answer.template:
            example = {"key": known.key, "mirrored": known.mirrored, "version": hash(known.boxes)}
            examples.setdefault(known.answer.template, []).append(example)
    return {
        "part": loop.part,
        "revision": history.revision,
        "can_undo": bool(history.log),
        "answers": len(answers),
        "drawn": sum(answer.drawn for answer in answers),
        "pool": pool_size,
        "question": question and _describe(question),
        "chosen": key and _describe(*loop.questions([key])),
        "templates": [{"number": number, "examples": examples[number][:_EXAMPLES]} for number in sorted(examples)],
    }


def gallery(loop: QuestionLoop, showing: str, limit: int) -> dict[str, Any]:
    questions = [question for question in loop.questions() if bool(question.answer) == (showing == "answered")]
    if showing == "doubtful":
        questions.sort(key=lambda question: min(question.scores, default=0))
    return {"questions": [_describe(question) for question in questions[:limit]], "total": len(questions)}


def answer(loop: QuestionLoop, reply: Any) -> None:
    revision = _revision_of(loop, reply)
    (question,) = loop.questions([_field(reply, "key", str)])
    if question.revision != revision:
        raise StaleQuestionError("The answers have changed since this was asked, so it was not recorded.")
    match _field(reply, "verdict", str):
        case "accept":
            loop.accept(question)
        case "boxes":
            template, mirrored = _field(reply, "template", int, str), _field(reply, "mirrored", bool)
            loop.correct(question, _field(reply, "boxes", list), template=template, mirrored=mirrored)
        case "absent":
            loop.absent(question)
        case "skip":
            loop.skip(question)
        case verdict:
            raise InputError(f"There is no verdict {verdict!r}.")


def undo(loop: QuestionLoop, reply: Any) -> dict[str, Any] | None:
    """Takes back the last answer, and gives its boxes, so that the page can offer them again."""
    log = loop.history().log
    loop.undo(revision=_revision_of(loop, reply))
    fields = "key", "boxes", "template", "mirrored", "drawn"
    return {field: getattr(log[-1], field) for field in fields} if log else None


def _revision_of(loop: QuestionLoop, reply: Any) -> int:
    """The revision that the page saw. A tab may outlive its server, and meet one that asks about another part."""
    if _field(reply, "part", str) != loop.part:
        raise StaleQuestionError("The questions are now about another part, so that was not recorded.")
    return _field(reply, "revision", int)


def count_moved(before: Sequence[Question], after: Sequence[Question]) -> int:
    """How many predictions have changed visibly. When few do, further answers teach little."""

    def moved(old: Question, new: Question) -> bool:
        if not old.boxes or len(old.boxes) != len(new.boxes):
            return old.boxes != new.boxes
        return boxes.iou(np.array(old.boxes), np.array(new.boxes)).max(1).min() < _UNMOVED_IOU

    return sum(bool(moved(old, new)) for old, new in zip(before, after, strict=True) if not new.answer)


def _describe(question: Question) -> dict[str, Any]:
    return {
        "key": question.key,
        "name": question.photo.name,
        "region": question.region,
        "boxes": question.boxes,
        "template": question.template,
        "mirrored": question.mirrored,
        "answer": question.answer and question.answer.kind,
    }


def _field(reply: Any, name: str, *kinds: type) -> Any:
    if not isinstance(reply, dict) or type(reply.get(name)) not in kinds:
        raise InputError(f"The reply's {name!r} is missing, or is of the wrong type.")
    return reply[name]
