"""The page's routes, and the checks that keep other sites and users from using them."""

import contextlib
import io
import secrets
import threading
from collections.abc import Iterator
from typing import Any

import flask
from PIL import Image
from werkzeug.exceptions import HTTPException

from vcjax.annotate import messages
from vcjax.asking.answers import StaleQuestionError
from vcjax.asking.loop import QuestionLoop, guesser_of
from vcjax.data.example import Box
from vcjax.data.photo import Photo
from vcjax.errors import InputError
from vcjax.features.views import View

_LONGEST_SIDES = {"full": 8192, "large": 1600, "small": 256, "part": 128}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(loop: QuestionLoop, turn: threading.Lock, token: str | None) -> flask.Flask:
    """The page for one loop, which a request uses only while it holds `turn`, and never once `STOPPED` is set.

    Every request must carry `token`, which is None only where no port is opened.
    """
    app = flask.Flask(__name__)
    # A site whose name was made to resolve to 127.0.0.1 would otherwise count as the page's own origin.
    app.config.update(TRUSTED_HOSTS=["127.0.0.1", "localhost"], MAX_CONTENT_LENGTH=2**23, STOPPED=False)
    app.before_request(_refuse_other_origins)
    if token is not None:
        app.before_request(lambda: _require(token))
    app.after_request(_add_headers)
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    app.register_error_handler(StaleQuestionError, lambda error: ({"error": str(error)}, 409))
    app.register_error_handler(InputError, lambda error: ({"error": str(error)}, 400))
    guesser = guesser_of(loop)
    guesser.start()
    pool = {subject.key: subject for subject in guesser.pool}
    run = {"run": secrets.token_hex(4)}  # By which a page tells that its server was started again.

    @contextlib.contextmanager
    def in_turn() -> Iterator[None]:
        with turn:
            if app.config["STOPPED"]:
                flask.abort(503, "The questions have ended.")
            guesser.start()  # In a notebook, `save` stops it and the page stays.
            yield

    def status() -> dict[str, Any]:
        return run | {"guesses": guesser.version, "learning": bool(guesser.full and guesser.full.is_learning)}

    def described(key: str | None = None) -> dict[str, Any]:
        return messages.state(loop, len(pool), key if key in pool else None) | status()

    @app.get("/")
    def page() -> flask.Response:
        return app.send_static_file("index.html")

    @app.get("/api/ping")
    def ping() -> dict[str, Any]:
        return status()

    @app.get("/api/state")
    def state() -> dict[str, Any]:
        with in_turn():
            return described(flask.request.args.get("key"))

    @app.get("/api/gallery")
    def gallery() -> dict[str, Any]:
        asked = flask.request.args
        with in_turn():
            return messages.gallery(loop, asked["showing"], asked.get("name", ""), asked.get("limit", 0, int))

    @app.post("/api/answer")
    def answer() -> dict[str, Any]:
        reply = _reply()
        with in_turn():
            messages.answer(loop, reply)
            return described()

    @app.post("/api/undo")
    def undo() -> dict[str, Any]:
        reply = _reply()
        with in_turn():
            undone = messages.undo(loop, reply)
            return described(undone["key"] if undone else None) | {"undone": undone}

    @app.get("/photos/<key>/<any(full, large, small, part):size>")
    def photo(key: str, size: str) -> flask.Response:
        """A key is looked up in the pool, and never becomes a path."""
        subject = pool.get(key) or flask.abort(404)
        if size != "part":
            return _jpeg(subject.photo, subject.region, _LONGEST_SIDES[size])
        answer = loop.history().latest.get(key)
        return _jpeg(
            subject.photo, answer.boxes[0] if answer and answer.boxes else flask.abort(404), _LONGEST_SIDES[size]
        )

    return app


def _reply() -> Any:
    try:
        return flask.request.get_json()
    except RecursionError:
        raise InputError("The reply is nested too deeply.") from None


def _refuse_other_origins() -> None:
    request = flask.request
    own = f"{request.scheme}://{request.host}"
    followed_link = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
    foreign_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if request.headers.get("Origin", own) != own or (foreign_site and not followed_link):
        flask.abort(403, "Requests from other sites are refused.")


def _require(token: str) -> None:
    """It is not kept in a cookie, which a browser would send to every other port of the machine too."""
    given = flask.request.args.get("token", "")
    if flask.request.endpoint != "static" and not secrets.compare_digest(given.encode(), token.encode()):
        flask.abort(403, "Open the whole address that vcjax ask printed, with its token.")


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def _jpeg(photo: Photo, region: Box, longest: int) -> flask.Response:
    """The upright pixels that the model saw, whatever the file's format, rotation or colour space."""
    x0, y0, x1, y1 = crop = View.of(photo, region).crop
    scale = min(longest / max(x1 - x0, y1 - y0), 1)
    size = max(round((x1 - x0) * scale), 1), max(round((y1 - y0) * scale), 1)
    encoded = io.BytesIO()
    Image.fromarray(photo.read()).resize(size, Image.Resampling.BICUBIC, crop).save(encoded, "JPEG", quality=92)
    return flask.Response(
        encoded.getvalue(), mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"}
    )
