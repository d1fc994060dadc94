"""Serving the page on the loopback interface."""

import contextlib
import socket
import threading
import zlib
from collections.abc import Iterator

import werkzeug.serving

from vcjax.annotate.access import token_for
from vcjax.annotate.app import create_app
from vcjax.asking.loop import QuestionLoop, guesser_of
from vcjax.errors import InputError, require_range

_LOOPBACK = "127.0.0.1"
_USUAL_PORTS = range(20_000, 32_000)  # Below those that systems hand out at random.


class _QuietHandler(werkzeug.serving.WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """A gallery makes dozens of requests an answer."""


def usual_port(name: str) -> int:
    """A free port that is the same each time for one name, so that an open page finds its server again."""
    for attempt in range(8):
        port = _USUAL_PORTS[zlib.crc32(ascii((name, attempt)).encode()) % len(_USUAL_PORTS)]
        with contextlib.suppress(OSError), socket.create_server((_LOOPBACK, port)):
            return port
    return 0


@contextlib.contextmanager
def serving(loop: QuestionLoop, *, port: int = 0) -> Iterator[str]:
    """Serves the page from a thread, and yields its address, which holds a token. The loop is the page's meanwhile.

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
        token = token_for(listener.getsockname()[1])
        app = create_app(loop, turn, token)
        server = werkzeug.serving.make_server(
            _LOOPBACK, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno()
        )
    thread = threading.Thread(target=server.serve_forever, args=[0.05], daemon=True)
    thread.start()
    try:
        yield f"http://{_LOOPBACK}:{server.port}/?token={token}"
    finally:
        server.shutdown()
        thread.join()  # It frees the port.
        with turn:  # It waits for an answer under way. After that the loop is the caller's again.
            app.config["STOPPED"] = True
            guesser_of(loop).stop()
