"""A workdir's `report.html` and `metrics.json`, which have a section for each finished stage."""

import base64
import contextlib
import heapq
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jinja2
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from vcjax.errors import InputError
from vcjax.report import evaluations
from vcjax.runtime import devices
from vcjax.runtime.progress import log
from vcjax.store import files
from vcjax.store.spreadsheet import to_csv
from vcjax.store.workdir import PREVIOUS, Workdir

_MOST_BYTES = 80_000_000  # Extras are left out to keep a page within this.
_EXTRAS = "extras.html"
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
        self._extras: Iterable[tuple[str, Any]] = ()

    def heading(self, text: str) -> None:
        self._add("heading", text)

    def text(self, text: str, *, warning: bool = False) -> None:
        self._add("paragraph", text, warning)

    def folded(self, title: str, text: str) -> None:
        """A paragraph that shows only its title until it is opened."""
        self._add("folded", title, text)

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
        self._add("figure", caption, data_url("png", png.getvalue()))

    def gallery(self, pictures: Sequence[tuple[str, Image.Image]]) -> None:
        """Photos, each with its caption."""
        self._add("gallery", [(caption, image_url(image, "jpeg", 88)) for caption, image in pictures])

    def html(self, markup: str) -> None:
        """A fragment whose maker has escaped the text in it."""
        self._blocks.append(Markup(markup))

    def extras(self, extras: Iterable[tuple[str, Any]]) -> None:
        """Heavy JSON for a script, each with an element's id. A page that has no room for all keeps the first."""
        self._extras = extras

    def write(self, folder: Path) -> None:
        """Writes the section into a stage's folder."""
        (folder / "section.html").write_bytes(self._macro("section")(self.title, self._blocks).encode())
        files.write_json(folder / "metrics.json", self.metrics)
        for name, content in self._files.items():
            (folder / name).write_bytes(content)
        if lines := _fitting([(_extra(*extra) for extra in self._extras)], _MOST_BYTES):
            (folder / _EXTRAS).write_bytes("".join(lines).encode())

    def _add(self, macro: str, *arguments: Any) -> None:
        self._blocks.append(self._macro(macro)(*arguments))

    def _macro(self, name: str) -> Any:
        return getattr(_TEMPLATES.get_template("blocks.html").module, name)


def publish(workdir: Workdir) -> None:
    """Rewrites the report and the metrics from the finished stages, newest first."""
    if not devices.is_leader():
        return
    shown = dict(_shown(workdir))
    sections = {name: Markup((folder / "section.html").read_text("utf-8")) for name, folder in shown.items()}
    metrics = {name: json.loads((folder / "metrics.json").read_bytes()) for name, folder in shown.items()}
    with contextlib.ExitStack() as stack:
        paths = [folder / _EXTRAS for folder in shown.values() if (folder / _EXTRAS).exists()]
        room = _MOST_BYTES - sum(map(len, sections.values()))
        extras = _fitting([stack.enter_context(path.open(encoding="utf-8")) for path in paths], room)
    page = _TEMPLATES.get_template("report.html").render(
        name=workdir.path.resolve().name,
        comparison=evaluations.compare(metrics),
        sections=sections,
        extras=Markup("".join(extras)),
    )
    files.write_text(workdir.report, page)
    files.write_json(workdir.path / "metrics.json", evaluations.with_latest(metrics))


def _shown(workdir: Workdir) -> Iterator[tuple[str, Path]]:
    for name in reversed(workdir.stages()):
        try:
            folder = not name.startswith(PREVIOUS) and workdir.folder(name)
        except InputError as error:  # An evaluation that was deleted must not stop the next one.
            log.warning("The report lacks a section: %s", error)
            continue
        if folder and (folder / "section.html").exists():
            yield name, folder


def image_url(image: Image.Image, kind: str, quality: int) -> str:
    image.save(encoded := io.BytesIO(), kind, quality=quality, method=2)
    return data_url(kind, encoded.getvalue())


def _extra(name: str, value: Any) -> Markup:
    content = htmlsafe_json_dumps(value, separators=(",", ":"))
    return Markup('<script type="application/json" id="%s">%s</script>\n') % (name, content)


def _fitting(lists: Sequence[Iterable[str]], room: int) -> list[str]:
    """The first lines of each list, in equal shares of `room`. What a short list leaves goes to the others."""

    def with_totals(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
        total = 0
        for line in lines:
            total += len(line)
            yield total, line

    kept = []
    for _, line in heapq.merge(*map(with_totals, lists)):
        if (room := room - len(line)) < 0:
            break
        kept.append(line)
    return kept


def _plain(cell: Any) -> Any:
    cell = cell.item() if hasattr(cell, "item") else cell
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
