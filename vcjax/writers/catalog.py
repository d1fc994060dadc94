"""The table of formats, and writing several of them in one pass."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from vcjax.data.export import files_of
from vcjax.errors import InputError
from vcjax.runtime import devices
from vcjax.store import guard
from vcjax.writers import dataset, deeplabcut, keypoints, pictures, results, table
from vcjax.writers.base import Format, Found, Job, Write

FORMATS: dict[str, Format] = {
    "results": results,
    "table": table,
    "pictures": pictures,
    "keypoints": keypoints,
    "deeplabcut": deeplabcut,
    "dataset": dataset,
}

Wanted = list[tuple[str, Path]]


def named(outputs: Sequence[tuple[str, str | os.PathLike[str] | None]]) -> Wanted:
    """The formats by name, each with its path. One without a path is not wanted."""
    if unknown := [name for name, _ in outputs if name not in FORMATS]:
        raise InputError(f"There is no format {unknown[0]!r}. The formats are {', '.join(FORMATS)}.")
    return [(name, Path(path).expanduser()) for name, path in outputs if path]


@contextlib.contextmanager
def writing(wanted: Wanted, job: Job) -> Iterator[Write]:
    claims = [(own, name) for name, path in wanted for own in FORMATS[name].claims(path, job)]
    outputs = guard.Outputs(claims, [job.video.path] if job.video else files_of(job.dataset))
    with contextlib.ExitStack() as stack:
        mine = wanted if devices.is_leader() else []
        writers = [stack.enter_context(FORMATS[name].writing(path, job, outputs)) for name, path in mine]

        def write(found: Found) -> None:
            for writer in writers:
                writer(found)

        yield write
