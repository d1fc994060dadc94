"""What detectors return. Boxes are corners (x0, y0, x1, y1), in pixels of the upright photo."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, Protocol

import numpy as np

from vcjax.data.example import Box, Example
from vcjax.runtime.progress import log

Visibility = Literal["visible", "partly hidden", "inferred"]

_PHOTOS_AT_ONCE = 256
_MOST_HIDDEN_IF_VISIBLE = 0.2
_LEAST_HIDDEN_IF_INFERRED = 0.7


@dataclasses.dataclass(frozen=True)
class Cue:
    """A concept at a cell.

    Attributes:
        concept: Its index in the model's dictionary.
        box: The cell.
        weight: What it adds to the method's raw score; 0 if it is switched off.
    """

    concept: int
    box: Box
    weight: float


@dataclasses.dataclass(frozen=True)
class Explanation:
    """Why a part was detected (Figs. 13 and 15).

    Attributes:
        support: The cues that voted for it, strongest first.
        switched_off: The cues that would have had a say, but gave no evidence.
        region: The part of the photo that was looked at.
        occluder: How likely each cell of `region` is to show an occluder, as (rows, columns).
    """

    support: tuple[Cue, ...]
    switched_off: tuple[Cue, ...]
    region: Box
    occluder: np.ndarray = dataclasses.field(repr=False, compare=False)


@dataclasses.dataclass(frozen=True)
class Detection:
    """One part, found.

    Attributes:
        part: Its name.
        box: Where it is. It may stick out of the photo.
        score: How likely it is to be right, from 0 to 1.
        occlusion: How much of it is hidden, from 0 to 1, if the method can tell.
        explanation: Why, if that was asked for.
        scale: The factor by which the photo was enlarged to find it.
    """

    part: str
    box: Box
    score: float
    occlusion: float | None = None
    explanation: Explanation | None = dataclasses.field(default=None, repr=False)
    scale: float | None = dataclasses.field(default=None, repr=False)

    @property
    def visibility(self) -> Visibility | None:
        """`visible`, `partly hidden`, or `inferred` from its context alone."""
        if self.occlusion is None:
            return None
        if self.occlusion <= _MOST_HIDDEN_IF_VISIBLE:
            return "visible"
        return "inferred" if self.occlusion >= _LEAST_HIDDEN_IF_INFERRED else "partly hidden"


class Detector(Protocol):
    """What `train` and `ask` leave in a workdir.

    Attributes:
        parts: The id of each part, by name.
        threshold: The score from which detections are worth showing.
        trained_on: The digests of the photos whose labels it has seen.
    """

    @property
    def parts(self) -> Mapping[str, int | str]: ...

    @property
    def threshold(self) -> float: ...

    @property
    def trained_on(self) -> frozenset[str]: ...

    def detect(self, examples: Sequence[Example], *, explain: bool = False) -> list[list[Detection]]:
        """Each example's detections, strongest first, weak ones included. It never looks at the labelled parts."""


def in_groups(
    detector: Detector, examples: Sequence[Example], *, explain: bool = False
) -> Iterator[tuple[Sequence[Example], list[list[Detection]]]]:
    """Some examples at a time with their detections, so that memory does not grow with their number."""
    for start in range(0, len(examples), _PHOTOS_AT_ONCE):
        group = examples[start : start + _PHOTOS_AT_ONCE]
        if len(group) < len(examples):
            log.info("Photos %d to %d of %d.", start + 1, start + len(group), len(examples))
        yield group, detector.detect(group, explain=explain)


def to_plain(detection: Detection) -> dict[str, Any]:
    """A detection as JSON holds it, which `from_plain` reverses."""
    plain = dataclasses.asdict(detection)
    if detection.explanation:
        plain["explanation"]["occluder"] = detection.explanation.occluder.tolist()
    return plain


def from_plain(plain: dict[str, Any]) -> Detection:
    def tuples(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}

    fields = tuples(plain)
    if why := plain["explanation"]:
        support, off = (tuple(Cue(**tuples(cue)) for cue in why[name]) for name in ("support", "switched_off"))
        fields["explanation"] = Explanation(support, off, tuple(why["region"]), np.array(why["occluder"], np.float32))
    return Detection(**fields)
