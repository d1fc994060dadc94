"""Pictures of questions, and the report on a part that was taught by them."""

import collections
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from vcjax.asking.answers import Kind
from vcjax.asking.loop import Question
from vcjax.config.resolving import Config
from vcjax.data.example import Box
from vcjax.detection.detections import Detection
from vcjax.features.views import View
from vcjax.report.drawing import draw_detections
from vcjax.report.page import Section
from vcjax.report.plots import Plot, literal

PREDICTED, ANSWERED = "#ffc21a", "#2ee6a0"  # As on the page.
_SHOWN = 24


def describe(part: str, config: Config, questions: Sequence[Question]) -> Section:
    """What was answered, and some of what is predicted."""
    answers = [question.answer for question in questions if question.answer]
    kinds = collections.Counter(answer.kind for answer in answers)
    drawn, templates = sum(answer.drawn for answer in answers), {answer.template for answer in answers} - {None}
    section = Section(f"Questions about {part}")
    section.metrics |= {"part": part, "pool": len(questions), "boxes_drawn": drawn, "templates": len(templates)}
    section.text(
        f"{config.method} on {config.backbone.name}, in {config.questions.order} order. "
        f"Pool: {len(questions)}. Boxes drawn: {drawn}. Templates: {len(templates)}."
    )
    section.table("answers", "Answers", ["kind", "count"], [[kind.value, kinds[kind]] for kind in Kind])
    for title, answered in (("Answered", True), ("Predicted", False)):
        if shown := [question for question in questions if bool(question.answer) == answered][:_SHOWN]:
            section.heading(title)
            section.gallery(
                [(f"{question.photo.name}: {_caption(question)}", _picture(part, question)) for question in shown]
            )
    return section


def plot_questions(questions: Sequence[Question]) -> Figure:
    columns = min(max(len(questions), 1), 4)
    rows = max(-(-len(questions) // columns), 1)
    figure = Plot(7, 5) if len(questions) == 1 else Plot(2.8 * columns, 2.2 * rows)
    for place, question in enumerate(questions, 1):
        axes = figure.add_subplot(rows, columns, place)
        x0, y0, x1, y1 = question.region
        axes.imshow(View.of(question.photo, question.region, 448).render(), extent=(x0, x1, y1, y0))
        axes.autoscale(False)
        for box in question.boxes:
            outline(axes, box, ANSWERED if question.answer else PREDICTED)
        axes.set_title(f"{literal(question.photo.name)}\n{_caption(question)}", fontsize=9)
        if len(questions) > 1:
            axes.set_axis_off()
    return figure


def outline(axes: Axes, box: Box | np.ndarray, color: str, width: float = 2, alpha: float = 1) -> None:
    x0, y0, x1, y1 = box
    axes.add_patch(Rectangle((x0, y0), x1 - x0, y1 - y0, fill=False, color=color, linewidth=width, alpha=alpha))


def _caption(question: Question) -> str:
    if question.answer and question.answer.kind in (Kind.ABSENT, Kind.SKIPPED):
        return question.answer.kind.value
    return f"template {question.template}" + ", mirrored" * question.mirrored if question.boxes else "none found"


def _picture(part: str, question: Question) -> Image.Image:
    view = View.of(question.photo, question.region)
    boxes = view.from_photo(np.reshape(question.boxes, (-1, 4))).tolist()
    found = [Detection(part, tuple(box), score) for box, score in zip(boxes, question.scores, strict=True)]
    return draw_detections(view.render(), found, [part])
