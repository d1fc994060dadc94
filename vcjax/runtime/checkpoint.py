"""Named arrays on disk, through Orbax. One process writes them, and each reads its own copy."""

from pathlib import Path
from typing import Any

import jax
import numpy as np


def save(folder: Path, arrays: dict[str, Any]) -> None:
    """Writes nested dicts of arrays to a new folder."""
    with _checkpointer() as checkpointer:
        checkpointer.save(folder.absolute(), jax.tree.map(np.asarray, arrays))


def load(folder: Path) -> dict[str, Any]:
    with _checkpointer() as checkpointer:
        return checkpointer.restore(folder.absolute())


def _checkpointer() -> Any:
    import orbax.checkpoint as orbax  # It takes seconds to import, and many commands never need it.

    me = jax.process_index()
    alone = orbax.options.MultiprocessingOptions(primary_host=me, active_processes={me})
    handler = orbax.PyTreeCheckpointHandler(multiprocessing_options=alone)
    return orbax.Checkpointer(handler, multiprocessing_options=alone)
