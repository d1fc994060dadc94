"""What the pixels of a picture of masks stand for, by the list of classes that was exported with it."""

import dataclasses
import re
from pathlib import Path

import numpy as np

from vcjax.data import decoding, files, shapes
from vcjax.data.collector import blaming, clean_name
from vcjax.data.example import IGNORE, is_background

# CVAT's two, Roboflow's, CamVid's, and then plain lists, of which LabelMe writes the first two.
FILES = (
    "labelmap.txt", "label_colors.txt", "_classes.csv", "class_dict.csv",
    "class_names.txt", "label_names.txt", "classes.txt", "labels.txt",
)  # fmt: skip
_VOID, _GREY, _WHITE = 255, 0x010101, 0xFFFFFF
_UNLISTED = {0: "", _VOID: IGNORE}
# VOC's palette deals the bits of an index out to red, green and blue in turn, from the highest bit down.
_PALETTE = {
    sum(
        (index >> (3 * bit + channel) & 1) << (23 - 8 * channel - bit) for bit in range(3) for channel in range(3)
    ): index
    for index in range(256)
}


@dataclasses.dataclass(frozen=True)
class Legend:
    """The classes of one file, if there is one.

    Attributes:
        path: The file.
        names: By index.
        colours: Those of the indices, as 0xRRGGBB, if it gives any.
        is_guess: Whether it is a plain list with no background, which is taken to count from 1.
    """

    path: Path | None = None
    names: dict[int, str] = dataclasses.field(default_factory=dict)
    colours: dict[int, int] = dataclasses.field(default_factory=dict)
    is_guess: bool = False

    @property
    def parts(self) -> dict[int, str]:
        return {index: name for index, name in self.names.items() if not is_background(name)}

    def decode(self, path: Path, only: str = "") -> tuple[np.ndarray, list[str]]:
        """A picture as places in a list of names, in which "" is the background. `only` names a black and white one."""
        values, colours = pixels_of(path)
        if _is_black_and_white(values, colours) and (only or (len(self.parts) < 2 and _VOID not in self.names)):
            only = only or next(iter(self.parts.values()), "1")
            return (colours & 255 > 127).astype(np.uint8), ["", only]
        _, first, places = np.unique(values, return_index=True, return_inverse=True)
        present, shown = values.ravel()[first].tolist(), colours.ravel()[first].tolist()
        if only and sum(map(bool, present)) == 1:
            return places, [only if value else "" for value in present]
        is_indexed = values is not colours
        by_colour = not is_indexed or (self.colours and {*shown} <= {0, *self.colours.values()})
        names = [*map(self._of_colour, shown)] if by_colour else [*map(self._of_index, present)]
        # Soft edges blend colours. An area of a value with no name means that the list is the wrong one.
        unnamed = np.array([name is None for name in names])[places]
        if unnamed.any() and (solid := _solid(places) & unnamed).any():
            value = tuple(int(colours[solid][0]).to_bytes(3)) if by_colour else values[solid][0]
            raise ValueError(f"{path.name} holds the value {value}, which {self.path} does not name")
        return places, ["" if name is None or is_background(name) else name for name in names]

    def _of_index(self, index: int) -> str | None:
        return (_UNLISTED | self.names).get(index, None if self.names else str(index))

    def _of_colour(self, colour: int) -> str | None:
        names = [self.names[index] for index, own in self.colours.items() if own == colour]
        if len(names) > 1:
            raise ValueError(f"{self.path} gives one colour to {names[0]!r} and {names[1]!r}; give each its own")
        if names:
            return names[0]
        if colour in _PALETTE:
            return _UNLISTED.get(_PALETTE[colour]) if self.colours else self._of_index(_PALETTE[colour])
        return None if self.names else f"#{colour:06x}"


