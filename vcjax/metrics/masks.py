"""The overlap of masks, counted on COCO's run lengths, so that no mask is ever drawn."""

from collections.abc import Sequence
from typing import Any

from pycocotools import mask as runs


def overlap(found: Sequence[Any], truth: Sequence[Any], ignored: Sequence[Any] = ()) -> tuple[int, int]:
    """How many pixels of a photo are both found and true, and how many are either, outside the `ignored` regions."""

    def area(*masks: Any) -> int:
        return int(runs.area(runs.merge([*masks, *ignored]))) if masks or ignored else 0

    either = area(*found, *truth)
    return area(*found) + area(*truth) - either - area(), either - area()


def share_within(mask: Any, others: Sequence[Any]) -> float:
    """How much of a mask lies in any of the others."""
    return overlap([mask], others)[0] / max(int(runs.area(mask)), 1)
