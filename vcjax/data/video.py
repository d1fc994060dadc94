"""Videos, read and written a frame at a time by PyAV."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from vcjax import extras
from vcjax.data import decoding
from vcjax.data.example import Example
from vcjax.data.photo import Photo
from vcjax.errors import InputError

_SUFFIXES = (".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".webm", ".wmv")
_TICK = Fraction(1, 90_000)  # Seconds, in the videos that we write.
_SLACK = 0.5  # Seconds by which a whole video's frames may fall short of its stated length.


@dataclasses.dataclass(frozen=True)
class VideoFrame(Example):
    """An unlabelled photo, with its `index` from 0 and its `time` in seconds after the first."""

    index: int = 0
    time: float = 0.0


@dataclasses.dataclass(frozen=True)
class Video:
    """A file, with the frames a second and the `length` in frames that it states. Make it with `at`."""

    path: Path
    rate: Fraction
    length: int | None

    @classmethod
    def at(cls, path: Path) -> "Video":
        with _opened(path) as container:
            stream = container.streams.best("video")
            if stream is None or stream.codec_context is None:
                raise InputError(f"{path}: it holds no video that can be decoded")
            decoding.check_size(stream.width, stream.height, str(path))
            return cls(path, stream.average_rate or stream.guessed_rate or Fraction(25), stream.frames or None)

    def frames(self) -> Iterator[VideoFrame]:
        """Each frame, upright. Damage raises `InputError`, after the frames before it."""
        with _opened(self.path) as container:
            stream, start, end = container.streams.best("video"), None, 0.0
            for index, frame in enumerate(container.decode(stream)):
                start = frame.time if start is None else start
                time = float(index / self.rate) if frame.time is None else frame.time - start
                end = time + float(frame.duration * frame.time_base if frame.duration else 1 / self.rate)
                pixels = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                yield VideoFrame(index + 1, Photo.from_array(pixels, self.path.name), index=index, time=round(time, 6))
            if not end or end < _stated_seconds(container, stream) - _SLACK:
                raise InputError(f"{self.path}: the video is cut off or damaged, after {end:.1f} seconds")


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES and not path.is_dir()


@contextlib.contextmanager
def encoding(file: IO[bytes], like: Video, comment: str) -> Iterator[Callable[[Any, Image.Image], None]]:
    """Writes a silent MP4. It yields a function of one of `like`'s frames and the picture to show in its place."""
    import av

    last = -1

    def add(frame: VideoFrame, picture: Image.Image) -> None:
        nonlocal last
        # Players need 4:2:0 colour, which needs even sides.
        pixels = np.pad(np.asarray(picture), [(0, picture.height % 2), (0, picture.width % 2), (0, 0)], "edge")
        if last < 0:
            stream.height, stream.width = pixels.shape[:2]
        shown = av.VideoFrame.from_ndarray(pixels, "rgb24")
        shown.pts = last = max(round(frame.time / _TICK), last + 1)
        shown.time_base = _TICK
        container.mux(stream.encode(shown))

    with av.open(file, "w", "mp4") as container:
        container.metadata["comment"] = comment
        stream = container.add_stream("libx264", like.rate, {"crf": "20", "preset": "veryfast"}, time_base=_TICK)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.time_base = _TICK
        yield add
        container.mux(stream.encode())


def _stated_seconds(container: Any, stream: Any) -> float:
    """How long a video says that its pictures last, or 0."""
    # FFmpeg shortens an AVI's duration to suit the size of its file, but not its count of ticks.
    if ticks := stream.frames if container.format.name == "avi" else stream.duration:
        return float(ticks * stream.time_base)
    alone = len(container.streams) == 1  # A sound track may be longer.
    return ((container.duration or 0) - (container.start_time or 0)) / 1e6 if alone else 0


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    with extras.needed(f"{path}: reading a video"):
        import av
    # A playlist under a video's name would otherwise have FFmpeg open whatever it lists.
    options = {"protocol_whitelist": "none"}
    try:
        with path.open("rb") as file, av.open(file, "r", container_options=options, metadata_errors="replace") as video:
            yield video
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot read the video: {error.strerror}") from None
