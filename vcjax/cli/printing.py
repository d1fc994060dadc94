"""Results, on standard output."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vcjax.detection.evaluation import Evaluation


def print_scores(evaluation: "Evaluation") -> None:
    if evaluation.average_precision:
        print_table([[part, f"{value:.1f}"] for part, value in evaluation.average_precision.items()])
        print(f"mAP {evaluation.mean_average_precision:.1f}")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *(cell.rjust(width) for cell, width in zip(cells, widths, strict=True)), sep="  ")


def print_report(workdir: str) -> None:
    print(f"Report: {Path(workdir).expanduser().absolute() / 'report.html'}")
