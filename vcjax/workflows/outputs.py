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
from vcjax.runtime import devices
from vcjax.store import files, guard, spreadsheet
from vcjax.workflows.coco_results import Result
from vcjax.workflows.inputs import PathLike

# Takes a photo, its results, and the detections to draw.
Write = Callable[[Example, list[Result], list[Detection]], None]

_CSV_HEADER = spreadsheet.to_csv(
    ("file_name", "part", "score", "x", "y", "width", "height", "occlusion", "visibility"), []
)
_SIGNATURE = b"Detections drawn by vcjax"
_RESULTS = guard.starting(rb'\s*\[\s*(\]|\{"image_id": .*"part": )')
_TABLE = guard.starting(re.escape(_CSV_HEADER))
_PICTURE = guard.starting(b".*" + _SIGNATURE)


@dataclasses.dataclass(frozen=True)
class Outputs:
    """Where the results, the table and the pictures go, if anywhere."""

    out: Path | None
    csv: Path | None
    draw: Path | None

    @classmethod
    def at(cls, *paths: PathLike | None) -> "Outputs":
        return cls(*(Path(path).expanduser() if path else None for path in paths))

    @contextlib.contextmanager
    def writing(self, examples: Sequence[Example], parts: Sequence[str]) -> Iterator[Write]:
        drawn = _picture_paths(self.draw, examples) if self.draw else {}
        photos = (example.photo.path for example in examples if example.photo.path)
        pictures = [(path, _PICTURE) for path in drawn.values()]
        guard.check([(self.out, _RESULTS), (self.csv, _TABLE), *pictures], photos)
        kinds = [(self.out, _json), (self.csv, _table), (self.draw, lambda _: _pictures(drawn, parts))]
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
def _pictures(paths: dict[int, Path], parts: Sequence[str]) -> Iterator[Write]:
    from vcjax.report.drawing import draw_detections  # matplotlib is slow to import.

    def write(example: Example, results: list[Result], shown: list[Detection]) -> None:
        with files.replacing(paths[id(example)], durable=False) as file:
            draw_detections(example.photo.read(), shown, parts).save(file, "JPEG", quality=90, comment=_SIGNATURE)

    yield write


def _picture_paths(folder: Path, examples: Sequence[Example]) -> dict[int, Path]:
    """Where each example's picture goes, by its `id`: under its own name, and always inside `folder`."""
    paths: dict[Path, None] = {}
    for example in examples:
        name = PurePosixPath(*(piece for piece in PurePosixPath(example.photo.name).parts if piece.strip("/.")))
        numbered = (
            folder / name.parent / f"{name.stem}{f'-{n}' if n else ''}.detections.jpg" for n in itertools.count()
        )
        paths[next(path for path in numbered if path not in paths)] = None
    return dict(zip(map(id, examples), paths, strict=True))
