"""A font for a user's text. The one that comes with matplotlib lacks Chinese, among other scripts."""

import functools
from pathlib import Path

import matplotlib
from matplotlib import font_manager, ft2font
from matplotlib.font_manager import FontEntry

_OWN = Path(matplotlib.get_data_path(), "fonts")
USUAL = FontEntry(fname=str(_OWN / "ttf/DejaVuSans.ttf"), name="DejaVu Sans")


def covering(text: str) -> FontEntry:
    """The plainest font on this machine that has all the letters of `text`, or else the usual one."""
    return _covering(frozenset(letter for letter in text if letter.isalpha() and not letter.isascii()))


@functools.cache
def _covering(letters: frozenset[str]) -> FontEntry:
    # Another of matplotlib's own has a placeholder for every letter.
    others = [font for font in font_manager.fontManager.ttflist if _OWN not in Path(font.fname).parents]
    others.sort(key=lambda font: (font.weight != 400, font.style != "normal", "Sans" not in font.name, font.name))
    for font in (font for font in (USUAL, *others) if Path(font.fname).exists()):
        face = ft2font.FT2Font(font.fname)
        if all(face.get_char_index(ord(letter)) for letter in letters):
            return font
    return USUAL
