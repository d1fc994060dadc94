"""A thread that learns while a person answers."""

import atexit
import contextvars
import threading
from collections.abc import Callable

from vcjax.runtime import progress


class Worker:
    """Runs a task after each `poke`. Those that come while it runs count as one."""

    def __init__(self, task: Callable[[], None]) -> None:
        self._task, self._poked, self._stop = task, threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        atexit.register(self.stop)  # A process that ends in the middle of one of JAX's calls crashes.

    def poke(self) -> None:
        self._poked.set()

    def stop(self) -> None:
        """Ends the task at its next step, and waits for that."""
        self._stop.set()
        self._poked.set()
        self._thread.join()
        atexit.unregister(self.stop)

    def _run(self) -> None:
        while self._poked.wait():
            self._poked.clear()
            if self._stop.is_set():
                return
            try:
                contextvars.Context().run(self._quietly)
            except progress.Stopped:
                return
            except Exception as error:  # The answers are safe, and the next may put it right.
                progress.log.warning("The guesses could not learn from the last answer: %s", error)

    def _quietly(self) -> None:
        progress.background.set(self._stop)
        self._task()
