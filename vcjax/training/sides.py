"""What a part is called in a mirror."""

import re
from collections.abc import Sequence

# A whole word, the start of one, or a hump of camelCase; but not the end of "upright" or "bright".
_SIDE = re.compile(r"(?<![A-Za-z])(?:left|right|LEFT|RIGHT)|Left|Right")
_WORDS = {"left": "right", "Left": "Right", "LEFT": "RIGHT"}
_WORDS |= {right: left for left, right in _WORDS.items()}
_INITIAL = re.compile(r"(?<![A-Za-z])[lrLR]|[lrLR](?![A-Za-z])")
_LETTERS = {"l": "r", "r": "l", "L": "R", "R": "L"}


def mirrored_names(names: Sequence[str]) -> dict[str, str | None]:
    """Each part's name in a mirrored photo, or None for a left or right part whose twin is not among `names`.

    >>> mirrored_names(["left_door", "right_door", "leye", "reye", "left mirror", "light"])
    {'left_door': 'right_door', 'right_door': 'left_door', 'leye': 'reye', 'reye': 'leye', 'left mirror': None, \
'light': 'light'}
    """

    def mirrored(name: str) -> str | None:
        if _SIDE.search(name):
            twin = _SIDE.sub(lambda side: _WORDS[side[0]], name)
            return twin if twin in names else None
        # A single letter means a side only if the other side is there too.
        twins = (name[: at.start()] + _LETTERS[at[0]] + name[at.end() :] for at in _INITIAL.finditer(name))
        return next((twin for twin in twins if twin in names), name)

    return {name: mirrored(name) for name in names}
