"""What every matplotlib figure of ours starts from."""

import io

from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.text import Text

from vcjax.report import fonts


class Plot(Figure):
    """A figure that a notebook shows without pyplot, so that making one changes no global state."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def draw(self, renderer: RendererBase) -> None:
        for text in self.findobj(Text):
            if isinstance(text, Text) and not text.get_text().isascii():
                text.set_fontfamily([fonts.USUAL.name, *sorted({fonts.covering(c).name for c in text.get_text()})])
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def literal(text: str) -> str:
    """A user's name for something, which matplotlib will neither read as mathematics nor hide from a legend."""
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")
