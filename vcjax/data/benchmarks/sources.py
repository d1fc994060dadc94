"""The repositories that the benchmarks come from, and fetching single files of them with git."""

import contextlib
import dataclasses
import functools
import io
import json
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from PIL import Image

from vcjax.errors import InputError
from vcjax.runtime.progress import track
from vcjax.store import files

_GITHUB = "https://github.com"
_FILES_AT_ONCE = 100


@dataclasses.dataclass(frozen=True)
class Pin:
    repository: str
    commit: str
    credit: str
    licence: str


PINS = {
    "cars": Pin(
        "dsmlr/Car-Parts-Segmentation",
        "e970560da9785216dafb77f5749456d70864bfeb",
        "Car Parts Segmentation, by the DSMLR lab",
        "none stated",
    ),
    "coco": Pin(
        "lizhogn/tiny_coco_dataset",
        "68523ddd6c27f9ba5d2f0caf7f6fe95cc2c99311",
        "100 photos of COCO 2017",
        "CC BY 4.0 for the labels; the photos are their owners'",
    ),
    "cattle": Pin(
        "yww0411/Livestock-keypoint-detection",
        "7606e7577bcec7b2ed4272719441f822b1e95430",
        "Livestock keypoint detection",
        "CC BY 4.0",
    ),
    "steel": Pin(
        "siddhartamukherjee/NEU-DET-Steel-Surface-Defect-Detection",
        "351bee21b56bbf97a1e1d18262bceb202eb7ef41",
        "NEU-DET, by Song and Yan",
        "none stated on this copy",
    ),
    "shots": Pin(
        "Intellindust-AI-Lab/FSOD-VFM",
        "f5559b671a45690a8bbfca81032e2c45f49c835a",
        "CD-FSOD's list of ten shots",
        "none stated on this copy",
    ),
    "cells": Pin("Shenggan/BCCD_Dataset", "d272fb14cdff6e473fafeeeba32aba5f560e9e43", "BCCD", "MIT"),
    "workers": Pin(
        "Omarhersan/PROYECTO_DS",
        "a1c22bf17ca3b2648c4e48495b45f9bb8837da3b",
        "Roboflow-100's construction safety",
        "CC BY 4.0",
    ),
    "doors": Pin(
        "MiguelARD/DoorDetect-Dataset",
        "1db107fe1b808fc5712f898b35bde0976ba0c0af",
        "DoorDetect, by Arduengo et al.",
        "none stated",
    ),
    "ade": Pin(
        "standing-on-giants/Few-Shot-Object-Part-Segmentation-via-Graph-Node-Representation-Learning-ICLR-26-",
        "29a7df0e1536874c8844ecbda123a9cc16b35a4d",
        "ADE20K-Part-234, by Wei et al.",
        "none stated on this copy",
    ),
    "animals": Pin(
        "zqs1022/detanimalpart",
        "b06ef14dc9e26c2a4634b27363595b170588bdd6",
        "the photos of ILSVRC 2013 DET Animal-Part",
        "ImageNet's terms",
    ),
    "heads": Pin(
        "zqs1022/interpretableCNN",
        "6d7d1a6aaf0f1b2b03a3b54d4ac4803b3f1ce823",
        "the labels of Animal-Part, by Zhang et al.",
        "MIT",
    ),
    "open-field": Pin(
        "DeepLabCut/DeepLabCut", "2df0f46c8c8c56c8238b46b3d58384163bafb2f0", "DeepLabCut's example", "LGPL-3.0"
    ),
    "treadmill": Pin(
        "paninski-lab/lightning-pose", "f54c4778ad1cc70af7be940919073793a70f3eef", "Lightning Pose's example", "MIT"
    ),
}


class Repository:
    """The files of a pinned commit. Only those that are asked for are fetched, and they are kept under their hashes."""

    def __init__(self, pin: Pin, cache: Path) -> None:
        self._pin, self._cache = pin, cache
        mirror = os.environ.get("VCJAX_MIRROR") or _GITHUB
        mirror = mirror.rstrip("/") if "://" in mirror else Path(mirror).expanduser().absolute().as_uri()
        self._address = f"{mirror}/{pin.repository}"

    @functools.cached_property
    def hashes(self) -> dict[str, str]:
        """Git's hash of each file, by its path."""
        if not (listing := self._cache / f"{self._pin.commit}.json").is_file():
            with self._fetched([self._pin.commit], "--depth=1") as git:
                entries = git("ls-tree", "-r", "-z", self._pin.commit).decode(errors="replace").split("\0")[:-1]
            files.write_json(listing, {path: head.split()[2] for head, path in (x.split("\t", 1) for x in entries)})
        return json.loads(listing.read_bytes())

    def glob(self, pattern: str) -> list[PurePosixPath]:
        return sorted(path for path in map(PurePosixPath, self.hashes) if ("/" / path).match(f"/{pattern}"))

    def fetch(self, paths: Iterable[PurePosixPath | str]) -> list[Path]:
        hashes = [self.hashes[str(path)] for path in paths]
        missing = sorted({name for name in hashes if not (self._cache / name).is_file()})
        for start in track(range(0, len(missing), _FILES_AT_ONCE), f"Fetching from {self._pin.repository}"):
            with self._fetched(names := missing[start : start + _FILES_AT_ONCE]) as git:
                contents = io.BytesIO(git("cat-file", "--batch", lines=names))
            for name in names:
                length = int(contents.readline().split()[2])
                with files.replacing(self._cache / name) as file:
                    file.write(contents.read(length + 1)[:-1])
        return [self._cache / name for name in hashes]

    def json(self, path: PurePosixPath | str) -> Any:
        return json.loads(self.fetch([path])[0].read_bytes())

    def photos(self, paths: Iterable[PurePosixPath | str]) -> Iterator[Image.Image]:
        return map(open_photo, self.fetch(paths))

    @contextlib.contextmanager
    def _fetched(self, names: list[str], *options: str) -> Iterator[Callable[..., bytes]]:
        """Runs git on a scratch repository that holds some objects, and of a commit only the names of its files."""
        files.sweep(self._cache)
        with files.partial(self._cache) as folder:
            git = functools.partial(self._git, folder)
            git("init", "--bare")
            git("remote", "add", "origin", self._address)
            if self._address.startswith("file:"):  # GitHub allows filters, and a local repository only if told to.
                git("config", "remote.origin.uploadpack", "git -c uploadpack.allowFilter=true upload-pack")
            git(
                "fetch",
                "--no-tags",
                "--no-write-fetch-head",
                "--filter=blob:none",
                "--stdin",
                *options,
                "origin",
                lines=names,
            )
            yield git

    def _git(self, folder: Path, *arguments: str, lines: Iterable[str] = ()) -> bytes:
        try:
            return subprocess.run(
                ["git", f"--git-dir={folder}", "-c", "maintenance.auto=false", *arguments],
                input="".join(f"{line}\n" for line in lines).encode(),
                env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
                capture_output=True,
                check=True,
            ).stdout
        except FileNotFoundError:
            raise InputError("Building a benchmark needs git, which is not installed.") from None
        except subprocess.CalledProcessError as error:
            cause = error.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise InputError(
                f"{self._address}: cannot fetch its commit {self._pin.commit[:7]}: {cause}\n"
                f"Without GitHub, set VCJAX_MIRROR to a folder that holds a clone of it at {self._pin.repository}."
            ) from None


def open_photo(path: Path) -> Image.Image:
    """Its pixels as they are stored, which is how the sources' labels see them."""
    with Image.open(path) as image:
        return image.convert("RGB")
