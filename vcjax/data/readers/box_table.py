"""A CSV with a row for each box, under the headings of VoTT, makesense.ai or Roboflow."""

import collections
import re
from pathlib import Path

from vcjax.data import files, shapes
from vcjax.data.collector import Collector, blaming, clean_name, with_progress
from vcjax.data.example import Label
from vcjax.data.readers import photos
from vcjax.data.source import Source

# Each column's other names, without case and punctuation.
_SYNONYMS = {
    "filename": "image", "imagename": "image", "class": "label", "labelname": "label",
    "imagewidth": "width", "imageheight": "height", "bboxx": "xmin", "bboxy": "ymin", "confidence": "score",
}  # fmt: skip
_CORNERS, _EXTENT = ("xmin", "ymin", "xmax", "ymax"), ("xmin", "ymin", "bboxwidth", "bboxheight")


def find(source: Source) -> list[Path]:
    return [
        path
        for path in source.with_suffix(".csv")
        if any(_columns(re.split("[,;\t]", line.decode("latin-1"))) for line in files.head(path).splitlines()[:20])
    ]


def read(source: Source, found: list[Path], collector: Collector) -> None:
    file = source.one_of(found, "CSV")
    rows, records = iter(files.read_rows(file)), collections.defaultdict(list)
    header = next(filter(None, (_columns(row) for _, row in rows)), [])
    for number, row in rows:
        with collector.one_photo(f"{file}, line {number}"):
            if any(header[len(row) :]) or any(row[len(header) :]):
                raise ValueError(f"it has {len(row)} cells, but the header has {len(header)}")
            record = dict(zip(header, row, strict=False))
            records[record["image"]].append((number, record))

    seen, fields = photos.Seen(source, collector), _CORNERS if "xmax" in header else _EXTENT
    for written, own in with_progress(list(records.items())):
        with collector.one_photo(f"{file}, line {own[0][0]}"):
            photo, labels = seen.photo(written, file), []
            for number, record in own:
                with blaming(f"{file}, line {number}"):
                    if any(record[field] for field in (*fields, "label")):  # A bare name is a photo with no parts.
                        values = shapes.numbers([record[field] for field in fields], f"its {', '.join(fields)}")
                        box = shapes.box_around(values) if fields is _CORNERS else shapes.box_from_xywh(*values)
                        labels.append(Label(clean_name(record["label"], "label"), box))
            collector.add(photo, labels, size=shapes.stated_size(own[0][1].get("width"), own[0][1].get("height")))
    seen.add_the_rest()


def _columns(row: list[str]) -> list[str]:
    """The names of the columns, if this row is the header of labels. With scores, they are a model's results."""
    names = [_SYNONYMS.get(name := re.sub(r"[^a-z]", "", cell.lower()), name) for cell in row]
    is_header = any({"image", "label", *fields} <= set(names) for fields in (_CORNERS, _EXTENT))
    return names if is_header and "score" not in names else []
