"""A workdir: finished stages, and a manifest that names them.

A stage is built in a hidden folder, renamed, and only then entered in the manifest, so a crash at any point leaves the
last good one in use. The manifest lists each stage's files and hashes, and only files that match are deleted.
"""

import contextlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock

from vcjax.errors import InputError
from vcjax.runtime import devices
from vcjax.runtime.driver import Driver
from vcjax.runtime.progress import log
from vcjax.store import files, guard

FORMAT_VERSION = 1
PREVIOUS = "previous"  # The stage of the model before the one in use. Its evaluations' names start with it too.

_MANIFEST = "manifest.json"
_OWN_FILES = (_MANIFEST, "config.json", "metrics.json", "report.html")
_STAGE_FOLDER = re.compile(r"(.+)-[0-9a-f]{8}")
_STAGE_FILES = ("arrays", "model.json", "section.html")

# Does a stage's work on every process. What it returns writes the result to a folder, on one process.
Build = Callable[[Driver], Callable[[Path], None]]


class Workdir:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @contextlib.contextmanager
    def writing(self) -> Iterator["Workdir"]:
        """Creates the workdir if need be, and keeps other runs out of it."""
        with contextlib.ExitStack() as stack:
            if devices.is_leader():
                self._check_ownership()
                self.path.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(filelock.FileLock(self.path / ".vcjax-lock", blocking=False))
                except filelock.Timeout:
                    raise InputError(f"Another vcjax command is using {self.path}. Wait for it to end.") from None
                files.sweep(self.path)
                self._write_manifest(self._manifest())
            devices.barrier()
            yield self

    def stored_config(self) -> dict[str, Any]:
        """The config of the last command that finished learning something here."""
        return self._manifest()["config"]

    def store_config(self, config: dict[str, Any], *, detector: str | None = None) -> None:
        """Records the config, and which command's model `detect` uses from now on."""
        if devices.is_leader():
            manifest = self._manifest()
            used = {"command": detector, "config": config} if detector else manifest["detector"]
            files.write_json(self.path / "config.json", config)
            self._write_manifest(manifest | {"config": config, "detector": used, "swapping": False})
        devices.barrier()

    def detector(self) -> tuple[str, dict[str, Any]]:
        """The command whose model `detect` uses, and the config that it ran with."""
        used = self._manifest()["detector"]
        if not used:
            raise InputError(f"{self.path} holds no model. Make one with `vcjax train` or `vcjax ask`.")
        return used["command"], used["config"]

    def stages(self) -> list[str]:
        return list(self._manifest()["stages"])

    def fingerprint(self, name: str) -> str | None:
        return self._manifest()["stages"].get(name, {}).get("fingerprint")

    def folder(self, name: str) -> Path | None:
        """Where a stage's files are, or None if it never finished."""
        stage = self._manifest()["stages"].get(name)
        if stage and (damaged := self._damaged_file(stage)):
            raise InputError(f"{damaged} is missing or damaged. Run the command that made it again.")
        return self.path / stage["folder"] if stage else None

    def stage(
        self, name: str, fingerprint: str, build: Build, *, outdates: Sequence[str] = (), keep_as: str = ""
    ) -> Path:
        """The folder of a stage, which is built unless an intact one has the same inputs. Call it while `writing`.

        Building it discards the stages that it `outdates`, where a name also stands for any `NAME-KEY`. An intact one
        that it replaces can be kept, as `keep_as`, and those stages then stay with that.
        """
        old = self._manifest()["stages"].get(name)
        if old and old["fingerprint"] == fingerprint:
            if not (damaged := self._damaged_file(old)):
                log.info("Reusing the finished stage %r.", name)
                return self.path / old["folder"]
            log.warning("%s is missing or damaged, so its stage is built again.", damaged)
        unfinished = self.path / ".vcjax-unfinished" / name
        write = build(Driver(unfinished / fingerprint / "loops"))
        if devices.is_leader():
            with files.naming(self.path), files.partial(self.path) as aside:
                aside.mkdir()
                write(aside)
                self._enter(name, fingerprint, aside, outdates, keep_as)
            shutil.rmtree(unfinished, ignore_errors=True)
        devices.barrier()
        return self.path / self._manifest()["stages"][name]["folder"]

    def swap(self, name: str, followers: Sequence[str], config: dict[str, Any]) -> None:
        """In one step, a stage and its `followers` change places with the previous ones, and `config` takes over.

        Until the next `store_config` or stage, the swap counts as unfinished.
        """
        manifest = self._manifest()
        own, previous = self._followers(followers), self._followers(followers, PREVIOUS)
        new = {PREVIOUS: manifest["stages"][name], **_named_for(PREVIOUS, own), name: manifest["stages"][PREVIOUS]}
        self._replace(
            [name, PREVIOUS, *own, *_named_for(PREVIOUS, previous)],
            new | previous,
            config=config,
            detector={"command": "train", "config": config},
            swapping=True,
            swapped=not manifest.get("swapped"),
        )

    def is_swapping(self) -> bool:
        return bool(self._manifest().get("swapping"))

    def is_swapped(self) -> bool:
        """Whether it has been swapped an odd number of times since a stage was last kept."""
        return bool(self._manifest().get("swapped"))

    def discard(self, name: str) -> None:
        if devices.is_leader():
            self._replace([name], {})
        devices.barrier()

    def _enter(self, name: str, fingerprint: str, aside: Path, outdates: Sequence[str], keep_as: str) -> None:
        digests = {path.relative_to(aside).as_posix(): _digest(path) for path in aside.rglob("*") if path.is_file()}
        folder = f"{name}-{uuid.uuid4().hex[:8]}"
        stage = {"fingerprint": fingerprint, "folder": folder, "files": digests}
        own, previous = self._followers(outdates), self._followers(outdates, PREVIOUS)
        old, new, changes = self._manifest()["stages"].get(name), {name: stage}, {}
        # A stage that is built again from the same inputs is the same one, and gets its followers back.
        if keep_as and old and not self._damaged_file(old):
            new = {keep_as: old, **_named_for(keep_as, own), **new}
            new |= previous if self.fingerprint(keep_as) == fingerprint else {}
            changes = {"swapped": False}
        elif keep_as:
            new = _named_for(keep_as, previous) | new | (own if self.fingerprint(name) == fingerprint else {})
        aside.rename(self.path / folder)
        try:
            self._replace([*new, *own, *_named_for(PREVIOUS, previous)], new, **changes)
        finally:
            if self._manifest()["stages"].get(name) != stage:
                self._delete(stage)

    def _followers(self, names: Sequence[str], owner: str = "") -> dict[str, Any]:
        """The stages `NAME` and `NAME-KEY`, by those names: the ones in use, or those that are kept with `owner`."""
        start = f"{owner}-" if owner else ""
        stages = {key[len(start) :]: own for key, own in self._manifest()["stages"].items() if key.startswith(start)}
        return {key: stage for key, stage in stages.items() if key.partition("-")[0] in names}

    def _replace(self, names: Sequence[str], new: dict[str, Any], **changes: Any) -> None:
        manifest = self._manifest()
        old = [manifest["stages"].pop(name) for name in names if name in manifest["stages"]]
        self._write_manifest(manifest | {"stages": manifest["stages"] | new, "swapping": False} | changes)
        for stage in old:
            if stage not in new.values():
                self._delete(stage)

    def _delete(self, stage: dict[str, Any]) -> None:
        folder = (self.path / stage["folder"]).resolve()
        if folder.parent != self.path.resolve():
            return
        for path in [*sorted(folder.rglob("*"), reverse=True), folder]:
            if (digest := stage["files"].get(path.relative_to(folder).as_posix())) == _digest(path):
                path.unlink()
            elif digest:
                guard.set_aside(path, folder.parent)
            elif path.is_dir() and not any(path.iterdir()):
                path.rmdir()

    def _damaged_file(self, stage: dict[str, Any]) -> Path | None:
        paths = {self.path / stage["folder"] / name: digest for name, digest in stage["files"].items()}
        return next((path for path, digest in paths.items() if _digest(path) != digest), None)

    def _check_ownership(self) -> None:
        if not ((self.path / _MANIFEST).is_file() or self._manifest()["config"]):
            guard.Outputs((self.path / name, "workdir") for name in _OWN_FILES)

    def _manifest(self) -> dict[str, Any]:
        path = self.path / _MANIFEST
        if not path.is_file():
            return self._recovered_manifest()
        match manifest := _read_json(path):
            case {"vcjax_format": int(version)} if version > FORMAT_VERSION:
                raise InputError(f"{self.path} has format {version}, which needs a newer vcjax.")
            case {
                "vcjax_format": int(),
                "config": dict(),
                "detector": None | {"command": str(), "config": dict()},
                "stages": dict(stages),
            } if all(map(_is_stage, stages.values())):
                return manifest
        raise InputError(
            f"{path} is damaged, or is not vcjax's. If this is a vcjax workdir, delete that file and run the command "
            "again: models and answers are found without it."
        )

    def _recovered_manifest(self) -> dict[str, Any]:
        """What the folders say. Their inputs and files are unknown, so they are used, but never reused or deleted."""
        match config := _read_json(self.path / "config.json"):
            case {"seed": int(), "method": str(), "backbone": dict(), "concepts": dict()}:
                folders = [path for path in self.path.iterdir() if any((path / x).exists() for x in _STAGE_FILES)]
            case _:
                config, folders = {}, []
        if sum(folder.name.startswith("model-") for folder in folders) > 1:  # Nothing says whose an evaluation is.
            folders = [folder for folder in folders if not folder.name.startswith("evaluation-")]
        stages = {
            named[1]: {"fingerprint": "", "folder": folder.name, "files": {}}
            for folder in sorted(folders, key=os.path.getmtime)
            if (named := _STAGE_FOLDER.fullmatch(folder.name))
        }
        command = "train" if "model" in stages else "ask" if any(name.startswith("ask-") for name in stages) else None
        detector = command and {"command": command, "config": config}
        return {"vcjax_format": FORMAT_VERSION, "config": config, "detector": detector, "stages": stages}

    def _write_manifest(self, manifest: dict[str, Any]) -> None:
        files.write_json(self.path / _MANIFEST, manifest)


def _named_for(owner: str, stages: dict[str, Any]) -> dict[str, Any]:
    return {f"{owner}-{name}": stage for name, stage in stages.items()}


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.is_file() else None
    except ValueError:
        return None


def _is_stage(entry: Any) -> bool:
    match entry:
        case {"fingerprint": str(), "folder": str(), "files": dict()}:
            return True
    return False


def _digest(path: Path) -> str:
    return files.digest(path)[:32]
