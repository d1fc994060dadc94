"""Writes a set of files into a folder, all or nothing, in place of the set that an earlier call wrote."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from vcjax.store import files, guard
from vcjax.store.record import Record

_KIND = "folder"


@contextlib.contextmanager
def replacing(folder: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Yields a folder to write some or all of `names` in. If all goes well they move to `folder`, in that order.

    Files from an earlier call are then removed, unless they were changed. Other files are left alone.

    Raises:
        InputError: Before any work, if that would cost one of `inputs`, or a file that is not ours.
    """
    earlier = [name for name, own in Record(folder).written.items() if (_KIND, files.digest(folder / name)) in own]
    outputs = guard.Outputs([(folder / name, _KIND) for name in sorted({*names, *earlier})], inputs, root=folder)
    with files.naming(folder), files.partial(folder) as aside:
        for name in names:
            (aside / name).parent.mkdir(parents=True, exist_ok=True)
        yield aside
        for path in (folder / name for name in reversed(earlier)):  # First, so that a crash leaves no mix of the two.
            if path.is_file() and outputs.is_replaceable(path):
                path.unlink()
        for name in [name for name in names if (aside / name).exists()]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            outputs.move_in(aside / name, folder / name)
