"""The files that `detect` writes, a photo at a time. Each replaces only a file of its own kind."""

import contextlib
import dataclasses
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from vcjax.data import Example
from vcjax.detection.detections import Detection
from vcjax.errors import InputError
from vcjax.runtime import devices
from vcjax.store import files, spreadsheet
from vcjax.workflows.coco_results import Result
from vcjax.workflows.inputs import PathLike

# Takes a photo, its results, and the detections to draw.
Write = Callable[[Example, list[Result], list[Detection]], None]

_CSV_HEADER = spreadsheet.to_csv(
    ("file_name", "part", "score", "x", "y", "width", "height", "occlusion", "visibility"), []
)
_SIGNATURE = b"Detections drawn by vcjax"
_OWN_JSON = rb'\s*\[\s*(\]|\{"image_id": .*"part": )'


@dataclasses.dataclass(frozen=True)
class Outputs:
    """Where the results, the table and the pictures go, if anywhere."""

    out: Path | None
    csv: Path | None
    draw: Path | None

    @classmethod
    def at(cls, *paths: PathLike | None) -> "Outputs":
        return cls(*(Path(path).expanduser() if path else None for path in paths))

    def __post_init__(self) -> None:
        if self.out and self.csv and self.out.resolve() == self.csv.resolve():
            raise InputError(f"{self.out} cannot hold both the JSON and the CSV.")
        if self.draw and self.draw.is_file():
            raise InputError(f"{self.draw} is a file, and the pictures need a folder.")
        _require_own(self.out, _OWN_JSON)
        _require_own(self.csv, re.escape(_CSV_HEADER))

    @contextlib.contextmanager
    def writing(self, examples: Sequence[Example], parts: Sequence[str]) -> Iterator[Write]:
        kinds = [(self.out, _json), (self.csv, _table), (self.draw, lambda path: _pictures(path, examples, parts))]
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(start(path)) for path, start in kinds if path and devices.is_leader()]

            def write(example: Example, results: list[Result], shown: list[Detection]) -> None:
                for writer in writers:
                    writer(example, results, shown)

            yield write


@contextlib.contextmanager
def _json(path: Path) -> Iterator[Write]:
    separators = itertools.chain([b""], itertools.repeat(b",\n"))
    with files.replacing(path) as file:
        file.write(b"[")
        yield lambda example, results, shown: file.writelines(
            next(separators) + json.dumps(r).encode() for r in results
        )
        file.write(b"]\n")


@contextlib.contextmanager
def _table(path: Path) -> Iterator[Write]:
    def line(result: Result) -> bytes:
        cells = result["file_name"], result["part"], result["score"], *result["bbox"]
        return spreadsheet.csv_line([*cells, result.get("occlusion"), result.get("visibility")])

    with files.replacing(path) as file:
        file.write(_CSV_HEADER)
        yield lambda example, results, shown: file.writelines(map(line, results))


@contextlib.contextmanager
def _pictures(folder: Path, examples: Sequence[Example], parts: Sequence[str]) -> Iterator[Write]:
    from vcjax.report.drawing import draw_detections  # matplotlib is slow to import.

    paths = dict(zip(map(id, examples), _picture_paths(folder, examples), strict=True))

    def write(example: Example, results: list[Result], shown: list[Detection]) -> None:
        with files.replacing(paths[id(example)], durable=False) as file:
            draw_detections(example.photo.read(), shown, parts).save(file, "JPEG", quality=90, comment=_SIGNATURE)

    yield write


def _picture_paths(folder: Path, examples: Sequence[Example]) -> list[Path]:
    """Where each photo's picture goes: under its own name, and always inside `folder`."""
    paths: dict[Path, None] = {}
    for example in examples:
        name = PurePosixPath(*(piece for piece in PurePosixPath(example.photo.name).parts if piece.strip("/.")))
        numbered = (
            folder / name.parent / f"{name.stem}{f'-{n}' if n else ''}.detections.jpg" for n in itertools.count()
        )
        path = next(path for path in numbered if path not in paths)
        _require_own(path, b".*" + _SIGNATURE)
        paths[path] = None
    return [*paths]


def _require_own(path: Path | None, start: bytes) -> None:
    """Refuses an existing file, unless it is empty or its first bytes match the pattern `start`."""
    if path is None or not path.exists():
        return
    if path.is_file():
        with path.open("rb") as file:
            if not (head := file.read(8192)) or re.match(start, head, re.DOTALL):
                return
    raise InputError(f"{path} exists, and `vcjax detect` did not write it. Choose another name, or remove it.")
