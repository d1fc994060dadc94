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
    from rich.cells import cell_len  # Chinese characters, for one, are two columns wide.

    rows = [list(map(printable, row)) for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print(row[0] + gaps[0], *(gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)), sep="  ")


def printable(text: str) -> str:
    """Names come from files, and must not move the cursor."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def print_report(workdir: str) -> None:
    print(f"Report: {Path(workdir).expanduser().absolute() / 'report.html'}")
