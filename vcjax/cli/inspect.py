"""Say what is read from DATA and what is skipped, draw its labels, and convert it."""

import argparse
import collections
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from vcjax.cli import flags
from vcjax.cli.printing import print_table, printable

if TYPE_CHECKING:
    from vcjax.data import Dataset

_SHEET_SUFFIX = ".contact-sheet.jpg"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    flags.add_data(parser)
    parser.add_argument("--out", metavar="F.json", help="write it as COCO, or with tfds:NAME, as a TensorFlow data set")
    parser.add_argument(
        "--sheet", metavar="F.jpg", help="where the contact sheet goes; by default beside --out, or in a temporary file"
    )
    flags.add_config(parser)


def run(args: argparse.Namespace) -> None:
    from vcjax.workflows.inspect import inspect

    sheet = args.sheet or _default_sheet(args.out)
    dataset = inspect(args.data, flags.overrides(args), out=args.out, sheet=sheet)
    _print_summary(dataset)
    _print_list("Notes", dataset.notes)
    _print_list("Skipped", dataset.skipped)
    print(f"\nContact sheet: {printable(str(sheet))}")
    if args.out:
        print(f"Wrote {printable(args.out)}")


def _default_sheet(out: str | None) -> Path:
    if out and not out.startswith("tfds:"):
        return Path(out.removesuffix(".json") + _SHEET_SUFFIX)
    return Path(tempfile.mkdtemp(prefix="vcjax-"), f"photos{_SHEET_SUFFIX}")  # No other user can open that folder.


def _print_summary(dataset: "Dataset") -> None:
    examples = dataset.examples
    parts = [part for example in examples for part in example.parts]
    objects = collections.Counter(label.name for example in examples for label in example.objects)
    labelled = sum(bool(example.labelled or example.parts) for example in examples)
    print(f"Form: {dataset.form}")
    print(f"Photos: {len(examples)} ({labelled} labelled, {len(examples) - labelled} unlabelled)")
    kinds = ", ".join(f"{count} {printable(name)}" for name, count in objects.most_common())
    print(f"Objects: {objects.total()}" + (f" ({kinds})" if kinds else ""))
    print(f"Parts: {len(parts)}" + (f" (kinds: {len(dataset.parts)})" if dataset.parts else ""))
    masks, points = sum(bool(part.mask) for part in parts), sum(part.point for part in parts)
    if masks or points:
        print(f"Shapes: {len(parts) - masks - points} boxes, {masks} masks, {points} points")
    if not dataset.parts:
        return
    columns = {
        "labels": collections.Counter(part.name for part in parts),
        "ignored": collections.Counter(part.name for part in parts if part.ignore),
        "in photos": collections.Counter(name for each in examples for name in {part.name for part in each.parts}),
        "looked for in": collections.Counter(name for example in examples for name in example.labelled),
    }
    rows = [[name, id, *(counts[name] for counts in columns.values())] for name, id in dataset.parts.items()]
    print()
    print_table([["part", "id", *columns], *(list(map(str, row)) for row in rows)])


def _print_list(title: str, sentences: Iterable[str]) -> None:
    if lines := [f"  {printable(sentence)}" for sentence in sentences]:
        print(f"\n{title}: {len(lines)}", *lines, sep="\n")
