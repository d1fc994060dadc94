"""A workdir's `report.html` and `metrics.json`, which have a section for each finished stage."""

import base64
import io
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from vcjax.runtime import devices
from vcjax.store import files
from vcjax.store.spreadsheet import to_csv
from vcjax.store.workdir import PREVIOUS, Workdir

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("vcjax.report"), autoescape=True, trim_blocks=True)


class Section:
    """What a stage has to show. Text is escaped, and pictures are embedded.

    Attributes:
        metrics: Its entry in `metrics.json`.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.metrics: dict[str, Any] = {}
        self.tables: list[tuple[str, Sequence[str], list[list[str]]]] = []
        self._blocks: list[Markup] = []
        self._files: dict[str, bytes] = {}

    def heading(self, text: str) -> None:
        self._add("heading", text)

    def text(self, text: str, *, warning: bool = False) -> None:
        self._add("paragraph", text, warning)

    def table(
        self, name: str, caption: str, header: Sequence[str], rows: Sequence[Sequence[Any]], digits: int = 1
    ) -> None:
        """Also saved as `NAME.csv`, and in the metrics. Floats are shown to `digits` decimals."""
        rows = [[_plain(cell) for cell in row] for row in rows]
        shown = [
            [f"{c:.{digits}f}" if isinstance(c, float) else "" if c is None else str(c) for c in row] for row in rows
        ]
        self.metrics[name] = [dict(zip(header, row, strict=True)) for row in rows]
        self.tables.append((caption, header, shown))
        self._files[f"{name}.csv"] = to_csv(header, rows)
        self._add("table", caption, header, shown)

    def figure(self, name: str, caption: str, figure: Figure) -> None:
        """Also saved as `NAME.png`."""
        figure.savefig(png := io.BytesIO(), format="png", dpi=110)
        self._files[f"{name}.png"] = png.getvalue()
        self._add("figure", caption, _data_url("png", png.getvalue()))

    def gallery(self, pictures: Sequence[tuple[str, Image.Image]]) -> None:
        """Photos, each with its caption."""
        self._add("gallery", [(caption, _jpeg_url(image)) for caption, image in pictures])

    def html(self, markup: str) -> None:
        """A fragment whose maker has escaped the text in it."""
        self._blocks.append(Markup(markup))

    def write(self, folder: Path) -> None:
        """Writes the section into a stage's folder."""
        (folder / "section.html").write_bytes(self._macro("section")(self.title, self._blocks).encode())
        files.write_json(folder / "metrics.json", self.metrics)
        for name, content in self._files.items():
            (folder / name).write_bytes(content)

    def _add(self, macro: str, *arguments: Any) -> None:
        self._blocks.append(self._macro(macro)(*arguments))

    def _macro(self, name: str) -> Any:
        return getattr(_TEMPLATES.get_template("blocks.html").module, name)


def publish(workdir: Workdir) -> None:
    """Rewrites the report and the metrics from the finished stages, newest first."""
    if not devices.is_leader():
        return
    folders = {
        name: folder for name in reversed(workdir.stages()) if name != PREVIOUS and (folder := workdir.folder(name))
    }
    shown = {name: folder for name, folder in folders.items() if (folder / "section.html").exists()}
    sections = [Markup((folder / "section.html").read_text("utf-8")) for folder in shown.values()]
    page = _TEMPLATES.get_template("report.html").render(name=workdir.path.resolve().name, sections=sections)
    files.write_text(workdir.report, page)
    metrics = {name: json.loads((folder / "metrics.json").read_bytes()) for name, folder in shown.items()}
    files.write_json(workdir.path / "metrics.json", metrics)


def _plain(cell: Any) -> Any:
    cell = cell.item() if hasattr(cell, "item") else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _jpeg_url(image: Image.Image) -> str:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=88)
    return _data_url("jpeg", jpeg.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
