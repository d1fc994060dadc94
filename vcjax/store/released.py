"""Knowing the outputs of releases that kept no record of them."""

import contextlib
import json
import re
from pathlib import Path
from typing import Any

# What each kind holds near its start, or for a video near its end. That tells who wrote it, but not who edited it.
_MARKS = {
    "results": rb'\A\s*\[\s*(\]|\{\s*"image_id": .*"part": )',
    "keypoints": rb'\A\s*\[\s*(\]|\{\s*"image_id": .*"keypoint_names": )',
    "table": rb"\A(\xef\xbb\xbf)?file_name,part,score,x,y,width,height,occlusion,visibility",
    "deeplabcut": rb"\A(scorer(,vcjax)+|\xef\xbb\xbfrow,file_name)\r?\n",
    "pictures": rb"Detections drawn by vcjax",
    "dataset": rb'\A\{"vcjax_seal": "detect ',
    "converted": rb'\A\{"vcjax_seal": "inspect ',
    "contact sheet": rb"Contact sheet drawn by vcjax",
    "answers": rb'\A\{"vcjax_seal": "ask ',
    "workdir's answers": rb'\A\{("vcjax_seal": "ask |"info": \{\}, "vcjax_format": 1)',
    "model": rb'\A.{8}\{"__metadata__":\{"vcjax":"\[\{\\"vcjax_model',
    "stablehlo": rb"\x0c\0\0\0vcjax_detect\0",
}
_REACH = 8192


def looks_like(kind: str, path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_REACH)
        file.seek(max(path.stat().st_size - _REACH, len(start)))
        return kind in _MARKS and bool(re.search(_MARKS[kind], start + file.read(), re.DOTALL))


def folder_entries(folder: Path) -> list[list[Any]]:
    """The list that occluded copies and drawn vehicles had, as lines of a record."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        listed = json.loads((folder / ".vcjax-files.json").read_bytes())["files"]
        return [[1, name, "folder", digest] for name, digest in listed]
    return []
