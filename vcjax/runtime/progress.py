"""Progress of long work: a bar in a terminal or notebook, and an occasional line in a log."""

import contextvars
import logging
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

import rich.console
import rich.progress

Item = TypeVar("Item")

log = logging.getLogger("vcjax")
console = rich.console.Console(stderr=True)

# Work in the background sets this. It then shows nothing, and ends at its next step once the event is set.
background: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("background", default=None)
log.addFilter(lambda record: background.get() is None)

_SECONDS_BETWEEN_LINES = 10


class Stopped(BaseException):
    """Work in the background was told to end."""


def track(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    if stop := background.get():
        for item in items:
            if stop.is_set():
                raise Stopped
            yield item
        return
    total = len(items) if total is None and isinstance(items, Sized) else total
    if console.is_terminal or console.is_jupyter:
        yield from rich.progress.track(items, description, total, console=console, transient=True)
        return
    last = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %s", description, done, total or "?")
            last = time.monotonic()