def nearest(mask: Path, levels: int) -> Path | None:
    """The list in the nearest of the folders above a picture."""
    places = (folder / name for folder in files.absolute(mask).parents[:levels] for name in FILES)
    return next(filter(Path.is_file, places), None)


def read(path: Path) -> Legend:
    with blaming(path):
        if not (entries := _from_table(path) if path.suffix == ".csv" else _from_lines(path)):
            raise ValueError("it names no classes")
        rows = [(clean_name(name), [*map(int, shapes.numbers(own, f"the value of {name!r}"))]) for name, own in entries]
        if all(len(own) == 1 for _, own in rows):
            return Legend(path, {own[0]: name for name, own in rows})
        if any(len(own) not in (0, 3) or not all(0 <= value < 256 for value in own) for _, own in rows):
            raise ValueError("each class needs one index, or its red, green and blue from 0 to 255")
    start = not any(is_background(name) for name, _ in rows)
    colours = {index: int.from_bytes(bytes(own)) for index, (_, own) in enumerate(rows, start) if own}
    return Legend(path, {index: name for index, (name, _) in enumerate(rows, start)}, colours, start and not colours)


def _from_table(path: Path) -> list[tuple[str, list[str]]]:
    rows = (row for _, row in files.read_rows(path))
    for headings in ([cell.lower() for cell in row] for row in rows):
        names = [at for at, cell in enumerate(headings) if re.fullmatch("(class.?)?name|class|label", cell)]
        values = [at for at, cell in enumerate(headings) if re.fullmatch("(pixel.?)?value|index|id", cell)][:1]
        values = [headings.index(channel) for channel in "rgb" if channel in headings] or values
        if names and values:
            return [(row[names[0]], [row[at] for at in values]) for row in rows if row[values[0]]]
    raise ValueError("it needs the headings `Pixel Value, Class`, or `name, r, g, b`")


def _from_lines(path: Path) -> list[tuple[str, list[str]]]:
    """CVAT writes `name:red,green,blue:parts:actions`, or `red green blue name`."""
    lines = [line for _, line in files.read_lines(path)]
    if path.name == "labelmap.txt" and any(":" in line for line in lines):
        rows = [line.rsplit(":", min(line.count(":"), 3)) for line in lines if ":" in line]
        return [(name, colour.split(",") if colour else []) for name, colour, *_ in rows]
    if path.name == "label_colors.txt":
        return [(row[-1], row[:-1]) for row in (line.split(maxsplit=3) for line in lines)]
    return [(line, []) for line in lines if line != IGNORE]


def pixels_of(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A picture's values, and its colours as 0xRRGGBB. They are one array if the values are no indices."""
    with decoding.opened(path, str(path)) as image:
        if image.mode.startswith(("I", "F")):
            return (values := np.asarray(image).astype(np.int32)), values.clip(0, 255) * _GREY
        rgba = np.asarray(image.convert("RGBA")).astype(np.int32)
        colours = (rgba[..., 0] << 16 | rgba[..., 1] << 8 | rgba[..., 2]) * (rgba[..., 3] > 0)
        if image.mode == "P":
            return np.asarray(image).astype(np.int32), colours
        if image.format == "JPEG":  # Its noise leaves room for one class only.
            colours = (rgba[..., :3].max(-1) > 127) * _WHITE
        elif not colours.any() and not rgba[..., 3].all():  # painted in its transparency alone
            colours = rgba[..., 3] * _GREY
    return colours if (colours % _GREY).any() else colours // _GREY, colours


def _is_black_and_white(values: np.ndarray, colours: np.ndarray) -> bool:
    """Whether it has white, and other greys only as soft edges."""
    return values is not colours and colours.max() == _WHITE and not (colours[_solid(colours)] % _WHITE).any()


def _solid(values: np.ndarray) -> np.ndarray:
    """Where a pixel equals all its neighbours."""
    from scipy import ndimage

    return ndimage.minimum_filter(values, 3) == ndimage.maximum_filter(values, 3)
