"""Putting the review into a section, within a budget of bytes."""

import math
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
import numpy as np
from PIL import Image

from vcjax.data import Example
from vcjax.detection.detections import Detection
from vcjax.features import batching
from vcjax.report import page, scripts
from vcjax.report.review import details, records, summary
from vcjax.report.review.verdicts import Judged, judge, worst_first
from vcjax.runtime.progress import track
from vcjax.store import files

MOST_EXPLAINED = 100  # Photos. So many of the worst also get the largest pictures.

_MOST_DETECTIONS = 100_000
_LOWEST_SCORE = 0.05
_PICTURE_BYTES = 30_000_000  # For the other photos together.
_BYTES_PER_PIXEL = 0.13  # Of a small picture's longer side squared, as WebP in base64.
_SMALLEST_SIDE = 160

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def add_review(
    section: page.Section,
    examples: Sequence[Example],
    detections: Sequence[Sequence[Detection]],
    threshold: float,
    patches: np.ndarray | None = None,
    command: str = "",
) -> None:
    """Adds a summary of the errors, and every photo. Call it after `results.add_scores`.

    Args:
        section: Where it goes.
        examples: Labelled photos.
        detections: Each one's, weak ones included.
        threshold: The score from which the model believes a detection.
        patches: Training patches of each concept, to show beside explanations.
        command: What opens these photos on the question page.
    """
    if not examples:
        return
    lowest = _lowest_score([d.score for found in detections for d in found], threshold)
    pairs = zip(examples, detections, strict=True)
    photos = [judge(example, [d for d in found if d.score >= lowest]) for example, found in pairs]
    photos = [photos[index] for index in worst_first(photos, threshold)]
    names = {x.name for e in examples for x in e.parts} | {v.detection.part for p in photos for v in p.verdicts}
    numbers = {name: number for number, name in enumerate(sorted(names))}
    side = _side(len(photos) - MOST_EXPLAINED)

    contents = {
        "parts": list(numbers),
        "kinds": records.KINDS,
        "bands": records.BANDS,
        "photos": [records.describe(photo, numbers, threshold) for photo in photos],
        "patches": {} if patches is None else _patches(photos, patches),
    }
    root = f"r{files.fingerprint(section.title, contents)[:8]}"
    section.html(
        _TEMPLATES.get_template("review.html").render(
            root=root,
            command=command,
            contents=contents,
            photos=photos,
            threshold=round(100 * threshold),
            lowest=round(100 * lowest),
            summary=summary.summarise(photos, section.metrics["average_precision"], threshold),
            featured=summary.featured(photos),
            explained=sum(any(verdict.detection.explanation for verdict in photo.verdicts) for photo in photos),
            large=MOST_EXPLAINED,
            sides=(details.LARGEST_SIDE, side),
            script=scripts.inline(Path(__file__).with_name("review.js"), root),
        )
    )
    section.extras(_details(root, photos, side))


def correcting(source: str, workdir: Path) -> str:
    """The command for `add_review`."""
    return shlex.join(["vcjax", "ask", source, "--workdir", str(workdir.absolute())])


def _lowest_score(scores: list[float], threshold: float) -> float:
    """Weaker detections are left out of the page. Those that the model believes never are."""
    crowded = sorted(scores)[-_MOST_DETECTIONS] if len(scores) > _MOST_DETECTIONS else 0
    return min(math.ceil(100 * max(_LOWEST_SCORE, crowded)), math.floor(100 * threshold)) / 100


def _side(photos: int) -> int:
    affordable = math.sqrt(_PICTURE_BYTES / max(photos, 1) / _BYTES_PER_PIXEL)
    return min(max(16 * int(affordable / 16), _SMALLEST_SIDE), details.LARGEST_SIDE)


def _details(root: str, photos: Sequence[Judged], side: int) -> Iterator[tuple[str, object]]:
    def describe(index: int) -> tuple[str, object]:
        own_side = details.LARGEST_SIDE if index < MOST_EXPLAINED else side
        return f"{root}-{index}", details.describe(photos[index], own_side)

    return iter(track(batching.prefetch(describe, range(len(photos))), "Drawing photos", len(photos)))


def _patches(photos: Sequence[Judged], patches: np.ndarray) -> dict[int, str]:
    explanations = (verdict.detection.explanation for photo in photos for verdict in photo.verdicts)
    concepts = {cue.concept for why in explanations if why for cue in why.support if cue.concept < len(patches)}
    return {c: page.image_url(Image.fromarray(np.hstack(patches[c])), "webp", 70) for c in sorted(concepts)}
