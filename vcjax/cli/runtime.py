"""Setting up a process that is ours alone. The library itself never touches global state."""

import argparse
import atexit
import contextlib
import functools
import gc
import importlib.metadata
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from vcjax.errors import InputError

# At the default of 700, collecting garbage takes a tenth of the time of importing and tracing.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_UNREADABLE_PROGRAM = "Error reading persistent compilation cache entry for '(.*?)'"
_PROGRAM_STORED = "/jax/compilation_cache/cache_misses"


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar swaps sys.stderr for one that prints above it, so it is looked up each time.
        print("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr, flush=True)


@contextlib.contextmanager
def logging_to_stderr(logger: logging.Logger) -> Iterator[None]:
    handler, before = _Handler(), (logger.level, logger.propagate)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(before[0])
        logger.propagate = before[1]


def start_jax(args: argparse.Namespace) -> None:
    """Keeps compiled programs between runs, and joins the other processes if `flags.add_processes` names any."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # XLA's older code generator compiles in half the time. A jaxlib that no longer has it would abort on the flag.
    if importlib.metadata.version("jaxlib").startswith("0.10."):
        os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
    import jax

    from vcjax.store.cache import Cache

    if jax.config.values["jax_compilation_cache_dir"] is None:
        cache = Cache.from_environment()
        jax.config.update("jax_compilation_cache_dir", str(cache.compiled))
        # Measuring the cache takes a while, so only a command that adds a program does it.
        trim_at_exit = functools.cache(lambda: atexit.register(cache.trim))

        def notice(event: str, **_: object) -> None:
            if event == _PROGRAM_STORED:
                trim_at_exit()

        jax.monitoring.register_event_listener(notice)
    _heal_programs(Path(jax.config.values["jax_compilation_cache_dir"]))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)

    explicit = [getattr(args, name, None) for name in ("coordinator", "processes", "process_id")]
    if any(value is not None for value in explicit):
        address, count, index = explicit
        if address is None or count is None or index is None or not 0 <= index < count:
            raise InputError("--coordinator, --processes N and a --process-id from 0 to N - 1 go together.")
        jax.distributed.initialize(
            address, count, index, cluster_detection_method="deactivate", coordinator_bind_address=address
        )
    elif getattr(args, "distributed", False):
        jax.distributed.initialize()


def _heal_programs(folder: Path) -> None:
    """JAX warns of an entry that it cannot read, and then compiles it. If it is gone by then, JAX stores it again."""
    from vcjax.store.cache import drop_damaged_programs

    show = warnings.showwarning

    def heal_or_show(message: Warning | str, *rest: Any, **options: Any) -> None:
        unreadable = re.match(_UNREADABLE_PROGRAM, str(message))
        if not (unreadable and drop_damaged_programs(folder, unreadable[1])):
            show(message, *rest, **options)

    warnings.filterwarnings("always", _UNREADABLE_PROGRAM)
    warnings.showwarning = heal_or_show
