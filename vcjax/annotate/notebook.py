"""The page in a notebook's output. Its requests travel as the notebook's own messages, so no port is opened."""

import base64
import threading
from pathlib import Path
from typing import Any

from vcjax import extras
from vcjax.annotate.app import create_app
from vcjax.asking.loop import QuestionLoop
from vcjax.report import scripts

_STATIC = Path(__file__).with_name("static")
_JSON = "application/json"


def widget(loop: QuestionLoop, *, height: int = 640) -> Any:
    """The question page as a notebook widget. Make it the last line of a cell, which then ends at once.

    Args:
        loop: The questions to ask. Other cells may use it between answers.
        height: The page's height in pixels.
    """
    with extras.needed("In a notebook the page"):
        import anywidget
        import traitlets

    class QuestionPage(anywidget.AnyWidget):
        _esm = (_STATIC / "widget.js").read_text("utf-8")
        page = traitlets.Unicode().tag(sync=True)
        height = traitlets.Int().tag(sync=True)

        def __repr__(self) -> str:
            """A notebook stores this beside the widget, and the default would hold the whole page."""
            return f"Questions about {', '.join(loop.parts)}. Run this cell to answer them."

    app = create_app(loop, threading.Lock(), token=None)

    def reply(view: QuestionPage, request: dict[str, str], buffers: object) -> None:
        send = app.test_client().open  # It calls the WSGI app, with no socket between.
        with send(request["path"], method=request["method"], data=request["body"], content_type=_JSON) as response:
            body = base64.b64encode(response.data).decode()
        view.send({"id": request["id"], "status": response.status_code, "type": response.mimetype, "body": body})

    view = QuestionPage(page=_whole_page(), height=height)
    view.on_msg(reply)
    return view


def _whole_page() -> str:
    page, style = ((_STATIC / name).read_text("utf-8") for name in ("index.html", "style.css"))
    page = page.replace('<link rel="stylesheet" href="/static/style.css">', f"<style>{style}</style>")
    return page.replace('<script type="module" src="/static/page.js"></script>', scripts.inline(_STATIC / "page.js"))
