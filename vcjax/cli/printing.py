"""Results, on standard output."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from vcjax.detection.evaluation import Evaluation


def print_scores(scores: "Evaluation") -> None:
    """A row for each part, under a heading if there is more than AP, and then the means. mAP is last."""
    from vcjax.detection import evaluation

    columns = evaluation.columns(scores)
    parts = dict.fromkeys(part for column in columns.values() for part in column)
    rows = [[part, *(f"{own[part]:.1f}" if part in own else "-" for own in columns.values())] for part in parts]
    print_table([["part", *columns], *rows] if len(columns) > 1 else rows)
    if scores.coco:
        print("By pycocotools, AP 0.5:0.95:", ", ".join(f"{name} {value:.1f}" for name, value in scores.coco.items()))
    for name, value in evaluation.means(scores).items():
        print(f"{name} {value:.1f}")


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
