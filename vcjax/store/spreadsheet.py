"""CSV that a spreadsheet opens with its text intact."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any


def to_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> bytes:
    return codecs.BOM_UTF8 + b"".join(map(csv_line, [header, *rows]))  # Without the mark, Excel guesses the encoding.


def csv_line(cells: Sequence[Any]) -> bytes:
    csv.writer(text := io.StringIO()).writerow(map(_inert, cells))
    return text.getvalue().encode(errors="backslashreplace")


def _inert(cell: Any) -> Any:
    """An apostrophe stops a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell
