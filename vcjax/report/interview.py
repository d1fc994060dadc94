"""Pictures of questions, and the report on parts that were taught by them."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from vcjax.asking.answers import Kind
from vcjax.asking.loop import Question
from vcjax.asking.marks import Shape, stretched
from vcjax.config.resolving import Config
from vcjax.data.example import Box
from vcjax.data.shapes import Outline
from vcjax.detection.detections import Detection
from vcjax.detection.masks import Mask
from vcjax.features.views import View
from vcjax.report.drawing import draw_detections
from vcjax.report.page import Section
from vcjax.report.plots import Plot, literal

PREDICTED, ANSWERED = "#ffc21a", "#2ee6a0"  # As on the page.
_SHOWN = 24
_GRID = 64


def describe(parts: Mapping[str, Shape], config: Config, questions: Sequence[Question], advice: str) -> Section:
    """What was answered, and some of what is guessed."""
    answers, names = [question.answer for question in questions if question.answer], ", ".join(parts)
    kinds = collections.Counter(answer.kind for answer in answers)
    drawn, templates = sum(answer.drawn for answer in answers), {answer.template for answer in answers} - {None}
    section = Section(f"Questions about {names}")
    section.metrics |= {"part": names, "pool": len(questions), "boxes_drawn": drawn, "templates": len(templates)}
    section.text(
        f"{config.method} on {config.backbone.name}, in {config.questions.order} order. "
        f"Pool: {len(questions)}. Shapes drawn: {drawn}. Templates: {len(templates)}. {advice}"
    )
    section.table("answers", "Answers", ["kind", "count"], [[kind.value, kinds[kind]] for kind in Kind])
    answered = [question for question in questions if question.answer]
    guessed = [question for question in questions if question.guessed and not question.answer]
    for title, shown in (("Answered", answered[:_SHOWN]), ("Guessed while asking", guessed[:_SHOWN])):
        if shown:
            section.heading(title)
            section.gallery(
                [(f"{question.photo.name}: {_caption(question)}", _picture(question)) for question in shown]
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
        for mark in question.marks:
            color = PREDICTED if mark.part in question.guessed else ANSWERED
            if mark.point:
                axes.plot(*mark.point, "o", color=color, fillstyle="none" if mark.hidden else "full")
            elif not mark.polygons:
                outline(axes, mark.box, color)
            for piece in mark.polygons:
                axes.fill(piece[::2], piece[1::2], fill=False, color=color, linewidth=2)
            if len(question.parts) > 1:
                axes.annotate(literal(mark.part), mark.box[:2], (2, 3), textcoords="offset points", color=color, size=8)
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
    if question.marks and question.template:
        return f"template {question.template}" + ", mirrored" * question.mirrored
    return f"{len(question.marks) or 'none'} found"


def _picture(question: Question) -> Image.Image:
    view = View.of(question.photo, question.region)
    found = []
    for mark in question.marks:
        box, mask = tuple(view.from_photo(np.array(mark.box)).tolist()), None
        if mark.polygons:
            grid = Outline([*map(list, stretched(mark, (0, 0, _GRID, _GRID)))], (_GRID, _GRID))()
            mask = Mask(2.0 * grid - 1, box, view.size[::-1])
        found.append(Detection(mark.part, box, mark.score, point=box[:2] if mark.point else None, _mask=mask))
    return draw_detections(view.render(), found, question.parts)
