"""Serving the page on the loopback interface."""

import contextlib
import socket
import threading
from collections.abc import Iterator

import werkzeug.serving

from vcjax.annotate.app import create_app
from vcjax.asking.loop import QuestionLoop
from vcjax.errors import InputError, require_range

_LOOPBACK = "127.0.0.1"


class _QuietHandler(werkzeug.serving.WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A gallery makes dozens of requests an answer."""


@contextlib.contextmanager
def serving(loop: QuestionLoop, *, port: int = 0) -> Iterator[str]:
    """Serves the page from a thread, and yields its address. The loop is the page's until the block ends.

    Args:
        loop: The questions to ask.
        port: By default, any that is free.
    """
    require_range("--port", port, 0, 65535)
    try:  # Left to bind the port itself, Werkzeug would end the process on failure.
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}") from None
    turn = threading.Lock()
    with listener:
        server = werkzeug.serving.make_server(
            _LOOPBACK, port, create_app(loop, turn), threaded=True, request_handler=_QuietHandler, fd=listener.fileno()
        )
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"http://{_LOOPBACK}:{server.port}/"
    finally:
        server.shutdown()
        turn.acquire()  # It waits for an answer under way, and is never released: the loop is the caller's again.
