"""A contact sheet: some of a data set's photos with their labels, to show at a glance that they were read rightly."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from vcjax.data import Dataset, Example, Label
from vcjax.report.drawing import part_color

_PHOTOS, _COLUMNS = 20, 4
_WIDTH, _HEIGHT, _GAP, _LINE = 400, 300, 12, 20
_PAPER, _INK = "#202124", "#e8eaed"
# A mask is drawn at its photo's full size, which is slow past this.
_MOST_PIXELS_WITH_MASKS = 25_000_000


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Draws photos from all through the data set, labelled ones first. Objects are white, and parts have colours."""
    examples, parts = _choose(dataset.examples), list(dataset.parts)
    font = ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), 13)
    columns, step = min(len(examples), _COLUMNS), (_WIDTH + _GAP, _HEIGHT + _LINE + _GAP)
    width, legend_top = _GAP + columns * step[0], _GAP + -(-len(examples) // columns) * step[1]
    shown = {part.name for example in examples for part in example.parts}
    legend = _lay_out([name for name in parts if name in shown], width, font)

    sheet = Image.new(
        "RGB", (width, legend_top + max((y + _LINE + _GAP for _, y in legend.values()), default=0)), _PAPER
    )
    canvas = ImageDraw.Draw(sheet)
    for place, example in enumerate(examples):
        x, y = _GAP + place % columns * step[0], _GAP + place // columns * step[1]
        tile = _tile(example, parts, font)
        sheet.paste(tile, (x, y))
        caption = example.photo.name + ("" if example.labelled or not parts else " (unlabelled)")
        canvas.text((x, y + tile.height + 3), _fitted(caption, font), _INK, font)
    for name, (x, y) in legend.items():
        canvas.rectangle((x, legend_top + y + 2, x + 12, legend_top + y + 14), part_color(name, parts))
        canvas.text((x + _LINE, legend_top + y), _fitted(name, font), _INK, font)
    return sheet


def _choose(examples: Sequence[Example]) -> list[Example]:
    chosen: list[Example] = []
    for has_labels in True, False:
        group = [example for example in examples if bool(example.parts or example.objects) == has_labels]
        count = min(len(group), _PHOTOS - len(chosen))
        chosen += [group[place * len(group) // count] for place in range(count)]
    return chosen


def _tile(example: Example, parts: list[str], font: ImageFont.FreeTypeFont) -> Image.Image:
    photo = example.photo
    zoom = min(_WIDTH / photo.width, _HEIGHT / photo.height)
    size = round(photo.width * zoom), round(photo.height * zoom)
    tile = Image.fromarray(photo.read()).resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    for part in example.parts if photo.width * photo.height <= _MOST_PIXELS_WITH_MASKS else ():
        if part.mask:
            tint = Image.fromarray(part.mask() * np.uint8(90)).resize(size, Image.Resampling.BOX)
            tile.paste(part_color(part.name, parts), mask=tint)
    canvas = ImageDraw.Draw(tile)
    for label in example.objects:
        x, y = _mark(canvas, label, zoom, size, "white")
        canvas.text((x + 4, y + 2), _fitted(label.name, font), "white", font, stroke_width=1, stroke_fill="black")
    for part in example.parts:
        _mark(canvas, part, zoom, size, part_color(part.name, parts))
    return tile


def _mark(canvas: ImageDraw.ImageDraw, label: Label, zoom: float, size: tuple[int, int], color: str) -> list[float]:
    """Draws a point as a dot, or a ring if hidden, and else a box, crossed if ignored. Returns its top left."""
    box = np.multiply(label.box, zoom)
    x0, y0, x1, y1 = np.clip(box, 0, np.subtract(size * 2, 1)).tolist()
    if label.point:
        inks = (None, color) if label.hidden else (color, "black")
        canvas.circle(np.clip((box[:2] + box[2:]) / 2, -10, max(size) + 10).tolist(), 4, *inks)
    else:
        canvas.rectangle((x0, y0, x1, y1), outline=color, width=2)
        if label.ignore:
            canvas.line((x0, y0, x1, y1, x1, y0, x0, y1), color)
    return [x0, y0]


def _lay_out(names: Sequence[str], width: int, font: ImageFont.FreeTypeFont) -> dict[str, tuple[int, int]]:
    """Where each entry of the legend goes, filling one line after another."""
    places, x, y = {}, _GAP, 0
    for name in names:
        length = _LINE + int(font.getlength(_fitted(name, font))) + _GAP
        if x + length > width and x > _GAP:
            x, y = _GAP, y + _LINE
        places[name], x = (x, y), x + length
    return places


def _fitted(text: str, font: ImageFont.FreeTypeFont) -> str:
    """The end of `text` on one line, which is the part of a path that tells photos apart."""
    text = "".join(character if character.isprintable() else " " for character in text[-200:])
    while font.getlength(text) > _WIDTH:
        text = "…" + text[2:]
    return text
