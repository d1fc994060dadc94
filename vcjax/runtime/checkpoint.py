"""Named arrays on disk, through Orbax. One process writes them, and each reads its own copy."""

import logging
import os
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import jax
import numpy as np


def save(folder: Path, arrays: dict[str, Any]) -> None:
    """Writes nested dicts of arrays to a new folder."""
    arrays = jax.tree.map(np.asarray, arrays)
    logging.getLogger("absl").addFilter(_is_news)
    try:
        with _checkpointer() as checkpointer:
            checkpointer.save(folder.absolute(), arrays)
    except Exception as error:
        for partial in folder.parent.glob(f"{folder.name}.orbax-checkpoint-tmp*"):
            shutil.rmtree(partial, ignore_errors=True)
        # TensorStore, which writes for Orbax, raises ValueError for the system's errors, and puts their number in it.
        if code := re.search(r"os_error_code='(\d+)'", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1])), str(folder)) from error
        raise


def load(folder: Path) -> dict[str, Any]:
    if (own := folder / "ocdbt.process_0").exists() and not (folder / "manifest.ocdbt").exists():
        # A release wrote it under a path with brackets, and the one process's database is all that there is.
        with tempfile.TemporaryDirectory() as mended:
            for source in folder, own:
                shutil.copytree(source, mended, dirs_exist_ok=True)
            return _restore(Path(mended))
    return _restore(folder)


def _is_news(record: logging.LogRecord) -> bool:
    """Orbax warns that it finds no OCDBT database even if it was told to write none."""
    return "Skipping merge of OCDBT" not in str(record.msg)


def _restore(folder: Path) -> dict[str, Any]:
    with _checkpointer() as checkpointer:
        return checkpointer.restore(folder.absolute())


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # It takes seconds to import, and many commands never need it.

    me = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    # To finish an OCDBT database Orbax globs its path, unescaped. It reads either layout whatever this says.
    handler = orbax.PyTreeCheckpointHandler(use_ocdbt=False, multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)
