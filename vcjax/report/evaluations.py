"""A workdir's evaluations, of which it keeps one for each set of data, and the table that compares them."""

import dataclasses
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

# The stages are `evaluation-KEY`. In older workdirs the only one has this name alone.
STAGE = "evaluation"

_TOTALS = ("mAP", "mIoU", "PCK")

Metrics = Mapping[str, Mapping[str, Any]]


@dataclasses.dataclass(frozen=True)
class Comparison:
    """`columns` has each stage's heading, oldest first. A row is a name, and its figure in each column or None."""

    columns: dict[str, str]
    photos: list[int]
    totals: list[tuple[str, list[float | None]]]
    parts: list[tuple[str, list[float | None]]]


def compare(metrics: Metrics) -> Comparison | None:
    """`metrics` has each stage's, newest first."""
    own = dict(reversed(_evaluations(metrics).items()))
    if len(own) < 2:
        return None
    sources = {stage: PurePath(each["data"]).parts for stage, each in own.items() if "data" in each}
    while len({source[:1] for source in sources.values()}) == 1 and min(map(len, sources.values())) > 1:
        sources = {stage: source[1:] for stage, source in sources.items()}
    parts = dict.fromkeys(part for each in own.values() for part in each["average_precision"])
    totals = [(name, [each.get(name) for each in own.values()]) for name in _TOTALS]
    return Comparison(
        columns={stage: str(PurePath(*sources.get(stage, ["earlier data"]))) for stage in own},
        photos=[each["photos"] for each in own.values()],
        totals=[(name, row) for name, row in totals if any(figure is not None for figure in row)],
        parts=[(part, [each["average_precision"].get(part) for each in own.values()]) for part in parts],
    )


def with_latest(metrics: Metrics) -> Metrics:
    """Programs find the newest evaluation under `evaluation`."""
    own = _evaluations(metrics)
    if not own.keys() - {STAGE}:
        return metrics
    renamed = {f"{STAGE}-earlier" if stage == STAGE else stage: each for stage, each in metrics.items()}
    return {STAGE: next(iter(own.values()))} | renamed


def _evaluations(metrics: Metrics) -> dict[str, Mapping[str, Any]]:
    return {stage: each for stage, each in metrics.items() if stage.partition("-")[0] == STAGE}
