"""A photo whose size is known at once, and whose pixels are decoded on demand."""

import dataclasses
import functools
import hashlib
import io
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import IO, cast

import numpy as np
from PIL import Image

from vcjax.data import decoding, files
from vcjax.errors import InputError

ImageLike = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray


@dataclasses.dataclass(frozen=True, eq=False)
class Photo:
    """One photo. Make it with `of`, or with one of the methods that it chooses between.

    Attributes:
        name: Its relative path, with forward slashes. Results give it as `file_name`.
        width: Its width when upright, that is, after any EXIF rotation.
        height: Its height when upright.
        orientation: The EXIF orientation of its stored pixels, which is 1 if they are upright.
        pages: How many pages or frames its file has. It is the first of them.
    """

    name: str
    width: int
    height: int
    _source: Path | np.ndarray | Callable[[], bytes] = dataclasses.field(repr=False)
    orientation: int = 1
    pages: int = 1

    @classmethod
    def of(cls, image: "Photo | ImageLike", name: str | None = None) -> "Photo":
        """Opens a path, the bytes of an image file, an open binary file, a Pillow image or an array.

        An open file is read at once, from where it stands, and is left open.
        """
        if isinstance(image, Photo):
            return image if name is None else dataclasses.replace(image, name=name)
        if isinstance(image, str | os.PathLike):
            return cls.from_path(image, name)
        if isinstance(image, bytes | bytearray | memoryview):
            content = bytes(image)
            return cls.from_encoded(lambda: content, name or "photo")
        if not hasattr(image, "read"):
            return cls.from_array(cast("np.ndarray | Image.Image", image), name or "photo")
        own = getattr(image, "name", None)
        name = name or (Path(own).name if isinstance(own, str | os.PathLike) else "photo")
        if isinstance(image, io.TextIOBase) or getattr(image, "closed", False):
            raise InputError(f"{name}: the file must be open for reading bytes, as with open(path, 'rb')")
        return cls.of(cast("IO[bytes]", image).read(), name)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str], name: str | None = None) -> "Photo":
        """Reads a file's header. Raises `InputError` if it is missing, truncated or past a limit."""
        path = files.absolute(Path(path))
        return cls._from_header(path, path.name if name is None else name)

    @classmethod
    def from_encoded(cls, fetch: Callable[[], bytes], name: str) -> "Photo":
        """Reads the header of an image file kept inside another file. `fetch` returns its bytes, from any thread."""
        return cls._from_header(fetch, name)

    @classmethod
    def from_array(cls, image: np.ndarray | Image.Image, name: str = "photo") -> "Photo":
        """Copies a Pillow image, or a uint8 array of shape (h, w), (h, w, 3) or (h, w, 4)."""
        if not isinstance(image, Image.Image):
            if isinstance(image, list | tuple) and len({np.shape(item) for item in image}) > 1:
                raise InputError(f"{name}: a photo is one array, not a list of several")
            array = np.asarray(image)
            if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)):
                raise InputError(f"{name}: a photo is uint8 of shape (h, w, 3), not {array.dtype} of {array.shape}")
            image = Image.fromarray(array)
        decoding.check_size(*image.size, name)
        pixels = np.asarray(decoding.turn(decoding.to_rgb(image), decoding.orientation_of(image)))
        return cls(name, pixels.shape[1], pixels.shape[0], pixels)

    @classmethod
    def _from_header(cls, source: Path | Callable[[], bytes], name: str) -> "Photo":
        file, where = (source, str(source)) if isinstance(source, Path) else (io.BytesIO(source()), name)
        # Pillow warns of odd metadata, which is harmless, and of great size, which is refused here anyway.
        with warnings.catch_warnings(action="ignore"), decoding.opened(file, where) as image:
            orientation = decoding.orientation_of(image)
            width, height = image.size[::-1] if orientation > 4 else image.size
            pages = decoding.count_pages(image)
            decoding.check_complete(image)
        return cls(name, width, height, source, orientation, pages)

    def later_pages(self) -> "list[Photo]":
        """The other pages of its file, as `stack.tif#2` and so on. They have no `path` of their own."""
        return [
            Photo(f"{self.name}#{page + 1}", self.width, self.height, functools.partial(self._encode_page, page))
            for page in range(1, self.pages)
        ]

    def _encode_page(self, page: int) -> bytes:
        with decoding.opened(self.path or io.BytesIO(self.encoded()), f"{self.path or self.name}#{page + 1}") as image:
            image.seek(page)
            upright = decoding.turn(decoding.to_rgb(image), self.orientation)
            Image.fromarray(np.asarray(upright)).save(buffer := io.BytesIO(), "PNG", compress_level=0)
        return buffer.getvalue()

    @property
    def path(self) -> Path | None:
        """Its file, if it has one of its own."""
        return self._source if isinstance(self._source, Path) else None

    @functools.cached_property
    def digest(self) -> str:
        """A hash of its content, in hex. It does not depend on its name."""
        if isinstance(self._source, np.ndarray):
            return hashlib.sha256(f"{self._source.shape}".encode() + self._source.tobytes()).hexdigest()
        return hashlib.sha256(self.encoded()).hexdigest()

    def encoded(self) -> bytes:
        """The bytes of its file, which is a PNG for a photo made from an array."""
        if isinstance(self._source, np.ndarray):
            buffer = io.BytesIO()
            Image.fromarray(self._source).save(buffer, "PNG")
            return buffer.getvalue()
        if not isinstance(self._source, Path):
            return self._source()
        try:
            return self._source.read_bytes()
        except OSError as error:
            raise InputError(f"{self._source}: cannot read the photo: {error.strerror}") from None

    def read(self) -> np.ndarray:
        """Decodes it to upright uint8 RGB of shape (height, width, 3). It may be called from many threads at once."""
        if isinstance(self._source, np.ndarray):
            return self._source.copy()
        where = str(self.path or self.name)
        with decoding.opened(self.path or io.BytesIO(self.encoded()), where) as image:
            pixels = np.array(decoding.turn(decoding.to_rgb(image), self.orientation))
        if pixels.shape[:2] != (self.height, self.width):
            raise InputError(f"{where}: the photo has changed since it was listed as {self.width}x{self.height}")
        return pixels
