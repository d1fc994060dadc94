"""CSV that a spreadsheet opens with its text intact."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in [header, *rows])
    return text.getvalue().encode("utf-8-sig", "backslashreplace")  # Without the mark, Excel guesses the encoding.


def _inert(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
