"""Timing contenders fairly, and printing the result. The scripts beside this file import it as `timing`."""

import dataclasses
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import jax

# BLAS and OpenMP threads spin for a while after their work, which would slow whoever is timed next.
_SECONDS_TO_SETTLE = 0.5


@dataclasses.dataclass(frozen=True)
class Timing:
    """One contender's result.

    Attributes:
        output: What its first call returned, to judge its quality by.
        first: The seconds that its first call took, compilation included.
        seconds: The median of its later calls.
    """

    output: object
    first: float
    seconds: float

    @property
    def warm_up(self) -> float:
        """What the first call cost beyond the others: for JAX, tracing and compiling."""
        return max(self.first - self.seconds, 0.0)


def race(contenders: Mapping[str, Callable[[], object]], *, rounds: int = 3) -> dict[str, Timing]:
    """Calls each contender once to warm it up, then `rounds` times more.

    They take turns, so that a change in the machine's load or clock speed falls on all alike. JAX arrays in what they
    return are waited for; a contender that uses another asynchronous library must wait for that itself.
    """
    firsts = {name: timed(run) for name, run in contenders.items()}
    laps = [{name: timed(run)[1] for name, run in contenders.items()} for _ in range(rounds)]
    return {name: Timing(*firsts[name], statistics.median(lap[name] for lap in laps)) for name in contenders}


def timed(run: Callable[[], object]) -> tuple[object, float]:
    """What one call returns, and the seconds it takes."""
    time.sleep(_SECONDS_TO_SETTLE)
    start = clock()
    output = jax.block_until_ready(run())
    return output, clock() - start


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def clock() -> float:
    """Seconds on the wall. On one core, as under `taskset -c 0`, they are CPU time, which other work moves less."""
    if cores() > 1 or jax.default_backend() != "cpu":
        return time.perf_counter()
    return time.process_time() + os.times().children_user + os.times().children_system


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints Markdown, ready for the docs. Floats get three significant digits."""
    lines = [list(header), *([_format(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print(f"\n{title}\n")
    for line in lines:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def hardware() -> str:
    """The device that JAX computes on, to print beside the figures."""
    device = jax.devices()[0]
    if device.platform != "cpu":
        return f"{device.device_kind}, jax {jax.__version__}"
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    extent = f"{cores()} cores" if cores() > 1 else "CPU time on one core"
    return f"{model[1] if model else platform.processor()}, {extent}, jax {jax.__version__}"


def _format(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if abs(cell) >= 100 else f"{cell:.3g}"
